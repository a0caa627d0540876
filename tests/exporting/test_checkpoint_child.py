"""An export and its TensorFlow process, when either of them dies."""

import importlib.util
import os
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import tb_export
from tb_export.exporting.pipeline import export_each
from tb_export.options.export import ExportOptions
from tb_export.store.manifest import read_manifest
from tb_export.store.staging import Staging
from tests.support.projector import read_tensors

pytest.importorskip("resource", reason="needs POSIX signals and limits")
from tests.exporting.children import exporting

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs TensorFlow")


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def child_of(pid):
    (child,) = (p for p in psutil.Process(pid).children() if "tensorflow_child" in "".join(p.cmdline()[-1:]))
    return child


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE  # a container may have nothing that collects orphans
    except psutil.NoSuchProcess:
        return True


def test_a_kill_leaves_no_run_and_no_child_and_the_same_command_then_works(job, tmp_path):
    job = job | {"logdir": tmp_path / "runs", "name": "killed", "checkpoint": True}
    layout = Staging(job["logdir"], "killed").layout
    with exporting(job, ("Writing the projector's files", 0)) as (export, pipe):
        assert pipe.recv() == "paused"
        child = child_of(export.pid)
        try:
            # Once the export has written its own files, the child alone finds a layer that never arrives.
            child.suspend()
            pipe.send("go on")
            wait_until(lambda: len(list(layout.projector.glob("*.json"))) == len(read_manifest(layout).tensors))
            vectors = layout.vectors(3).rename(tmp_path / "vectors")
            os.mkfifo(layout.vectors(3))
            child.resume()
            wait_until(lambda: any(layout.projector.glob("layer_01.data-*")))
            export.kill()
            wait_until(lambda: has_ended(child))
        finally:
            if not has_ended(child):
                child.kill()
    vectors.replace(layout.vectors(3))
    assert [path.name for path in job["logdir"].iterdir()] == [".killed.partial"]
    assert not list(job["logdir"].rglob("*tfevents*"))

    run = tb_export.export(**job)
    assert list(job["logdir"].iterdir()) == [run.path] and (run.path / "checkpoint").exists()
    assert not list(run.path.glob("projector/layer_01.data-*"))
    expected = tb_export.export(**job | {"logdir": tmp_path / "calm", "checkpoint": False})
    for name, (tensor, _) in read_tensors(expected).items():
        np.testing.assert_allclose(read_tensors(run)[name][0], tensor, atol=1e-4)


def test_the_child_leaves_each_run_and_its_death_costs_only_the_index(job, tmp_path):
    options = ExportOptions(logdir=tmp_path, layers="1,3")
    runs = export_each([job["model"]] * 3, job["corpus"], None, options, lambda *_: None)
    first = next(runs)
    assert (first.path / "checkpoint").exists()

    # Windows renames no folder that a process is in, and hangs in imports while a thread reads the standard input.
    child = child_of(os.getpid())
    assert child.cwd() == str(Path.cwd())
    if sys.platform == "linux":
        assert Path(f"/proc/{child.pid}/fd/0").readlink() == Path(os.devnull)

    child.kill()
    later = list(runs)
    assert len(later) == 2
    for run in later:
        assert "its process died), so the tensors have no checkpoint index" in run.summary()
        assert not (run.path / "checkpoint").exists() and not list(run.path.glob("projector/*ckpt*"))
        for name, (tensor, _) in read_tensors(first).items():
            np.testing.assert_array_equal(read_tensors(run)[name][0], tensor)
