"""Value-weighted attention, against each family's own weights multiplied out."""

import re

import numpy as np
import peft
import pytest
import torch
import transformers as hf

import tb_export
from tb_export import cli
from tb_export.errors import NotApplicableError, RunError
from tests.support.models import ENGLISH, FAMILIES, Direct, save_model

HEADS = 4
TEXTS = [ENGLISH[0], ENGLISH[3], "bank", ENGLISH[0], ENGLISH[8]]
# The ends of the names of the modules that give the values and that project the heads' outputs.
MODULES = {
    "distilbert": ("v_lin", "out_lin"),
    "albert": ("attention.value", "attention.dense"),
    "modernbert": ("Wqkv", "attn.Wo"),
    "gpt2": ("c_attn", "attn.c_proj"),
    "gpt_neox": ("query_key_value", "attention.dense"),
    "llama": ("v_proj", "o_proj"),
    "t5": ("Attention.v", "Attention.o"),
    "bart": ("v_proj", "out_proj"),
}


@torch.no_grad()
def brute_force(model, inputs):
    """The model's output, and (head, key) norms for each of its attention modules in the order of their calls."""
    family = model.config.model_type
    values, weights = [], []
    value_name, output_name = MODULES.get(family, ("self.value", "attention.output.dense"))
    for name, module in model.named_modules():
        if name.endswith(value_name):
            module.register_forward_hook(lambda _, given, result: values.append(result[0]))
        elif name.endswith(output_name):
            module.register_forward_hook(
                lambda own, *_: weights.append(own.weight if family == "gpt2" else own.weight.T)
            )
    output = model(**inputs, output_attentions=True, output_hidden_states=True)
    if family == "xlnet":
        blocks = zip(output.hidden_states, (layer.rel_attn for layer in model.layer), strict=False)
        values, weights = zip(*((x[0] @ own.v.flatten(1), own.o.flatten(1).T) for x, own in blocks), strict=True)
    norms = []
    for value, weight in zip(values, weights, strict=True):
        heads = 2 if family == "bart" and len(norms) >= 3 else HEADS  # its decoder's
        if family in ("gpt2", "modernbert"):  # all the queries, then the keys, then the values
            value = value.chunk(3, -1)[2]
        elif family == "gpt_neox":  # each head's query, key and value
            value = value.unflatten(1, (heads, 3, -1))[:, :, 2].flatten(1)
        elif family == "llama":  # two heads share each value
            value = value.unflatten(1, (2, -1))[:, [0, 0, 1, 1]].flatten(1)
        pairs = zip(value.double().chunk(heads, 1), weight.double().chunk(heads, 0), strict=True)
        norms.append(np.array([np.linalg.norm(own @ rows, axis=1) for own, rows in pairs]))
    return output, norms


def of_text(folder, text, model=None):
    """(layer, head, query, key) attention and (layer, head, key) norms."""
    direct = Direct(folder)
    typed = direct.model.config.model_type in ("bert", "xlnet", "albert")
    inputs = direct.tokenizer(text, return_token_type_ids=typed, return_tensors="pt")
    output, norms = brute_force(model or direct.model, inputs)
    return torch.cat(output.attentions).numpy(), np.array(norms)


def weighted(maps, norms):
    products = np.asarray(maps) * norms[..., None, :]
    return products / products.sum(-1, keepdims=True)


@pytest.mark.parametrize("family", [*FAMILIES, "gpt_neox", "llama"])
def test_each_family_agrees_with_its_weights_multiplied_out(export, tiny, family):
    run = export(TEXTS, family)
    for row in (1, 2, 3):
        maps, norms = of_text(tiny(family), TEXTS[row])
        np.testing.assert_allclose(run.store.value_norms(row), norms, rtol=2e-4)
        for layer, head in np.ndindex(3, HEADS):
            found = run.attention_view(row, layer + 1, head + 1, value_weighted=True).values
            np.testing.assert_allclose(found, weighted(maps, norms)[layer, head], atol=1e-3)


@pytest.mark.parametrize("family", ["t5", "bart"])
def test_both_stacks_and_cross_attention(family, tmp_path):
    folder = save_model(family, tmp_path / "model", hf.AutoModelForSeq2SeqLM)
    corpus = [{"text": ENGLISH[row], "text_pair": ENGLISH[row + 5]} for row in range(3)]
    decoder = tb_export.export(folder, corpus, tmp_path / "runs", checkpoint=False)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(folder, attn_implementation="eager")
    inputs = hf.AutoTokenizer.from_pretrained(folder)(ENGLISH[1], text_target=ENGLISH[6], return_tensors="pt")
    output, norms = brute_force(model, inputs)
    for run, cross, attentions, own in (
        (decoder.encoder, False, output.encoder_attentions, norms[:3]),
        (decoder, False, output.decoder_attentions, norms[3::2]),
        (decoder, True, output.cross_attentions, norms[4::2]),
    ):
        np.testing.assert_allclose(run.store.value_norms(1, cross), own, rtol=1e-3)
        found = run.attention_view(1, 2, 2, value_weighted=True, cross=cross).values
        np.testing.assert_allclose(found, weighted(attentions[1][0, 1], own[1][1]), atol=1e-3)


def test_the_other_switches_follow_the_weighting(export, tiny):
    run = export(TEXTS)
    means = weighted(*of_text(tiny("bert"), TEXTS[1])).mean(1)
    np.testing.assert_allclose(run.attention_view(1, 2, value_weighted=True).values, means[1], atol=1e-3)
    inner = means[1, 1:-1, 1:-1]
    hidden = run.attention_view(1, 2, value_weighted=True, hide_special=True).values
    np.testing.assert_allclose(hidden, inner / inner.sum(1, keepdims=True), atol=1e-3)
    first, second = (means[:2] + np.eye(means.shape[1])) / 2
    rollout = run.attention_view(1, 2, value_weighted=True, rollout=True).values
    np.testing.assert_allclose(rollout, second @ first, atol=1e-3)
    for other in ("unusual", "gradients"):
        with pytest.raises(RunError, match="cannot be combined"):
            run.attention_view(1, 2, value_weighted=True, **{other: True})


@pytest.mark.parametrize("family", ["albert", "gpt2"])
def test_fewer_layers_and_a_sample_of_rows_keep_their_own_norms(export, tiny, family):
    run = export(ENGLISH, family, layers="2", attention_budget=4e-5, batch_tokens=60, predictions=False)
    assert 0 < len(run.attention_rows) < len(ENGLISH)
    for row in run.attention_rows[:3]:
        np.testing.assert_allclose(run.store.value_norms(row), of_text(tiny(family), ENGLISH[row])[1][:2], rtol=2e-4)
    lacking = min(set(range(len(ENGLISH))) - set(run.attention_rows))
    again = tb_export.load_model(run, weights=tiny(family)).rerun(lacking)
    np.testing.assert_allclose(again.store.value_norms(0), of_text(tiny(family), ENGLISH[lacking])[1][:2], rtol=2e-4)


def test_each_part_of_a_split_row_has_its_own_norms(export, tiny):
    run = export([" ".join(ENGLISH[:4])], max_length=40)
    assert len(run.rows) > 1
    norms = of_text(tiny("bert"), run.rows["text"][1].as_py())[1]
    np.testing.assert_allclose(run.store.value_norms(1), norms, rtol=2e-4)


def test_adapters_on_the_values_and_the_projection_count(tiny, tmp_path):
    direct = Direct(tiny("llama"))
    settings = peft.LoraConfig(target_modules=["v_proj", "o_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(direct.model, settings).eval()
    run = tb_export.export(adapted, TEXTS, tmp_path, tokenizer=direct.tokenizer, checkpoint=False)
    merged = of_text(tiny("llama"), TEXTS[1], adapted.merge_and_unload())[1]
    assert not np.allclose(merged, of_text(tiny("llama"), TEXTS[1])[1], rtol=0.01)
    np.testing.assert_allclose(run.store.value_norms(1), merged, rtol=2e-4)


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
def test_norms_past_16_bits_and_a_pruned_head(tiny, tmp_path, precision):
    direct = Direct(tiny("bert"))
    with torch.no_grad():
        block = direct.model.encoder.layer[2].attention
        block.self.value.weight *= 1000
        block.output.dense.weight *= 30
        block.output.dense.weight[:, :16] = 0
    options = {"tokenizer": direct.tokenizer, "precision": precision, "store": "float16", "checkpoint": False}
    run = tb_export.export(direct.model, TEXTS, tmp_path, **options)
    norms = of_text(tiny("bert"), TEXTS[1], direct.model)[1]
    assert norms.max() > 65_504
    np.testing.assert_allclose(run.store.value_norms(1), norms, rtol=0.05)
    assert not run.attention_view(1, 3, 1, value_weighted=True).values.any()


class Squashed(torch.nn.Linear):
    def forward(self, vectors):
        return super().forward(vectors).tanh()


def test_a_model_whose_output_cannot_be_rebuilt_goes_without_and_says_why(tiny, tmp_path):
    direct = Direct(tiny("bert"))
    direct.model.encoder.layer[1].attention.output.dense.__class__ = Squashed
    exported = tb_export.export(direct.model, TEXTS, tmp_path, tokenizer=direct.tokenizer, checkpoint=False)
    typed = tb_export.load_model(direct.model, tokenizer=direct.tokenizer).run(TEXTS[0])
    reason = "no value-weighted attention, because rebuilding block 2's attention output"
    assert reason in exported.summary()
    for run in (tb_export.open_run(exported.path), typed):
        assert run.attention(0, 2).any() and not list(run.path.glob("store/value-norms*"))
        with pytest.raises(NotApplicableError, match=reason):
            run.attention_view(0, 2, 1, value_weighted=True)


def test_heads_that_share_their_projection_with_a_convolution_go_without(export):
    with pytest.raises(NotApplicableError, match="do not go straight to a linear layer"):
        export(TEXTS, "convbert").attention_view(0, 1, value_weighted=True)


def test_a_run_of_words_names_the_exact_way(export):
    with pytest.raises(NotApplicableError, match="Export again without it, and merge pieces into words"):
        export(TEXTS, unit="word").attention_view(0, 1, value_weighted=True)


def test_reports_take_the_switch(bilingual, capsys):
    assert (
        cli.run(["report", str(bilingual.path), "--table=attention", "--layer=2", "--head=1", "--value-weighted"]) == 0
    )
    values = bilingual.attention_view(0, 2, 1, value_weighted=True).values
    assert f"{{{values[0].argmax()}}} ({values[0].max():.3f})" in capsys.readouterr().out
    figure = bilingual.plot("attention", layer=2, head=1, value_weighted=True)
    assert figure.axes[-1].get_xlabel().startswith("value-weighted attention")


def test_berts_separator_carries_little_as_kobayashi_et_al_found(corpora, pretrained, tmp_path):
    texts = re.findall(r"^# text = (.+)$", (corpora / "ud" / "en_pud-ud-test.conllu").read_text("utf-8"), re.M)[:40]
    run = tb_export.export(pretrained("bert-base-uncased"), texts, tmp_path, layers="last", checkpoint=False)
    curve = [
        np.concatenate([run.attention_view(row, layer, value_weighted=True).values[:, -1] for row in range(40)]).mean()
        for layer in range(1, 13)
    ]
    expected = [0.046, 0.055, 0.073, 0.065, 0.104, 0.129, 0.110, 0.129, 0.136, 0.106, 0.080, 0.080]
    assert curve == pytest.approx(expected, abs=0.005)
