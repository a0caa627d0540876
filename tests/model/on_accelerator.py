"""The device path on the stand-in accelerator. test_devices.py runs this file in a process of its own."""

import gc

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.exporting import batch_runner
from tb_export.model.capture import Capture
from tb_export.model.devices import choose_device
from tb_export.store.layout import GRADIENTS, LOGITS
from tests.support.accelerator import aten, backend
from tests.support.agreement import assert_runs_agree
from tests.support.models import ENGLISH, EXAMPLES, save_classifier, save_model

pytestmark = pytest.mark.filterwarnings("ignore:This model cannot read")

GPU = "standin:1"
PAIRS = EXAMPLES / "pairs.tsv"
TEXT = [{"text": " ".join(ENGLISH)}]
WINDOWS = {"context": 16, "targets": 8, "windows": 4, "ablations": "shuffle-words"}


@pytest.fixture(autouse=True)
def fresh_devices():
    gc.collect()
    backend.reset()


@pytest.fixture
def batches(monkeypatch):
    """The padded tokens of each batch that is tried."""
    run, sizes = Capture.run, []

    def counted(self, batch, *rest):
        sizes.append(batch.mask.size)
        return run(self, batch, *rest)

    monkeypatch.setattr(Capture, "run", counted)
    return sizes


def rows_of(words, count):
    chosen = np.random.default_rng(0).choice(["the", "of", "a"], (count, words))
    return [" ".join(row) for row in chosen]


@pytest.mark.parametrize(
    ("family", "options"), [("bert", {}), ("xlnet", {}), ("gpt2", {"unit": "word"}), ("modernbert", {}), ("t5", {})]
)
def test_the_second_device_gives_what_the_cpu_does_and_the_first_is_never_opened(export, family, options):
    run = export(PAIRS, family, device=GPU, batch_tokens=100, **options)
    assert backend.opened == {1} and backend.current_device() == 0
    assert run.manifest.device == "Stand-in" and "failed" not in run.summary()
    assert_runs_agree(run, export(PAIRS, family, device="cpu", **options))


@pytest.mark.parametrize(("family", "mask"), [("gpt2", ()), ("bert", 2), ("xlnet", 2)])
def test_a_live_model_and_its_language_head_give_what_the_cpu_does(tiny_lm, family, mask):
    found, expected = (tb_export.load_model(tiny_lm(family), device=device) for device in (GPU, "cpu"))
    for call in (
        lambda model: model.predict(ENGLISH[0], mask=mask),
        lambda model: model.follow(9, ENGLISH[0], mask=mask),
    ):
        np.testing.assert_allclose(call(found)["probability"], call(expected)["probability"], atol=1e-5)
    if family == "gpt2":
        surprisals = (model.run(ENGLISH[0]).tokens["surprisal"] for model in (found, expected))
        np.testing.assert_allclose(*surprisals, atol=1e-3)
    assert backend.opened == {1}


@pytest.mark.parametrize(("family", "mask"), [("gpt2", ()), ("xlnet", 2)])
def test_words_and_heads_get_the_scores_that_the_cpu_gives(tiny_lm, family, mask):
    models = [tb_export.load_model(tiny_lm(family), device=device) for device in ("standin:0", "cpu")]
    np.testing.assert_allclose(*(model.explain("the z of", mask=mask)["score"] for model in models), atol=1e-3)
    effects = (model.patch_heads("the z of", "the x of", mask=mask)["effect"] for model in models)
    np.testing.assert_allclose(*effects, atol=1e-4)


def test_each_rank_takes_its_own_device():
    assert [str(choose_device("standin", rank)) for rank in (1, 3)] == [GPU, GPU] and backend.opened == {1}
    with pytest.raises(tb_export.ExportError, match=r"no `device` standin:2: the last one .* is standin:1"):
        choose_device("standin:2")


def test_a_device_without_streams_frees_its_cache_for_each_new_shape(export, batches):
    del backend.Stream
    run = export(PAIRS, device=GPU, batch_tokens=100)
    assert backend.emptied >= len(set(batches)) > 2
    assert_runs_agree(run, export(PAIRS, device="cpu"))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_half_precision_gives_linear_what_mps_needs(export, family, precision):
    types = set()
    backend.faults[aten.linear.default] = lambda result: types.add(result.dtype)
    run = export(ENGLISH[:4], family, device=GPU, precision=precision)
    assert "failed" not in run.summary() and getattr(torch, precision) in types
    exact = export(ENGLISH[:4], family, device="cpu").embeddings(3)
    assert np.linalg.norm(run.embeddings(3) - exact) < 0.03 * np.linalg.norm(exact)


@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_bfloat16_holds_about_the_size_of_a_bfloat16_checkpoint(tmp_path, family):
    folder = save_model(family, tmp_path / "wide")
    hf.AutoModel.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    held = {}

    def watch(stage, *_):
        held[stage] = backend.allocated

    tb_export.export(
        folder, ["a"], tmp_path / "runs", device=GPU, precision="bfloat16", progress=watch, checkpoint=False
    )
    assert 0.9 < held["Running the model"] / (folder / "model.safetensors").stat().st_size < 1.1


@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_a_batch_may_take_most_of_the_free_memory_and_fits_in_it(export, batches, family):
    rows = rows_of(60, 160)
    export(rows, family, device=GPU, batch_tokens=2048)
    whole, needed = sorted(batches), backend.peak
    batches.clear()
    backend.capacity = int(2.5 * needed)
    export(rows, family, device=GPU, batch_tokens=2048)
    assert sorted(batches) == whole and len(whole) >= 4
    batches.clear()
    backend.capacity = needed // 2
    export(rows, family, device=GPU, batch_tokens=2048)
    assert max(batches) < 0.6 * max(whole)  # halved beforehand, without running out


def test_results_on_their_way_to_the_disk_stay_within_the_hosts_memory(export, batches, monkeypatch):
    monkeypatch.setattr(batch_runner, "free_host_memory", lambda: 8_000_000)
    run = export(rows_of(30, 200), device=GPU, batch_tokens=1500, attention_budget=0)
    assert 0 < 4 * max(batches) * len(run.layers) * 64 * 4 <= 4_000_000


def test_memory_that_another_program_takes_gives_halved_batches(export, batches):
    rows = rows_of(60, 64)
    backend.capacity, backend.reported = 8_000_000, 2**33
    run = export(rows, device=GPU)
    assert min(batches) <= max(batches) / 4
    assert_runs_agree(run, export(rows, device="cpu"))


@pytest.mark.parametrize(
    ("capacity", "message"),
    [(0, "memory of standin:1 is full"), (100_000, "while loading tiny-bert"), (900_000, "while loading tiny-bert")],
    ids=["choosing", "loading", "warming up"],
)
def test_a_full_device_is_named(export, capacity, message):
    backend.capacity, backend.reported = capacity, 2**33
    with pytest.raises(tb_export.ExportError, match=f"{message}.*`device=.cpu.`"):
        export(device=GPU)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (
            "CUDA error: no kernel image is available for execution on the device",
            r"no kernels for standin:1 \(Stand-in",
        ),
        (
            "CUDA error: uncorrectable ECC error encountered\nCompile with",
            "uncorrectable ECC error encountered. Choose",
        ),
    ],
)
def test_a_device_that_allocates_but_cannot_compute_is_refused_with_the_cause(error, message):
    def fail(_):
        raise RuntimeError(error)

    backend.faults[aten.mm.default] = fail
    with pytest.raises(tb_export.ExportError, match=message):
        choose_device(GPU)


def test_a_device_that_multiplies_wrongly_is_refused(export):
    backend.faults[aten.matmul.default] = lambda result: result.mul_(1.001)
    with pytest.raises(tb_export.ExportError, match=r"does not compute correctly on standin:1.*`device=.cpu.`"):
        export(device=GPU)


def test_a_device_that_sums_wrongly_leaves_the_head_statistics_to_numpy(export):
    backend.faults[aten.scatter_add_.default] = lambda result: result.zero_()
    run = export(PAIRS, device=GPU)
    assert "numpy gave the head statistics" in run.summary()
    assert_runs_agree(run, export(PAIRS, device="cpu"))


def test_a_classifier_predicts_and_gives_gradients(tmp_path):
    folder = save_classifier("bert", tmp_path / "classifier")
    on_device, on_cpu = (
        tb_export.export(folder, ENGLISH, tmp_path / "runs", device=device, gradients=True, checkpoint=False)
        for device in ("standin:0", "cpu")  # torch's backward threads know only a Python backend's first device
    )
    for name in (LOGITS, GRADIENTS):
        found, expected = (np.load(run.store.layout.extra(name)) for run in (on_device, on_cpu))
        np.testing.assert_allclose(found, expected, atol=1e-4)


@torch.autograd.set_multithreading_enabled(False)
def test_ablation_measures_and_trains_on_the_chosen_device_alone(tiny, tmp_path):
    options = WINDOWS | {"train": TEXT, "train_windows": 4, "learning_rate": 1e-3}
    folder = save_model("gpt2", tmp_path / "gpt2", attn_pdrop=0, embd_pdrop=0, resid_pdrop=0)
    found, expected = (
        tb_export.ablate(folder, TEXT, tmp_path / "runs", device=device, **options).information()["loss"].to_numpy()
        for device in (GPU, "cpu")
    )
    assert backend.opened == {1}
    np.testing.assert_allclose(found, expected, atol=1e-3)
