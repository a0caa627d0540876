"""Real processes die, fill the disk and race in one logdir, which one real TensorBoard watches throughout."""

import json
import shutil
import signal
import threading
import time

import numpy as np
import pytest

import tb_export
from tb_export.base.progress import MODEL_STAGE
from tb_export.errors import RunError
from tb_export.store.layout import Layout
from tests.support.tensorboard import fetch, tensorboard

pytest.importorskip("resource", reason="needs POSIX signals and limits")
from tests.exporting.children import INTERRUPTED, REFUSED, exit_status, exporting

STATUS = {signal.SIGKILL: -signal.SIGKILL, signal.SIGINT: INTERRUPTED}
SIGNALS = pytest.mark.parametrize("action", STATUS, ids=["kill", "ctrl-c"])


class Watched:
    """A logdir with one finished run, and a thread that checks each run as soon as TensorBoard lists it."""

    def __init__(self, logdir, job):
        self.logdir, self.stages = logdir, {}
        self.job = job | {"logdir": logdir}
        self.first = tb_export.export(
            **self.job, name="first", progress=lambda stage, *_: self.stages.setdefault(stage)
        )
        self.listed, self.partial, self.stop = set(), [], threading.Event()

    def watch(self, url):
        while not self.stop.wait(0.05):
            for name in set(json.loads(fetch(url + "data/runs"))) - self.listed:
                try:
                    assert not name.startswith(".")
                    self.assert_whole(name)
                except Exception as error:
                    self.partial.append((name, error))
                self.listed.add(name)

    def assert_whole(self, name):
        run = tb_export.open_run(self.logdir / name)
        np.testing.assert_allclose(run.embeddings(3), self.first.embeddings(3), atol=1e-4)
        assert all((run.path / "projector" / file.name).exists() for file in self.first.path.glob("projector/*"))
        assert Layout(run.path).events.exists()

    def assert_listed(self, name):
        deadline = time.monotonic() + 60
        while name not in self.listed:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def leftovers(self):
        return [path.name for path in self.logdir.glob(".*")]


@pytest.fixture(scope="module")
def watched(job, tmp_path_factory):
    watched = Watched(tmp_path_factory.mktemp("runs"), job)
    with tensorboard(watched.logdir, "--reload_interval", "0.1") as watched.url:
        thread = threading.Thread(target=watched.watch, args=[watched.url])
        thread.start()
        yield watched
        alive = thread.is_alive()
        watched.stop.set()
        thread.join()
    assert alive and not watched.partial


@pytest.fixture(autouse=True)
def nothing_else_is_harmed(watched, contents):
    before = contents(watched.first.path)
    yield
    assert contents(watched.first.path) == before
    assert not watched.partial


@SIGNALS
def test_dying_at_any_stage_shows_no_run_and_the_same_command_then_works(watched, action):
    job = watched.job | {"name": f"stages-{action.name}"}
    moments = [(stage, 0) for stage in watched.stages]
    moments += [(MODEL_STAGE, 0.6), ("open", "manifest.json"), ("open", ".pbtxt"), ("os.rename", "/run")]
    for moment in moments:
        assert exit_status(job, moment, action) == STATUS[action], moment
        assert not (watched.logdir / job["name"]).exists()
        assert not list(watched.logdir.glob(".*/**/*tfevents*"))
    assert "Resumed" in tb_export.export(**job).summary()
    watched.assert_listed(job["name"])
    assert not watched.leftovers()


@SIGNALS
def test_a_run_that_was_whole_but_not_yet_shown_is_shown(watched, action):
    job = watched.job | {"name": f"late-{action.name}"}
    assert exit_status(job, ("os.rename", "pending-events"), action) == STATUS[action]
    with pytest.raises(RunError, match="never overwritten"):
        tb_export.export(**job)
    watched.assert_listed(job["name"])
    assert not watched.leftovers()


def test_another_export_removes_small_leftovers(watched):
    assert exit_status(watched.job | {"name": "dead"}, (MODEL_STAGE, 0.6), signal.SIGKILL) == -signal.SIGKILL
    assert watched.leftovers()
    tb_export.export(**watched.job, name="sweeper")
    assert not watched.leftovers() and not (watched.logdir / "dead").exists()


def test_a_disk_that_is_full_from_the_start_is_explained_and_leaves_nothing(watched):
    with exporting(watched.job | {"name": "full"}, ("open", ".npy"), "fill the disk") as (process, pipe):
        message = pipe.recv()
    assert process.exitcode == REFUSED and "File too large" in message and "free space" in message
    assert "resume" not in message
    assert not watched.leftovers() and not (watched.logdir / "full").exists()


@pytest.mark.parametrize("moment", [(MODEL_STAGE, 0.6), ("open", "tokens.parquet"), ("open", ".f32")], ids=str)
def test_a_disk_that_fills_late_keeps_the_finished_shards(watched, moment):
    job = watched.job | {"name": f"full-{moment[1]}"}
    with exporting(job, moment, "fill the disk") as (process, pipe):
        message = pipe.recv()
    assert process.exitcode == REFUSED and "File too large" in message and "free space" in message
    assert f"kept in {watched.logdir}/.{job['name']}.partial" in message
    assert not list(watched.logdir.glob(".*/run/projector"))
    assert "Resumed" in tb_export.export(**job).summary()
    watched.assert_listed(job["name"])
    assert not watched.leftovers()


def test_two_exports_at_once_get_a_run_each(watched):
    with exporting(watched.job, (MODEL_STAGE, 0.6)) as (_, slow):
        assert slow.recv() == "paused"
        quick = tb_export.export(**watched.job).path.name
        watched.assert_listed(quick)
        assert "tiny-bert-corpus" not in watched.listed
        with pytest.raises(RunError, match="is being written"):
            tb_export.export(**watched.job, name="tiny-bert-corpus")
        slow.send("go on")
        assert (slow.recv(), quick) == ("tiny-bert-corpus", "tiny-bert-corpus-2")
    watched.assert_listed("tiny-bert-corpus")
    assert not watched.leftovers()


def test_two_exports_that_claim_one_name_together_make_one_run(watched):
    job, moment = watched.job | {"name": "race"}, ("os.mkdir", watched.logdir.name)
    with exporting(job, moment) as (first, one), exporting(job, moment) as (second, other):
        assert one.recv() == other.recv() == "paused"
        one.send("go on")
        other.send("go on")
        first.join(), second.join()
    assert {first.exitcode, second.exitcode} == {0, REFUSED}
    watched.assert_listed("race")


def test_a_run_moved_into_the_logdir_opens_in_the_projector(watched, job, tmp_path):
    made = tb_export.export(**job, logdir=tmp_path, name="moved")
    expected = (made.path / "projector/layer_03.f32").read_bytes()
    shutil.move(made.path, watched.logdir)
    watched.assert_listed("moved")
    assert fetch(watched.url + "data/plugin/projector/tensor?run=moved&name=layer_03") == expected
