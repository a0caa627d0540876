"""Choosing a device, torch's global settings, weights in 16 bits, and training on one device."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.ablation.tuning import fine_tune
from tb_export.model.architecture import Architecture
from tb_export.model.devices import choose_device, start_workers
from tb_export.model.forward import Forward, Inputs
from tb_export.model.loading.source import find_model
from tb_export.options.ablate import AblateOptions
from tests.support.agreement import assert_runs_agree
from tests.support.models import ENGLISH, ROOT, configuration, random_model, save_classifier

backends = torch.backends
SETTINGS = (backends, backends.cudnn, backends.cuda.matmul, backends.mkldnn.matmul)


def test_the_device_path_on_a_stand_in_accelerator():
    cases = Path(__file__).with_name("on_accelerator.py")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", str(cases)]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert child.returncode == 0, child.stdout + child.stderr


@pytest.mark.skipif(backends.cuda.is_built(), reason="this build of torch has CUDA")
def test_a_build_without_cuda_is_named_as_the_cause():
    with pytest.raises(tb_export.ExportError, match="was built without CUDA"):
        choose_device("cuda")


def test_an_ablation_refuses_tf32_on_a_cpu(tiny, tmp_path):
    with pytest.raises(tb_export.ExportError, match=r"tf32.* needs an NVIDIA GPU"):
        tb_export.ablate(tiny("gpt2"), ENGLISH, tmp_path, device="cpu", precision="tf32")


@pytest.fixture
def float32_settings():
    yield
    for setting in SETTINGS:
        setting.fp32_precision = "none"


@pytest.mark.parametrize("tf32", [False, True])
@pytest.mark.parametrize("parent", ["none", "ieee", "tf32"])
@pytest.mark.parametrize("own", ["none", "ieee", "tf32"])
def test_the_tf32_setting_comes_back_inherited_or_explicit_as_it_was(float32_settings, parent, own, tf32):
    backends.fp32_precision = parent
    backends.cuda.matmul.fp32_precision = own
    with start_workers(torch.device("cpu"), 1, tf32):
        assert backends.cuda.matmul.fp32_precision == backends.cudnn.conv.fp32_precision == ("tf32" if tf32 else "ieee")
    assert backends.fp32_precision == parent
    for later in ("ieee", "tf32"):
        backends.fp32_precision = later
        assert backends.cuda.matmul.fp32_precision == (later if own == "none" else own)


def test_a_trainings_lower_precision_does_not_reach_the_export(export, float32_settings):
    expected = export(ENGLISH)
    backends.mkldnn.matmul.fp32_precision = "bf16"
    with torch.autocast("cpu"):
        run = export(ENGLISH)
    assert_runs_agree(run, expected)
    assert "failed" not in run.summary() and backends.mkldnn.matmul.fp32_precision == "bf16"


@pytest.mark.parametrize("saved", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_in_bfloat16_only_the_multiplications_are_rounded(tmp_path, family, saved):
    folder = save_classifier(family, tmp_path / "model")
    model = hf.AutoModelForSequenceClassification.from_pretrained(folder).to(saved)
    model.save_pretrained(folder)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    exact, read, loaded = (
        tb_export.export(given, ENGLISH, tmp_path, None, tokenizer, precision=name, gradients=True, checkpoint=False)
        for given, name in ((folder, "float32"), (folder, "bfloat16"), (model, "bfloat16"))
    )
    for layer in ("lookup", 0):  # a sum and a norm, with no multiplication
        np.testing.assert_array_equal(read.embeddings(layer), exact.embeddings(layer))
    error = np.linalg.norm(read.embeddings(3) - exact.embeddings(3)) / np.linalg.norm(exact.embeddings(3))
    assert 1e-4 < error < 0.02 and "failed" not in read.summary()
    np.testing.assert_array_equal(loaded.embeddings(3), read.embeddings(3))
    assert all(weight.dtype == saved for weight in model.parameters())


def training_inputs():
    ids = np.random.default_rng(0).integers(1, 700, (7, 12))
    return ids, np.arange(12) >= np.arange(7)[:, None] % 3, slice(6, 12)


def small_gpt2():
    return random_model(configuration("gpt2", attn_pdrop=0, embd_pdrop=0, resid_pdrop=0), hf.AutoModelForCausalLM)


def tuned_gpt2(folder, ids, masks, targets, options):
    forward = Forward(small_gpt2(), Architecture(find_model(folder, None, False)))
    return fine_tune(forward, Inputs(ids, np.zeros_like(ids), masks), targets, options, lambda *_: None).model


@torch.no_grad()
def assert_same_predictions(model, expected, ids):
    torch.testing.assert_close(*(one.eval()(torch.tensor(ids)).logits for one in (model, expected)), atol=2e-3, rtol=0)


def test_fine_tuning_gives_the_model_that_transformers_trainer_does(tiny, tmp_path):
    ids, masks, targets = training_inputs()
    options = AblateOptions(epochs=2.5, learning_rate=1e-3, train_batch=3, seed=5)
    found = tuned_gpt2(tiny("gpt2"), ids, masks, targets, options)

    labels = np.where(np.arange(12) > targets.start, ids, -100)
    examples = [{"input_ids": ids[row], "attention_mask": masks[row] * 1, "labels": labels[row]} for row in range(7)]
    settings = {"num_train_epochs": 2.5, "learning_rate": 1e-3, "per_device_train_batch_size": 3, "seed": 5}
    arguments = hf.TrainingArguments(tmp_path, use_cpu=True, save_strategy="no", report_to="none", **settings)
    expected = small_gpt2()
    expected.loss_type = "ForCausalLM"
    hf.Trainer(expected, arguments, train_dataset=examples).train()
    assert_same_predictions(found, expected, ids)


def test_a_training_step_that_does_not_fit_adds_up_its_halves(tiny, monkeypatch):
    ids, masks, targets = training_inputs()
    options = AblateOptions(epochs=2, learning_rate=1e-3, train_batch=7)
    expected = tuned_gpt2(tiny("gpt2"), ids, masks, targets, options)
    forward = torch.nn.LayerNorm.forward

    def crowded(self, x):
        if len(x) > 2:
            raise MemoryError
        return forward(self, x)

    with monkeypatch.context() as patch:
        patch.setattr(torch.nn.LayerNorm, "forward", crowded)
        found = tuned_gpt2(tiny("gpt2"), ids, masks, targets, options)
    assert_same_predictions(found, expected, ids)
