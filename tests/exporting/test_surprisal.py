"""A causal model's export holds each token's surprisal, held to transformers' own loss."""

import math

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers as hf

import tb_export
from tb_export.model.language_head import LanguageHead
from tests.support.models import ENGLISH, save_language_model

COLUMNS = {"surprisal", "next_token"}


@pytest.fixture
def export_lm(tiny_lm, tmp_path):
    def run(corpus=ENGLISH, family="gpt2", **options):
        return tb_export.export(tiny_lm(family), corpus, tmp_path, checkpoint=False, **options)

    return run


@torch.no_grad()
def assert_equals_transformers(run, folder):
    model = hf.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    for row in range(len(run.rows)):
        tokens = run.store.row_tokens(row)
        ids = torch.tensor([tokens["token_id"].to_pylist()])
        output = model(ids, labels=ids)
        bits = -output.logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0] / math.log(2)
        assert tokens["surprisal"][0].as_py() is None
        np.testing.assert_allclose(tokens["surprisal"][1:], bits, atol=1e-3)
        perplexity = pytest.approx(math.exp(output.loss), rel=1e-3) if len(bits) else None
        assert run.rows["perplexity"][row].as_py() == perplexity
        for label, best in zip(tokens["next_token"].to_pylist(), output.logits[0].argmax(-1).tolist(), strict=True):
            piece = tokenizer.convert_ids_to_tokens(best) or f"<{best}>"
            assert label in (piece, tokenizer.decode([best]).replace(" ", "Ġ"))


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama"])
def test_surprisal_of_padded_repeated_split_and_one_token_rows(export_lm, tiny_lm, family):
    run = export_lm([*ENGLISH, ENGLISH[0], "a", " ".join(ENGLISH)], family, max_length=60, layers="1")
    assert "part" in run.rows.column_names and run.manifest.attention_layers == 1
    assert_equals_transformers(run, tiny_lm(family))


def test_a_typed_text_has_it_too(tiny_lm):
    assert_equals_transformers(tb_export.load_model(tiny_lm("gpt2")).run(ENGLISH[0]), tiny_lm("gpt2"))


def test_a_word_has_the_sum_over_its_pieces(export_lm):
    pieces, words = export_lm(), export_lm(unit="word")
    grouped = pieces.tokens.to_pandas().groupby(["row", "word_index"])
    np.testing.assert_allclose(words.tokens["surprisal"], grouped["surprisal"].sum(skipna=False), atol=1e-3)
    assert words.tokens["next_token"].to_pylist() == grouped["next_token"].last().tolist()
    np.testing.assert_allclose(words.rows["perplexity"], pieces.rows["perplexity"], rtol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_the_head_multiplies_in_float32_whatever_the_precision(export_lm, tiny_lm, family):
    run = export_lm(ENGLISH[:1], family, precision="bfloat16")
    head = hf.AutoModelForCausalLM.from_pretrained(tiny_lm(family)).lm_head.weight.detach()
    head = head if family == "gpt2" else head.bfloat16().float()  # a shared table loses no bit
    logits = torch.tensor(run.embeddings(3)[:-1]) @ head.T
    nats = torch.nn.functional.cross_entropy(
        logits, torch.tensor(run.tokens["token_id"].to_pylist()[1:]), reduction="none"
    )
    np.testing.assert_allclose(run.tokens["surprisal"][1:], nats / math.log(2), atol=1e-3)


def test_logits_are_held_for_a_block_of_tokens_at_a_time(export_lm, monkeypatch):
    logits, sizes = LanguageHead.logits, []

    def watched(self, vectors, is_last):
        sizes.append(len(vectors))
        return logits(self, vectors, is_last)

    monkeypatch.setattr(LanguageHead, "logits", watched)
    run = export_lm([f"{number} " + "a " * 400 for number in range(4)], batch_tokens=4096, device="cpu")
    assert sum(sizes) == len(run.tokens) and max(sizes) <= 256


def test_a_resumed_export_has_the_same_columns(export_lm):
    def stop(stage, done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    corpus = [f"{text} {number}" for number in range(3) for text in ENGLISH]
    with pytest.raises(KeyboardInterrupt):
        export_lm(corpus, batch_tokens=1, name="resumed", progress=stop)
    resumed, whole = export_lm(corpus, batch_tokens=1, name="resumed"), export_lm(corpus, batch_tokens=1)
    assert "Resumed" in resumed.summary()
    assert resumed.tokens.equals(whole.tokens) and resumed.rows.equals(whole.rows)


def test_only_a_causal_head_gives_it_and_it_can_be_left_out(export_lm, export):
    for run in (
        export_lm(predictions=False),
        export_lm(family="bert"),
        export_lm(family="xlnet"),
        export(family="gpt2"),
    ):
        assert not COLUMNS & set(run.tokens.column_names) and "next-tokens" not in run.manifest.extras


def test_a_corpus_keeps_its_own_surprisal(export_lm):
    run = export_lm([{"text": ENGLISH[0], "surprisal": "3.5"}])
    assert run.rows["corpus_surprisal"].to_pylist() == ["3.5"] and set(run.tokens.column_names) > COLUMNS


def test_a_checkpoint_that_lacks_its_head_exports_with_a_note(tmp_path):
    folder = save_language_model("llama", tmp_path / "model")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    run = tb_export.export(folder, ENGLISH, tmp_path, checkpoint=False)
    assert not COLUMNS & set(run.tokens.column_names) and "has no surprisal" in run.summary()


def test_gpt2_gives_the_known_values(pretrained, tmp_path):
    text = "When Mary and John went to the store, John gave a drink to"
    tokens = tb_export.export(pretrained("gpt2"), [text], tmp_path, layers="last", checkpoint=False).tokens.to_pydict()
    found = dict(zip(tokens["token"], tokens["surprisal"], strict=True))
    assert (found["Ġstore"], found["Ġdrink"]) == pytest.approx((7.17, 10.14), abs=0.01)
    assert tokens["next_token"][-1] == "ĠMary"
