"""`explain` and `patch_heads`, held to plain loops over transformers' own models."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.one_row import decision_of_row
from tb_export.errors import ExportError, NotApplicableError
from tb_export.live import head_patching, integrated_gradients
from tests.support.attributions import encode, hiding, load_directly, plain_effects, plain_scores
from tests.support.models import FAMILIES, SIZES, configuration, random_model, save_classifier, save_model

TEXT, CONTRAST = "the z of a x, and q", "the x of a z, and q"
QUESTION = "Which?"
CAUSAL = ["gpt2", "gpt_neox", "llama"]
TAGS = ["O", "B-PER", "I-PER"]
CASES = [
    *((family, "row") for family in [*FAMILIES, "llama"]),
    *((family, "token") for family in ["bert", "xlnet", "roberta", "albert", *CAUSAL]),
    ("bert", "word"),
    ("xlnet", "word"),
    ("bert", "answer"),
]


@pytest.fixture(scope="module")
def saved(tiny_lm, tmp_path_factory):
    @functools.cache
    def save(family, kind):
        folder = tmp_path_factory.mktemp("head") / f"{family}-{kind}"
        if kind == "answer":
            return save_model(family, folder, hf.AutoModelForQuestionAnswering)
        if kind == "word":
            return save_classifier(family, folder, TAGS, hf.AutoModelForTokenClassification)
        return save_classifier(family, folder) if kind == "row" else tiny_lm(family)

    return save


@pytest.fixture(scope="module")
def live(saved):
    return functools.cache(lambda family, kind: tb_export.load_model(saved(family, kind)))


@dataclass
class Case:
    """One question, as it is put to the live model and to transformers' own."""

    family: str
    kind: str
    folder: object

    def __post_init__(self):
        self.model, self.tokenizer = load_directly(self.folder)
        self.model.config.pad_token_id = self.model.config.pad_token_id or -1
        self.is_masked = self.kind == "token" and self.family not in CAUSAL
        self.arguments = {
            "row": {"target": "maybe"},
            "word": {"target": "I-PER", "foil": "O", "position": "and"},
            "answer": {"target": "of a"},
            "token": {"target": 70} | ({"mask": self.place("q")} if self.is_masked else {}),
        }[self.kind]

    def texts(self, text):
        return (QUESTION, text) if self.kind == "answer" else (text,)

    def place(self, word):
        """Of its first piece. A space marker that stands alone before it is one of its pieces."""
        encoded = self.tokenizer(*self.texts(TEXT))
        second = int(self.kind == "answer")
        character = f" {TEXT} ".index(f" {word} ")
        if self.kind == "word":
            return encoded.word_to_tokens(encoded.char_to_word(character)).start
        return encoded.char_to_token(character, sequence_index=second)

    def inputs(self, text):
        inputs = encode(self.model, self.tokenizer, *self.texts(text))
        if not self.is_masked:
            return inputs
        inputs["input_ids"][0, self.place("q")] = self.tokenizer.mask_token_id
        return hiding(inputs, self.place("q")) if self.family == "xlnet" else inputs

    def logit(self, output):
        if self.kind == "answer":
            return output.start_logits[:, self.place("of")] + output.end_logits[:, self.place("a")]
        if self.kind == "word":
            return output.logits[:, self.place("and"), 2] - output.logits[:, self.place("and"), 0]
        if self.kind == "row":
            return output.logits[:, 1]
        logits = output.logits[:, self.place("q") if self.is_masked and self.family != "xlnet" else -1]
        return logits[:, 70] - logits.mean(1)

    def patch(self, live, contrast):
        if self.kind == "answer":
            return live.patch_heads(QUESTION, QUESTION, text_pair=TEXT, contrast_pair=contrast, **self.arguments)
        return live.patch_heads(TEXT, contrast, **self.arguments)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, saved):
    return Case(*request.param, saved(*request.param))


def test_scores_are_the_plain_integral_and_add_up(case, live):
    table = live(case.family, case.kind).explain(*case.texts(TEXT), **case.arguments)
    inputs = case.inputs(TEXT)
    token = "." if case.family == "xlnet" else case.tokenizer.mask_token or "."
    baseline = case.model.get_input_embeddings().weight[case.tokenizer.convert_tokens_to_ids(token)]
    stays = [token in case.tokenizer.all_special_ids for token in inputs["input_ids"][0].tolist()]
    expected, change = plain_scores(case.model, inputs, case.logit, baseline, stays)

    scores = table["score"].to_numpy()
    assert scores.sum() == pytest.approx(change, rel=0.011)
    np.testing.assert_allclose(scores, expected, atol=0.03 * np.abs(expected).max())
    facts = table.schema.metadata
    assert float(facts[b"logit"]) - float(facts[b"baseline_logit"]) == pytest.approx(change, abs=1e-4)
    assert float(facts[b"error"]) == pytest.approx(abs(scores.sum() / change - 1), abs=1e-3)
    assert facts[b"baseline"].decode() == token


def test_patching_equals_a_loop_of_hooks(case, live):
    table = case.patch(live(case.family, case.kind), CONTRAST)
    expected = plain_effects(case.model, case.inputs(TEXT), case.inputs(CONTRAST), case.logit)
    assert table.column_names == ["layer", "head", "effect"]
    places = zip(table["layer"].to_pylist(), table["head"].to_pylist(), strict=True)
    assert list(places) == [(layer, head) for layer in (1, 2, 3) for head in (1, 2, 3, 4)]
    assert np.abs(expected).max(1).min() > 1e-4
    np.testing.assert_allclose(table["effect"].to_numpy().reshape(3, 4), expected, atol=2e-5)
    contrast_logit = case.logit(case.model(**case.inputs(CONTRAST))).item()
    assert float(table.schema.metadata[b"contrast_logit"]) == pytest.approx(contrast_logit, abs=1e-4)


def test_a_text_patched_with_itself_gives_zeros(case, live):
    np.testing.assert_allclose(case.patch(live(case.family, case.kind), TEXT)["effect"], 0, atol=2e-6)


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "token"), ("albert", "row"), ("xlnet", "token")])
def test_each_layer_is_one_pass_that_skips_the_blocks_below_it(saved, live, monkeypatch, family, kind):
    rows = []

    class Counting(head_patching.AfterHeads):
        def __init__(self, step):
            super().__init__(lambda *parts: (rows.append(len(parts[0])), step(*parts)))

    monkeypatch.setattr(head_patching, "AfterHeads", Counting)
    Case(family, kind, saved(family, kind)).patch(live(family, kind), CONTRAST)
    streams = 2 if family == "xlnet" else 1
    assert rows == [1] * 2 * 3 * streams + [4 + 1] * (1 + 2 + 3) * streams


@pytest.mark.parametrize(("family", "shared"), [("gpt2", 3), ("bert", 0)])
def test_only_a_causal_model_shares_the_tokens_before_the_change(live, monkeypatch, family, shared):
    found = set()
    sharing = head_patching.sharing_prefix
    monkeypatch.setattr(head_patching, "sharing_prefix", lambda *given: found.add(given[-1]) or sharing(*given))
    live(family, "row").patch_heads(TEXT, CONTRAST)  # GPT-2 reads t, he, a space and z
    assert found == {shared}


def test_little_memory_and_blocks_that_cannot_be_skipped_change_nothing(live, monkeypatch):
    model = live("llama", "token")
    effects, scores = model.patch_heads(TEXT, CONTRAST)["effect"], model.explain(TEXT)["score"]
    monkeypatch.setattr(head_patching, "failure_of", lambda check: "they share their keys")
    for module in (head_patching, integrated_gradients):
        monkeypatch.setattr(module, "rows_that_fit", lambda *_: 1)
    np.testing.assert_allclose(model.patch_heads(TEXT, CONTRAST)["effect"], effects, atol=2e-5)
    np.testing.assert_allclose(model.explain(TEXT)["score"], scores, atol=1e-3)


def test_a_head_that_caps_its_logits_is_not_folded(tiny):
    changes = {"final_logit_softcapping": 0.5, "num_key_value_heads": 2, "head_dim": 16}
    model = random_model(configuration("gemma2", **(SIZES | changes)), hf.AutoModelForCausalLM)
    model.set_attn_implementation("eager")
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny("gpt2"))
    table = tb_export.load_model(model, tokenizer).patch_heads(TEXT, CONTRAST, 70)
    inputs = (encode(model, tokenizer, text) for text in (TEXT, CONTRAST))
    expected = plain_effects(model, *inputs, lambda output: output.logits[0, -1, 70] - output.logits[0, -1].mean())
    np.testing.assert_allclose(table["effect"], expected.ravel(), atol=2e-5)


def test_the_map_fills_in_and_an_interruption_leaves_the_model_whole(live):
    model = live("gpt2", "token")
    partial = []
    table = model.patch_heads(TEXT, CONTRAST, progress=partial.append)
    assert [part["effect"].null_count for part in partial] == [8, 4, 0]
    with pytest.raises(ZeroDivisionError):
        model.patch_heads(TEXT, CONTRAST, progress=lambda _: 1 / 0)
    assert model.patch_heads(TEXT, CONTRAST).equals(table)


def test_texts_of_different_lengths_are_refused_with_their_tokens(live):
    with pytest.raises(NotApplicableError, match="has 5 tokens and the contrast has 4") as refusal:
        live("bert", "token").patch_heads("the zq", "the z", mask=4)
    assert "“[CLS] the z ##q [SEP]”, and the contrast is “[CLS] the z [SEP]”" in str(refusal.value)


def test_a_words_score_is_the_sum_of_its_pieces(live):
    table = live("bert", "row").explain("the zqx", "zq")
    assert table.column_names == ["position", "token", "word", "score", "word_index", "word_score"]
    assert table["word"].to_pylist() == ["[CLS]", "the", "zqx", "zqx", "zqx", "[SEP]", "zq", "zq", "[SEP]"]
    scores = table["score"].to_numpy()
    sums = [0, scores[1], *[scores[2:5].sum()] * 3, 0, *[scores[6:8].sum()] * 2, 0]
    np.testing.assert_allclose(table["word_score"], sums)


def test_a_token_that_is_the_baseline_has_no_score(live):
    table = live("bert", "row").explain("the z of", baseline="z")
    assert [score == 0 for score in table["score"].to_pylist()] == [True, False, True, False, True]


def test_words_are_spelled_as_the_model_saw_them(live):
    masked = live("bert", "token").explain("the zqx of", mask=3)
    assert masked["word"].to_pylist()[1:6] == ["the", *["z[MASK]##x"] * 3, "of"]
    model = live("gpt2", "token")
    length = len(model.tokens("the zq"))
    cut = model.explain("the zqx of", position=length - 1)
    assert cut["score"].equals(model.explain("the zq")["score"])
    assert "x" not in cut["word"][-1].as_py()


@pytest.mark.parametrize("kind", ["row", "word", "answer", "token"])
def test_the_default_target_is_what_the_model_predicts(live, kind):
    model = live("bert", kind)
    texts = {"answer": (QUESTION, TEXT), "token": ("the [MASK] of [MASK]",)}.get(kind, (TEXT,))
    facts = {name.decode(): value.decode() for name, value in model.explain(*texts).schema.metadata.items()}
    if kind == "token":
        expected = model.predict(*texts, k=1, positions=[2])["token"][-1]
    elif kind == "word":
        tokens = model.run(*texts).tokens
        position = next(at for at, tag in enumerate(tokens["prediction"].to_pylist()) if tag not in ("O", None))
        assert facts["position"] == str(position)
        expected = tokens["prediction"][position]
    else:
        expected = model.run(*texts).rows["prediction"][0]
    assert facts["target"] == facts["prediction"] == expected.as_py()


def test_a_row_is_explained_and_patched_as_its_text_is(saved, live, tmp_path):
    folder = saved("bert", "row")
    run = tb_export.export(folder, [{"text": TEXT, "text_pair": "a b"}], tmp_path, checkpoint=False, unit="word")
    model, plain = tb_export.load_model(run, weights=folder), live("bert", "row")
    assert model.explain(row=0).equals(plain.explain(TEXT, "a b"))
    expected = plain.patch_heads(TEXT, CONTRAST, text_pair="a b", contrast_pair="a b")
    assert model.patch_heads(None, CONTRAST, row=0).equals(expected)


def test_a_regression_head_needs_no_target(tmp_path):
    folder = save_classifier("bert", tmp_path, ["value"], problem_type="regression")
    model = tb_export.load_model(folder)
    run = model.run(TEXT)
    value = run.rows["prediction"][0].as_py()
    assert float(model.explain(TEXT).schema.metadata[b"logit"]) == pytest.approx(value, abs=1e-5)
    assert decision_of_row(Predictions(run.store), 0, None) == {
        "prediction": value,
        "gold": None,
        "wrong": False,
        "parts": 1,
    }


def test_scores_that_never_add_up_get_a_warning(live, monkeypatch):
    monkeypatch.setattr(integrated_gradients, "_STEPS_IN_A_STRETCH", 1)
    monkeypatch.setattr(integrated_gradients, "_FIRST_STRETCHES", 1)
    monkeypatch.setattr(integrated_gradients, "MOST_STEPS", 1)
    with pytest.warns(UserWarning, match="Do not rely on these scores"):
        live("llama", "token").explain(TEXT)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_half_precision_and_a_callers_inference_mode_change_little(saved, live, family):
    model = tb_export.load_model(saved(family, "token"), precision="bfloat16")
    arguments = {"target": 70, "mask": [3] if family == "bert" else []}
    with torch.inference_mode():
        scores = model.explain(TEXT, **arguments)["score"]
        effects = model.patch_heads(TEXT, CONTRAST, **arguments)["effect"]
    np.testing.assert_allclose(scores, live(family, "token").explain(TEXT, **arguments)["score"], atol=0.1)
    np.testing.assert_allclose(
        effects, live(family, "token").patch_heads(TEXT, CONTRAST, **arguments)["effect"], atol=0.1
    )


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("row", {"target": "perhaps"}, "Choose from no, maybe, yes"),
        ("row", {"target": -1}, "no class -1"),
        ("row", {"target": 1.5}, "one string or one whole number"),
        ("row", {"target": "no", "foil": 0}, "both 'no'"),
        ("row", {"position": 1}, "one prediction for the whole text"),
        ("word", {"position": 0}, "in no word"),
        ("word", {"position": 99}, "no position 99"),
        ("token", {}, r"Mask a word, or type \[MASK\]"),
        ("token", {"mask": 1, "position": 2}, "no mask at 2"),
        ("token", {"mask": 1, "target": "zqx"}, "not one token"),
        ("answer", {}, "no context"),
        ("answer", {"text_pair": "a b", "target": "c"}, "does not hold 'c'"),
    ],
)
def test_a_bad_target_is_explained(live, kind, arguments, message):
    with pytest.raises(ExportError, match=message):
        live("bert", kind).explain(TEXT, **arguments)


def test_a_model_with_no_head_predicts_nothing(tiny):
    with pytest.raises(NotApplicableError, match="predicts nothing"):
        tb_export.load_model(tiny("bert")).explain(TEXT)


def test_gpt2s_heads_are_those_of_the_indirect_object_circuit(pretrained):
    text = "When Mary and John went to the store, John gave a drink to"
    model = tb_export.load_model(pretrained("gpt2"))
    table = model.patch_heads(text, text.replace("John gave", "Mary gave"), " Mary", " John")
    effects = table["effect"].to_numpy().reshape(12, 12)
    expected = {(9, 11): -1.114, (8, 10): -0.776, (8, 4): -0.757, (10, 10): -0.643, (6, 6): -0.630, (11, 8): 0.881}
    assert {(layer, head): effects[layer - 1, head - 1] for layer, head in expected} == pytest.approx(
        expected, abs=0.01
    )
    logits = [float(table.schema.metadata[name]) for name in (b"logit", b"contrast_logit")]
    assert logits == pytest.approx([2.006, -1.789], abs=0.01)
