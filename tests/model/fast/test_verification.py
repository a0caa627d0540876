"""The fast path is broken on purpose, and the export still gives right vectors or none."""

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.model.fast import kernels, matmul
from tb_export.model.fast.verification import choose_matmul
from tests.model.test_capture import assert_equals_transformers
from tests.support.agreement import assert_runs_agree
from tests.support.models import ENGLISH, EXAMPLES, FAMILIES, save_classifier

INSTRUCTIONS = torch.backends.cpu.get_cpu_capability()
on_x86 = pytest.mark.skipif(INSTRUCTIONS not in ("AVX2", "AVX512"), reason="oneDNN's kernels are used only on x86")
FELL_BACK = "failed their check on cpu"
# Enough batches that the weights are packed.
LONG = {"corpus": ENGLISH, "batch_tokens": 8, "device": "cpu"}


def spoil(monkeypatch, owner, name, change):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments, **options: change(original(*arguments, **options)))


def summary_of(run):
    return " ".join(run.summary().split())


@pytest.fixture
def calls(monkeypatch):
    """The weights that oneDNN multiplied by once the checks were over, and a `progress` that tells when that is."""
    multiply, found = torch.ops.mkldnn._linear_pointwise.default, []

    def counted(x, matrix, bias, activation, *rest):
        found.append((matrix, activation))
        return multiply(x, matrix, bias, activation, *rest)

    def progress(stage, done, _):
        if stage == "Running the model" and not done:
            found.clear()

    monkeypatch.setattr(torch.ops.mkldnn._linear_pointwise, "default", counted)
    return found, progress


@on_x86
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_the_batches_really_take_packed_weights_and_the_fused_gelu(export, calls, family):
    found, progress = calls
    run = export(family=family, progress=progress, **LONG)
    assert "failed" not in summary_of(run)
    assert len(found) >= 3 * 4 * len(ENGLISH) and all(matrix.is_mkldnn for matrix, _ in found)
    assert sum(activation == "gelu" for _, activation in found) == 3 * len(ENGLISH)


@on_x86
@pytest.mark.parametrize(("instructions", "in_onednn"), [("AVX2", False), ("AVX512", True)])
def test_unpacked_weights_and_long_heads_stay_out_of_onednn_with_only_avx2(
    export, tiny, calls, monkeypatch, instructions, in_onednn
):
    found, progress = calls
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    torch.set_num_threads(2)  # with one, every head goes to numpy
    try:
        run = export([" ".join(["the"] * 300)], device="cpu", progress=progress)
    finally:
        torch.set_num_threads(1)
    assert bool(found) == any(302 in matrix.shape for matrix, _ in found) == in_onednn
    assert_equals_transformers(run, tiny("bert"))


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_sound_fast_path_passes_and_multiplies_in_the_chosen_precision(export, monkeypatch, family, precision):
    multiply, types = kernels.WeightMatmul.__call__, []

    def watched(self, x, *rest):
        types.append(x.dtype)
        return multiply(self, x, *rest)

    monkeypatch.setattr(kernels.WeightMatmul, "__call__", watched)
    run = export(ENGLISH[:1], family, precision=precision)
    assert "failed" not in summary_of(run) and "amplifies" not in summary_of(run)
    assert len(types) >= 2 * 3 * 4 and set(types) == {getattr(torch, precision)}


@on_x86
@pytest.mark.parametrize("change", [lambda y: y * 1.001, lambda y: y.flip(-1), lambda y: y * np.nan])
def test_a_wrong_kernel_gives_right_vectors_and_a_note(export, tiny, monkeypatch, change):
    spoil(monkeypatch, torch.ops.mkldnn._linear_pointwise, "default", change)
    run = export(**LONG)
    assert_equals_transformers(run, tiny("bert"))
    assert FELL_BACK in summary_of(run) and "relative error" in summary_of(run)


@on_x86
def test_a_missing_operator_gives_right_vectors_and_a_note(export, tiny, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", lambda *_: torch.ops.mkldnn._renamed_operator)
    run = export(**LONG)
    assert_equals_transformers(run, tiny("bert"))
    assert FELL_BACK in summary_of(run) and "_renamed_operator" in summary_of(run)


@pytest.mark.parametrize("kernel", ["_heads_in_onednn", "_heads_in_numpy"])
def test_a_wrong_kernel_that_the_calibration_batch_does_not_reach_is_found(export, tiny, monkeypatch, kernel):
    if kernel == "_heads_in_onednn" and INSTRUCTIONS != "AVX512":
        pytest.skip("long rows go to oneDNN only with AVX-512")
    spoil(monkeypatch, kernels, kernel, lambda scores: scores * 1.01 if scores.shape[2] > 100 else scores)
    run = export([" ".join(["the", "a", "of"] * count) for count in (40, 100)], device="cpu")
    assert_equals_transformers(run, tiny("bert"))
    assert FELL_BACK in summary_of(run)


@pytest.mark.parametrize(
    ("family", "method", "change"),
    [("xlnet", "_project", lambda y: y.roll(1, 0)), ("gpt2", "_addmm", lambda y: y + 0.01)],
)
def test_a_wrong_reading_of_the_model_gives_right_vectors_and_a_note(export, tiny, monkeypatch, family, method, change):
    spoil(monkeypatch, matmul.FastMatmul, method, change)
    monkeypatch.setitem(matmul.STAND_INS, torch.addmm, matmul.FastMatmul._addmm)
    run = export(ENGLISH[:3], family, device="cpu")
    assert_equals_transformers(run, tiny(family))
    assert FELL_BACK in summary_of(run)


def test_a_fault_that_only_the_whole_pass_shows_is_found(export, tiny, monkeypatch):
    monkeypatch.setitem(matmul.STAND_INS, torch.nn.functional.gelu, lambda *_, **__: None)  # it is applied twice
    run = export(**LONG)
    assert_equals_transformers(run, tiny("bert"))
    assert "the model's outputs had a relative error" in summary_of(run)


def test_a_wrong_kernel_in_bfloat16_falls_back_on_float32(export, monkeypatch):
    exact = export(ENGLISH).embeddings(3)
    spoil(monkeypatch, kernels.WeightMatmul, "__call__", lambda y: y * 1.2)
    run = export(ENGLISH, precision="bfloat16")
    assert np.linalg.norm(run.embeddings(3) - exact) < 0.01 * np.linalg.norm(exact)
    assert "in float32 and not bfloat16" in summary_of(run)


def test_a_wrong_scatter_add_gives_right_head_statistics_and_a_note(export, monkeypatch):
    corpus = [EXAMPLES / "pairs.tsv"] * 2
    expected = export(corpus)
    monkeypatch.setattr(torch.Tensor, "scatter_add_", lambda self, *_: self)
    run = export(corpus)
    assert_runs_agree(run, expected)
    assert "numpy gave the head statistics" in summary_of(run)


def test_the_export_is_refused_if_plain_torch_is_wrong_too(export, monkeypatch, tmp_path):
    spoil(monkeypatch, torch.nn.functional, "linear", lambda y: y * 1.001)
    with pytest.raises(tb_export.ExportError, match=r"does not compute correctly on cpu \(its linear layer"):
        export(ENGLISH, device="cpu")
    assert not list(tmp_path.glob("runs/*/store"))


def test_ablation_and_its_tagger_fall_back_too(tiny, tmp_path, monkeypatch):
    tagger = save_classifier("bert", tmp_path / "tagger", ("DET", "NOUN", "VERB"), hf.AutoModelForTokenClassification)

    def ablate():
        sizes = {"context": 16, "targets": 8, "windows": 4}
        return tb_export.ablate(tiny("gpt2"), ENGLISH, tmp_path, tagger=tagger, ablations="nouns", **sizes)

    expected = ablate()
    spoil(monkeypatch, kernels.WeightMatmul, "__call__", lambda y: y.flip(-1))
    result = ablate()
    assert result.examples("nouns")["context"] == expected.examples("nouns")["context"]
    np.testing.assert_allclose(result.information()["loss"], expected.information()["loss"], atol=1e-4)
    assert "failed their check" in result.record.notes[-1] and "failed" not in " ".join(expected.record.notes)


@torch.no_grad()
def test_one_weight_may_be_used_with_several_biases():
    torch.manual_seed(0)
    layer, other_bias, x = torch.nn.Linear(8, 8), torch.randn(8), torch.randn(2, 8)

    def forward():
        return [layer(x), torch.nn.functional.linear(x, layer.weight, other_bias), x @ layer.weight.T]

    fast, notes = choose_matmul(layer, forward, "float32", 64)
    with fast:
        found = forward()
    assert not notes
    torch.testing.assert_close(found, forward())


@pytest.mark.parametrize(("precision", "is_noted"), [("float32", False), ("bfloat16", True)])
def test_a_model_that_amplifies_rounding_keeps_the_fast_path(pretrained, tmp_path, precision, is_noted):
    model = pretrained("EleutherAI/pythia-70m")
    run = tb_export.export(model, ENGLISH[:2], tmp_path, precision=precision, device="cpu", checkpoint=False)
    assert "failed" not in summary_of(run)
    if not is_noted or (INSTRUCTIONS == "AVX512" and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        # Elsewhere the results of the multiplications may stay in float32, which does Pythia less harm.
        assert ("amplifies rounding" in summary_of(run)) == is_noted
