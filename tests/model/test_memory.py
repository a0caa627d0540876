"""Free memory under cgroups, and running out of it."""

import threading

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.model import memory
from tests.support.agreement import assert_runs_agree
from tests.support.models import ENGLISH, save_classifier

MB = 10**6
WINDOWS = {"context": 16, "targets": 8, "windows": 4, "ablations": "shuffle-words"}
VERSION_1 = {
    "self/cgroup": "5:cpu:/\n4:memory:/slurm/job/step\n0::/\n",
    "self/mountinfo": "40 36 0:36 / ROOT/memory rw,relatime shared:9 - cgroup cgroup rw,memory\n",
    "memory/slurm/job/step/memory.limit_in_bytes": 2**63 - 4096,
    "memory/slurm/job/step/memory.usage_in_bytes": 10 * MB,
    "memory/slurm/job/step/memory.stat": "total_inactive_file 0\n",
    "memory/slurm/job/memory.limit_in_bytes": 100 * MB,
    "memory/slurm/job/memory.usage_in_bytes": 90 * MB,
    "memory/slurm/job/memory.stat": f"active_file 1\ntotal_active_file {5 * MB}\ntotal_inactive_file {15 * MB}\n",
}
VERSION_2 = {
    "self/cgroup": "0::/job/step\n",
    "self/mountinfo": "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / ROOT/all rw - cgroup2 cgroup2 rw\n",
    "all/job/step/memory.max": "max\n",
    "all/job/memory.max": 100 * MB,
    "all/job/memory.current": 90 * MB,
    "all/job/memory.stat": f"anon {70 * MB}\nactive_file {5 * MB}\ninactive_file {15 * MB}\n",
}
# A container sees its own cgroup at the root of the mount.
CONTAINER = {
    "self/cgroup": "4:memory:/docker/abc\n",
    "self/mountinfo": "40 36 0:36 /docker/abc ROOT/memory ro - cgroup cgroup rw,memory\n",
    "memory/memory.limit_in_bytes": 100 * MB,
    "memory/memory.usage_in_bytes": 70 * MB,
    "memory/memory.stat": "total_inactive_file 0\n",
}


@pytest.fixture
def system(tmp_path, monkeypatch):
    def lay_out(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content).replace("ROOT", str(tmp_path)))
        monkeypatch.setattr(memory, "_PROCESS", tmp_path / "self")

    return lay_out


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2, CONTAINER], ids=["v1", "v2", "container"])
def test_free_memory_is_what_the_tightest_cgroup_leaves(system, export, files):
    system(files)
    assert memory.free_memory(torch.device("cpu")) == 30 * MB
    with pytest.raises(tb_export.CorpusError, match="more than is free on cpu"):
        export([" ".join(["the"] * 500)], device="cpu")


def test_without_cgroups_free_memory_is_the_machines(system):
    system({})
    assert memory.free_host_memory() > 100 * MB


def fail_in_torch():
    torch.empty(2**60, dtype=torch.uint8)


def fail_in_numpy():
    np.empty(2**60, np.uint8)


def failing_with(message):
    def fail():
        raise RuntimeError(message)

    return fail


FAILURES = {
    "cpu": fail_in_torch,
    "numpy": fail_in_numpy,
    "cublas": failing_with("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    "mps": failing_with("MPS backend out of memory (MPS allocated: 17.54 GB, max allowed: 18.13 GB)."),
}
each_failure = pytest.mark.parametrize("fail", FAILURES.values(), ids=FAILURES)


@pytest.fixture
def crowd(monkeypatch):
    """crowd(tokens, fail) makes every forward pass over more tokens fail, and gives the sizes of those that did."""

    def limit(tokens, fail=fail_in_torch):
        forward, failed = torch.nn.LayerNorm.forward, []

        def crowded(self, x):
            if (size := x[..., 0].numel()) > tokens:
                failed.append(size)
                fail()
            return forward(self, x)

        monkeypatch.setattr(torch.nn.LayerNorm, "forward", crowded)
        return failed

    return limit


@each_failure
def test_a_batch_that_runs_out_of_memory_runs_in_halves(export, crowd, fail):
    expected = export(batch_tokens=400)
    failed = crowd(80, fail)
    assert_runs_agree(export(batch_tokens=400), expected)
    assert 0 < len(failed) <= 6


@each_failure
def test_running_out_while_warming_up_is_explained(export, crowd, fail):
    crowd(0, fail)
    with pytest.raises(tb_export.ExportError, match=r"Memory ran out while loading tiny-bert on .*bfloat16"):
        export()


@each_failure
def test_running_out_while_reading_the_weights_is_not_blamed_on_the_files(export, tiny, monkeypatch, fail):
    tiny("bert")
    monkeypatch.setattr(hf.BertModel, "from_pretrained", lambda *_, **__: fail())
    with pytest.raises(tb_export.ExportError, match="Memory ran out while loading tiny-bert"):
        export()


def test_another_error_is_not_taken_for_a_lack_of_memory(export, crowd):
    failed = crowd(80, failing_with("an illegal memory access was encountered"))
    with pytest.raises(Exception, match="illegal memory access"):
        export(batch_tokens=10_000)
    assert len(failed) == len(set(failed))


def test_rows_that_are_predicted_but_not_stored_run_in_halves(tmp_path, crowd):
    folder = save_classifier("bert", tmp_path / "classifier")
    rows = [{"text": f"{ENGLISH[number % 16]} {number}", "label": "yes"} for number in range(40)]

    def confidence(name):
        run = tb_export.export(folder, rows, tmp_path / "runs", name=name, step=0, vector_budget=1e-4)
        assert len(run.rows) < 5
        return run.predictions()["confidence"]

    expected = confidence("whole")
    failed = crowd(100)
    np.testing.assert_allclose(confidence("halved"), expected, atol=1e-5)
    assert failed and len(expected) == 40
    rows[17]["text"] = " ".join(["the"] * 120)
    with pytest.raises(tb_export.CorpusError, match=r"122 tokens, which is predicted but not stored.*`max_length`"):
        confidence("refused")


@each_failure
@pytest.mark.parametrize("tokens", [0, 20], ids=["warming up", "measuring"])
def test_an_ablation_that_runs_out_of_memory_says_so(tiny, tmp_path, crowd, fail, tokens):
    crowd(tokens, fail)
    with pytest.raises(tb_export.ExportError, match=r"Memory ran out while running tiny-gpt2.*`context`"):
        tb_export.ablate(tiny("gpt2"), ENGLISH, tmp_path, **WINDOWS)


def test_an_ablation_goes_on_with_one_worker_when_two_do_not_fit(tiny, tmp_path, crowd):
    expected = tb_export.ablate(tiny("gpt2"), ENGLISH, tmp_path, device="cpu", **WINDOWS).information()

    def fail_in_the_second_worker():
        if threading.current_thread().name == "tb-export_1":
            fail_in_torch()

    crowd(20, fail_in_the_second_worker)
    torch.set_num_threads(2)
    try:
        found = tb_export.ablate(tiny("gpt2"), ENGLISH, tmp_path, device="cpu", **WINDOWS).information()
    finally:
        torch.set_num_threads(1)
    np.testing.assert_allclose(found["loss"], expected["loss"], atol=1e-5)
