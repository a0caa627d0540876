"""The logit lens, held to transformers' own models."""

import numpy as np
import pyarrow.compute as pc
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.errors import NotApplicableError
from tests.support.models import ENGLISH, SIZES, configuration, random_model, save_classifier

TEXT = ENGLISH[0]
VOCABULARY = 700
# The norm that follows the last block.
FINAL_NORMS = {"gpt2": "ln_f", "gpt_neox": "final_layer_norm", "llama": "norm", "modernbert": "final_norm"}


def distributions(table):
    """(layer, position, vocabulary), from a table that lists every token."""
    ordered = table.sort_by([("token_id", "ascending")])
    return np.moveaxis(ordered["probability"].to_numpy().reshape(VOCABULARY, len(table["layer"].unique()), -1), 0, -1)


def load_directly(folder):
    return getattr(hf, hf.AutoConfig.from_pretrained(folder).architectures[0]).from_pretrained(folder)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "albert", *FINAL_NORMS])
@torch.no_grad()
def test_every_layer_equals_the_model_cut_off_there(tiny_lm, family):
    """A model with fewer blocks applies its own final norm and head, once."""
    folder = tiny_lm(family)
    inputs = hf.AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt")
    table = tb_export.load_model(folder).predict(TEXT, k=VOCABULARY)
    assert table.column_names == ["layer", "position", "rank", "token", "token_id", "probability"]
    found = distributions(table)
    model = load_directly(folder)
    for layer in (3, 2, 1, 0):
        model.config.num_hidden_layers = layer
        for stack in model.base_model.modules():
            if isinstance(stack, torch.nn.ModuleList) and family != "albert":
                del stack[layer:]
        expected = model(inputs["input_ids"]).logits[0].softmax(-1)
        np.testing.assert_allclose(found[layer], expected, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("gemma2", {"final_logit_softcapping": 0.5, "num_key_value_heads": 2, "head_dim": 16}),
        ("opt", {"ffn_dim": 96, "word_embed_proj_dim": 32}),
        ("cohere", {"logit_scale": 3.0, "bos_token_id": 0, "eos_token_id": 0}),
    ],
)
@torch.no_grad()
def test_a_head_that_caps_projects_or_scales_is_the_models_own(tiny, family, changes):
    model = random_model(configuration(family, **(SIZES | changes)), hf.AutoModelForCausalLM)
    model.set_attn_implementation("eager")
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny("gpt2"))
    found = distributions(tb_export.load_model(model, tokenizer).predict(TEXT, k=VOCABULARY))
    expected = model(**tokenizer(TEXT, return_tensors="pt")).logits[0].softmax(-1)
    np.testing.assert_allclose(found[-1], expected, atol=1e-5, rtol=1e-3)


@torch.no_grad()
def test_xlnet_predicts_masks_through_its_query_stream(tiny):
    model = tb_export.load_model(tiny("xlnet"))
    table = model.predict(TEXT, k=VOCABULARY, mask=[1, 3])
    assert table["layer"].unique().to_pylist() == ["1", "2", "3"] and table["position"].unique().to_pylist() == [1, 3]
    # The hidden tokens are left in the input, to show that they are not seen.
    inputs = hf.AutoTokenizer.from_pretrained(tiny("xlnet"))(TEXT, return_token_type_ids=True, return_tensors="pt")
    length = inputs["input_ids"].shape[1]
    hidden = torch.zeros(1, length, length)
    hidden[..., [1, 3]] = 1
    direct = hf.XLNetLMHeadModel.from_pretrained(tiny("xlnet"))
    for layer in (3, 2, 1):
        del direct.transformer.layer[layer:]
        logits = direct(**inputs, perm_mask=hidden, target_mapping=torch.eye(length)[None, [1, 3]]).logits
        np.testing.assert_allclose(distributions(table)[layer - 1], logits[0].softmax(-1), atol=1e-5, rtol=1e-3)
    with pytest.raises(NotApplicableError, match="only the tokens that are masked"):
        model.predict(TEXT)


def test_a_word_a_position_and_a_typed_mask_are_the_same(tiny_lm, tmp_path):
    run = tb_export.export(
        tiny_lm("bert"), ["a b", "the zq of it"], tmp_path, unit="word", layers="1", checkpoint=False
    )
    model = tb_export.load_model(run, weights=tiny_lm("bert"))
    typed = model.predict("the [MASK] [MASK] of it")
    assert typed.equals(model.predict("the zq of it", mask="zq")) and typed.equals(model.predict(row=1, mask=[2, 3]))
    tokens = model.tokens(row=1, mask="zq")
    assert tokens.filter(tokens["masked"])["token"].to_pylist() == ["z", "##q"]
    one = model.predict(row=1, mask="zq", positions=[2])
    np.testing.assert_allclose(one["probability"], typed.filter(pc.field("position") == 2)["probability"], atol=1e-6)


def test_one_token_is_followed_through_the_layers(tiny_lm):
    model = tb_export.load_model(tiny_lm("gpt2"))
    expected = model.predict(TEXT, k=VOCABULARY).filter(pc.field("token") == "Ġthe")
    for token in ("Ġthe", " the", expected["token_id"][0].as_py()):
        assert model.follow(token, TEXT).equals(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(TEXT, k=0), "1 or more"),
        (lambda model: model.predict(TEXT, positions=[-1]), "no position -1"),
        (lambda model: model.predict(TEXT, mask="zebra"), "no word 'zebra'"),
        (lambda model: model.predict(TEXT, mask=1), "does not predict masked tokens"),
        (lambda model: model.predict(row=0), "belongs to no run"),
        (lambda model: model.predict(), "Give a text"),
        (lambda model: model.follow("zqzq", TEXT), "not one token"),
        (lambda model: model.follow(700, TEXT), "no token 700"),
    ],
)
def test_a_bad_request_is_explained(tiny_lm, call, message):
    with pytest.raises(tb_export.ExportError, match=message):
        call(tb_export.load_model(tiny_lm("gpt2")))


def test_a_model_without_a_language_head_says_so(tiny, tmp_path):
    for folder in (tiny("bert"), tiny("gpt2"), save_classifier("bert", tmp_path)):
        model = tb_export.load_model(folder)
        assert model.language is None and model.mask_token is None
        with pytest.raises(NotApplicableError, match="has no language head"):
            model.predict(TEXT)


@pytest.mark.parametrize(
    ("name", "text", "position", "expected"),
    [
        (
            "bert-base-uncased",
            "The capital of France is [MASK].",
            6,
            {"paris": {10: 0.2237, 11: 0.7927, 12: 0.4168}},
        ),
        (
            "gpt2",
            "When Mary and John went to the store, John gave a drink to",
            13,
            {"Ġthem": {9: 0.8364, 10: 0.7577}, "ĠMary": {11: 0.6071, 12: 0.4460}},
        ),
    ],
)
def test_published_models_give_the_known_values(pretrained, name, text, position, expected):
    lines = tb_export.load_model(pretrained(name)).predict(text, k=1, positions=[position]).to_pylist()
    for token, by_layer in expected.items():
        for layer, probability in by_layer.items():
            assert lines[layer]["token"] == token
            assert lines[layer]["probability"] == pytest.approx(probability, abs=0.001)


@pytest.mark.parametrize(
    ("family", "mask", "advice"),
    [("bert", "[mask]", r"is \[MASK\]"), ("bert", "<mask>", r"is \[MASK\]"), ("gpt2", "[MASK]", "has no mask")],
)
def test_a_mask_that_the_model_reads_as_text_gets_a_warning(tiny_lm, family, mask, advice):
    with pytest.warns(UserWarning, match=advice):
        tb_export.load_model(tiny_lm(family)).predict(f"the river {mask}")
