"""Background jobs that fail, that nobody waits for, or whose run is replaced."""

import shutil
import threading
from types import SimpleNamespace

import pytest

from tb_export import RunError
from tb_plugin import jobs
from tb_plugin.catalogue import Catalogue
from tb_plugin.query import Query
from tests.support.models import ENGLISH


class Folder(Catalogue):
    """The runs in a folder, listed without TensorBoard."""

    def folders(self):
        return {path.name: path for path in self._context.iterdir()}


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """It stands still, so a job is abandoned only when a test says so."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(jobs, "_jobs", {})
    return clock


@pytest.fixture
def run(export):
    return export(ENGLISH[:3], name="run")


@pytest.fixture
def ask(run):
    """`wait` asks as a download does, which returns only once the job has ended."""

    def ask(work, wait=False, **parameters):
        query = Query({"run": "run", "format": "csv" if wait else "", **parameters}, Folder(run.path.parent))
        return jobs.in_background("tests", query, lambda progress: work(query, progress))

    return ask


class Held:
    """Work that stays under way until it is released."""

    def __init__(self):
        self.started = threading.Event()
        self.released = threading.Event()

    def __call__(self, query, progress):
        store = query.store
        progress("Holding", 1, 2)
        self.started.set()
        assert self.released.wait(60)
        return store.manifest.id


@pytest.mark.parametrize("error", [RunError("No such layer."), ZeroDivisionError("a bug")])
def test_a_failure_reaches_whoever_asks_and_is_later_tried_afresh(ask, clock, error):
    def fail(query, progress):
        raise error

    for work in (fail, lambda *_: "not run"):
        with pytest.raises(type(error)) as raised:
            ask(work, wait=True)
        assert raised.value is error
    assert ask(lambda *_: "the queue moves on", wait=True, layer="1") == "the queue moves on"
    clock.now += 60
    assert ask(lambda *_: "mended", wait=True) == "mended"


def test_a_waiting_job_that_nobody_asks_about_never_starts(ask, run, clock):
    held = Held()
    started = []
    threads = set(threading.enumerate())
    ask(held)
    assert held.started.wait(60)
    assert ask(held, attempt="2") == {"pending": ("Holding", 1, 2)}
    assert "pending" in ask(lambda *_: started.append("abandoned"), layer="1")
    clock.now += 60
    assert "pending" in ask(lambda *_: started.append("wanted"), layer="2")
    held.released.set()
    for thread in set(threading.enumerate()) - threads:
        thread.join(60)
    assert started == ["wanted"]
    assert ask(lambda *_: "asked again", wait=True, layer="1") == "asked again"


def test_a_replaced_runs_job_does_not_answer_for_the_new_run(ask, run, export):
    old = Held()
    ask(old)
    assert old.started.wait(60)
    shutil.rmtree(run.path)
    replacement = export(ENGLISH[:3], "roberta", name="run")
    new = Held()
    assert ask(new) == {"pending": ("Computing", 0, 0)}  # and not the old job's progress
    old.released.set()
    new.released.set()
    assert ask(new, wait=True) == replacement.manifest.id != run.manifest.id
