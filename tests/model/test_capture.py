import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tests.support.models import ENGLISH, EXAMPLES, FAMILIES, SENTENCES, Direct, configuration, random_model, save_model


def assert_equals_transformers(run, location, tolerance=1e-4):
    direct = Direct(location)
    rows = run.tokens["row"].to_numpy()
    for row in run.rows.to_pylist():
        ids, vectors, attention = direct(row["text"], row["text_pair"])
        own = rows == row["row"]
        assert run.tokens["token_id"].to_numpy()[own].tolist() == ids
        for layer in run.layers:
            assert np.abs(run.embeddings(layer)[own] - vectors[layer]).max() <= tolerance * np.abs(vectors[layer]).max()
        for layer in range(run.manifest.attention_layers):
            # Maps are stored as float16, which is exact to 2.5e-4 below 1.
            assert np.abs(run.attention(row["row"], layer + 1) - attention[layer]).max() <= 3e-4 + tolerance


MIXED = [{"text": text} for text in ["a", *SENTENCES[:9], SENTENCES[0]]] + [
    {"text": a, "text_pair": b} for a, b in zip(ENGLISH[:5], SENTENCES[9:14], strict=True)
]


@pytest.mark.filterwarnings("ignore:This model cannot read")
@pytest.mark.parametrize("batch_tokens", [1, 100, 10_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_vectors_and_attention_equal_transformers_at_any_batch_size(export, tiny, family, batch_tokens):
    run = export(MIXED, family, batch_tokens=batch_tokens)
    assert run.layers == ["lookup", 0, 1, 2, 3]
    assert_equals_transformers(run, tiny(family))


def test_a_model_that_feels_its_padding_gets_none(export, tiny):
    assert_equals_transformers(export(ENGLISH, "mobilebert"), tiny("mobilebert"))


def test_a_model_that_multiplies_by_its_weights_itself_equals_transformers(export, tiny):
    assert_equals_transformers(export(ENGLISH, "falcon"), tiny("falcon"))


def test_a_model_that_reports_scores_as_attention_is_refused(export):
    with pytest.raises(tb_export.ModelError, match="not probabilities"):
        export(ENGLISH, "squeezebert")


@pytest.mark.parametrize("family", FAMILIES)
def test_the_portable_path_gives_the_same(export, tiny, family, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert_equals_transformers(export(ENGLISH[:4], family), tiny(family))


@pytest.mark.parametrize("layers", ["lookup", "0", "1", "0,2", "last"])
@pytest.mark.parametrize("family", FAMILIES)
def test_chosen_layers_are_those_of_the_whole_model(export, tiny, family, layers):
    run = export(ENGLISH[:3], family, layers=layers)
    assert ",".join(map(str, run.layers)) == layers.replace("last", "3")
    assert_equals_transformers(run, tiny(family))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2", "falcon"])
def test_lower_precision_stays_close_and_is_really_used(export, family, precision):
    exact, fast = (export(ENGLISH, family, precision=p).embeddings(3) for p in ("float32", precision))
    cosine = np.sum(exact * fast, 1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(fast, axis=1)
    assert cosine.min() > 0.999
    assert np.abs(exact - fast).max() > 1e-4


def test_xlnet_with_its_real_tokenizer(corpora, tmp_path):
    folder = save_model("xlnet", tmp_path / "xlnet", vocab_size=32_000)
    (folder / "spiece.model").write_bytes((corpora / "xlnet" / "spiece.model").read_bytes())
    assert {path.name for path in folder.iterdir()} == {"config.json", "pytorch_model.bin", "spiece.model"}
    corpus = [
        {"text": "This is a pen.", "lang": "en"},
        {"text": "a", "text_pair": "b", "lang": "en"},
        {"text": "これはペンです", "lang": "ja"},
    ]
    with pytest.warns(UserWarning, match="cannot read 100% of the ja text"):
        run = tb_export.export(folder, corpus, tmp_path / "runs", checkpoint=False)
    assert run.tokens["token_id"].to_pylist()[:7] == [122, 27, 24, 6995, 9, 4, 3]
    assert "ja 50.0% (100.0% of the text), en 0.0%" in run.summary()
    assert_equals_transformers(run, folder)


@pytest.mark.parametrize("name", ["albert-base-v2", "gpt2"])
def test_pretrained_models_equal_transformers(pretrained, name, tmp_path):
    run = tb_export.export(pretrained(name), EXAMPLES / "pairs.tsv", tmp_path, limit=3, checkpoint=False)
    assert len(run.manifest.model.revision) == 40
    assert_equals_transformers(run, name)


def test_kyoto_has_2003_tokens_and_finds_isolation(kyoto):
    tokens, vectors = kyoto.tokens.to_pylist(), kyoto.embeddings(12)
    assert len(tokens) == 2003
    query = vectors[[token["token"] for token in tokens].index("鎖")]
    cosine = vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)
    english = np.array(kyoto.rows["lang"].to_pylist())[kyoto.tokens["row"].to_numpy()] == "en"
    nearest = np.where(english, cosine, -1).argmax()
    assert tokens[nearest]["token"] == "isolation"
    assert cosine[nearest] == pytest.approx(0.4543, abs=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_loaded_model_is_exported_and_left_as_it_was(tiny, tmp_path, dtype):
    model = random_model(configuration("bert"), hf.AutoModelForSequenceClassification).to(dtype).train()
    model.save_pretrained(tmp_path / "saved")
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny("bert"))
    calls = []
    model.bert.encoder.register_forward_hook(lambda *_: calls.append(1))
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    implementation, random_state = model.config._attn_implementation, torch.get_rng_state()

    run = tb_export.export(model, ENGLISH, tmp_path / "runs", tokenizer=tokenizer, checkpoint=False, layers="0-2")

    assert model.config._attn_implementation == implementation == "sdpa"
    assert all(module.training for module in model.modules()) and not calls
    assert len(model.bert.encoder.layer) == model.config.num_hidden_layers == 3
    assert torch.equal(torch.get_rng_state(), random_state)
    for name, weight in model.named_parameters():
        assert weight.requires_grad and weight.dtype == dtype and torch.equal(weight, before[name])
    saved = tb_export.export(tmp_path / "saved", ENGLISH, tmp_path / "runs", tokenizer=tokenizer, checkpoint=False)
    np.testing.assert_allclose(run.embeddings(2), saved.embeddings(2), atol=1e-5)


def test_attention_is_kept_for_an_even_sample_under_the_budget(export, tiny):
    run = export(attention_budget=1e-4)
    lengths = np.bincount(run.tokens["row"].to_numpy())
    kept = run.attention_rows
    assert 0.5e5 < 2 * 3 * 4 * np.sum(lengths[kept] ** 2) <= 1e5
    assert min(kept) < 8 and max(kept) > 16 and all(row ^ 1 in kept for row in kept)
    for row in kept:
        np.testing.assert_allclose(run.attention(row, 2), Direct(tiny("bert"))(SENTENCES[row])[2][1], atol=4e-4)
    with pytest.raises(tb_export.RunError, match="`attention_budget`"):
        run.attention(min(set(range(32)) - set(kept)), 1)
    assert export(attention_budget=0).attention_rows == []
