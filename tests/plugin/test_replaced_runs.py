"""A run is deleted, and another is exported under its name."""

import json
import shutil
import threading
import urllib.error

import numpy as np
import pytest

import tb_export
from tb_export.analysis.contextuality import curves as contextuality
from tests.support.models import ENGLISH
from tests.support.tensorboard import fetch, tensorboard


@pytest.fixture
def replace(export):
    def run_again(run, family="roberta", corpus=ENGLISH):
        shutil.rmtree(run.path)
        return export(corpus, family, name=run.path.name)

    return run_again


def test_an_old_run_object_says_that_it_was_replaced(export, replace):
    old = export(ENGLISH)
    new = replace(old)
    for ask in (old.cka, lambda: old.embeddings(1), lambda: old.contextuality(standardised=True), old.heads):
        with pytest.raises(tb_export.RunError, match="replaced after it was opened"):
            ask()
    assert new.contextuality(standardised=True) == export(ENGLISH, "roberta").contextuality(standardised=True)


def test_a_result_that_was_still_being_computed_never_reaches_the_new_run(export, replace, monkeypatch):
    old = export(ENGLISH)
    computed, replaced, measure = threading.Event(), threading.Event(), contextuality._measure

    def slowly(*arguments):
        result = measure(*arguments)
        monkeypatch.undo()
        computed.set()
        replaced.wait(60)
        return result

    monkeypatch.setattr(contextuality, "_measure", slowly)
    thread = threading.Thread(target=old.contextuality, kwargs={"min_contexts": 3})
    thread.start()
    assert computed.wait(60)
    new = replace(old)
    before = set(new.store.layout.cache.iterdir())
    replaced.set()
    thread.join()
    assert set(new.store.layout.cache.iterdir()) == before
    assert new.contextuality(min_contexts=3) == export(ENGLISH, "roberta").contextuality(min_contexts=3)


def test_a_cache_copied_from_another_run_is_not_served(export):
    first, second = export(ENGLISH), export(ENGLISH, "roberta")
    first.cka()
    shutil.copytree(first.store.layout.cache, second.store.layout.cache, dirs_exist_ok=True)
    assert second.cka() == export(ENGLISH, "roberta").cka() != first.cka()


def test_an_open_projector_serves_the_new_runs_vectors(export, replace):
    run = export(ENGLISH)
    # A scan between the deletion and the export would take the run off the list until the next one.
    with tensorboard(run.path.parent, "--reload_interval", "600") as url:

        def served():
            address = f"{url}data/plugin/projector/%s?run={run.path.name}&name=layer_03"
            listed = json.loads(fetch(address % "info"))["embeddings"]
            shape = next(tensor["tensorShape"] for tensor in listed if tensor["tensorName"] == "layer_03")
            return np.frombuffer(fetch(address % "tensor"), np.float32).reshape(shape)

        np.testing.assert_allclose(served(), run.embeddings(3), rtol=1e-4)
        for family, corpus in (("distilbert", ENGLISH), ("roberta", ENGLISH[:5])):  # the same shape, and another
            run = replace(run, family, corpus)
            np.testing.assert_allclose(served(), run.embeddings(3), rtol=1e-4)
        shutil.rmtree(run.path)
        with pytest.raises(urllib.error.HTTPError):
            served()
