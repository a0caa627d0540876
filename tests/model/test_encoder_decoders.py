import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tests.support.models import ENGLISH, configuration, random_model, save_model

# One target follows two sources, and one pair comes twice.
PAIRS = [*zip(ENGLISH[:5], ["a", *ENGLISH[6:10]], strict=True), (ENGLISH[5], ENGLISH[6]), (ENGLISH[1], ENGLISH[6])]
CORPUS = [{"text": source, "text_pair": target} for source, target in PAIRS]


@pytest.fixture(scope="module", params=["t5", "bart"])
def folder(request, tmp_path_factory):
    return save_model(request.param, tmp_path_factory.mktemp(request.param) / "model", hf.AutoModelForSeq2SeqLM)


@torch.no_grad()
def teacher_forced(folder, source, target):
    """transformers makes the decoder's input from the labels itself."""
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(folder, attn_implementation="eager").eval()
    inputs = tokenizer(source, text_target=target, return_tensors="pt")
    return model(**inputs, output_hidden_states=True, output_attentions=True)


def test_both_stacks_and_cross_attention_equal_transformers(folder, tmp_path):
    decoder = tb_export.export(folder, CORPUS, tmp_path, "both", checkpoint=False, batch_tokens=300)
    encoder = decoder.encoder
    assert (encoder.path, encoder.decoder.path) == (tmp_path / "both" / "encoder", tmp_path / "both" / "decoder")
    assert (encoder.layers[-1], decoder.layers[-1]) == (3, 2)
    assert decoder.rows["source"] == encoder.rows["text"] and decoder.rows["text"] == encoder.rows["target"]
    for row, pair in enumerate(PAIRS):
        output = teacher_forced(folder, *pair)
        for name, run in (("encoder", encoder), ("decoder", decoder)):
            own = run.tokens["row"].to_numpy() == row
            for layer, state in enumerate(output[f"{name}_hidden_states"]):
                np.testing.assert_allclose(run.embeddings(layer)[own], state[0], atol=2e-4 * state.abs().max().item())
            for layer, maps in enumerate(output[f"{name}_attentions"], 1):
                np.testing.assert_allclose(run.attention(row, layer), maps[0], atol=1e-3)
        for layer, maps in enumerate(output.cross_attentions, 1):
            np.testing.assert_allclose(decoder.cross_attention(row, layer), maps[0], atol=1e-3)


def test_cross_attention_between_words_is_the_same_stored_or_merged(folder, tmp_path):
    pieces, words = (tb_export.export(folder, CORPUS, tmp_path, checkpoint=False, unit=u) for u in ("token", "word"))
    merged = pieces.attention_view(1, 2, 1, cross=True, words=True)
    assert merged.keys == words.store.source_tokens(1)["token"].to_pylist()
    np.testing.assert_allclose(merged.values, words.cross_attention(1, 2)[0], atol=1e-3)
    np.testing.assert_allclose(merged.values.sum(1), 1, atol=2e-3)


def test_rows_without_a_target_reach_only_the_encoder(folder, tmp_path):
    decoder = tb_export.export(folder, [{"text": ENGLISH[9]}, *CORPUS[:2]], tmp_path, checkpoint=False)
    assert (len(decoder.encoder.rows), len(decoder.rows)) == (3, 2)
    np.testing.assert_allclose(
        decoder.cross_attention(1, 1), teacher_forced(folder, *PAIRS[1]).cross_attentions[0][0], atol=1e-3
    )
    alone = tb_export.export(folder, ENGLISH[:2], tmp_path, checkpoint=False, layers="1")
    assert "Only the encoder ran" in alone.summary()
    np.testing.assert_allclose(alone.embeddings(1), decoder.encoder.embeddings(1)[-len(alone.tokens) :], atol=1e-3)
    with pytest.raises(tb_export.RunError, match="text_pair"):
        _ = alone.decoder


def test_a_long_side_is_refused_or_truncated_but_never_split(folder, tmp_path):
    corpus = [{"text": "a", "text_pair": " ".join(ENGLISH[:4])}]
    with pytest.raises(tb_export.CorpusError, match="`truncate_pairs=True`"):
        tb_export.export(folder, corpus, tmp_path, checkpoint=False, max_length=12)
    run = tb_export.export(folder, corpus, tmp_path, checkpoint=False, max_length=12, truncate_pairs=True)
    assert len(run.rows) == 1 and 6 < len(run.tokens) <= 12


def test_other_encoder_decoders_are_refused(tmp_path):
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    with pytest.raises(tb_export.ModelError, match="Choose T5, BART"):
        tb_export.export(random_model(configuration("mbart", **sizes)), CORPUS, tmp_path, checkpoint=False)


@pytest.mark.parametrize("family", ["t5", "mt5", "umt5"])
def test_snapshots_of_a_loaded_model_form_a_series_for_each_stack(tiny, tmp_path, family):
    sizes = {"num_layers": 2, "num_heads": 4, "d_model": 64, "d_kv": 16, "d_ff": 96, "decoder_start_token_id": 0}
    config = configuration(family, **sizes, attn_implementation="eager")
    model, tokenizer = random_model(config, hf.AutoModelForSeq2SeqLM), hf.AutoTokenizer.from_pretrained(tiny("t5"))
    for step in (0, 5):
        run = tb_export.export(torch.compile(model, backend="eager"), CORPUS, tmp_path, "tuning", tokenizer, step=step)
    assert [one.path for one in run.encoder.snapshots()] == [tmp_path / f"tuning/encoder/step-00000{n}" for n in (0, 5)]
    assert run.summary().endswith(f"tb-export serve {tmp_path}")
    output = model(**tokenizer(PAIRS[2][0], text_target=PAIRS[2][1], return_tensors="pt"), output_attentions=True)
    np.testing.assert_allclose(run.cross_attention(2, 2), output.cross_attentions[1][0].detach(), atol=1e-3)
    assert set(tb_export.compare(*run.snapshots()).heads()["cross_change"].to_pylist()) == {0}
