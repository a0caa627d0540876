import os
import shutil
import time

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.base.progress import MODEL_STAGE
from tb_export.errors import ModelError, RunError

# Each run's manifest has its own id, and its notes say that the export was resumed.
MANIFEST = ["manifest.json"]


def stop_late(stage, done, total):
    if stage == MODEL_STAGE and done > 0.85 * total:
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def interrupted(job, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("interrupted")
    with pytest.raises(KeyboardInterrupt):
        tb_export.export(**job, logdir=logdir, name="a", progress=stop_late)
    return logdir


@pytest.fixture
def leftover(interrupted, tmp_path):
    """An export that was interrupted with two of its three shards finished."""
    shutil.copytree(interrupted, tmp_path / "runs")
    assert len(list(tmp_path.glob("runs/.a.partial/shards/*.npz"))) == 2
    return tmp_path / "runs/.a.partial"


@pytest.fixture
def finish(job, leftover, contents, tmp_path):
    """Export again, check that the run equals a plain one, and give the share of tokens that the model ran on."""

    def run(**changes):
        totals = {}

        def note(stage, _, total):
            totals[stage] = total

        resumed = tb_export.export(**job | changes, logdir=leftover.parent, name="a", progress=note)
        plain = tb_export.export(**job | changes, logdir=tmp_path / "plain")
        assert contents(resumed.path, MANIFEST) == contents(plain.path, MANIFEST)
        assert not leftover.exists()
        pieces = len(plain.tokens)
        assert ("Resumed" in resumed.summary()) == (totals[MODEL_STAGE] < pieces)
        return totals[MODEL_STAGE] / pieces

    return run


def test_a_resumed_export_runs_only_the_last_shard_and_equals_a_plain_one(finish):
    assert 0 < finish() < 1 / 3


@pytest.mark.parametrize("file", ["run/store/vectors-3.npy", "run/store/attention.npy"])
def test_a_shard_whose_data_never_reached_the_disk_runs_again(finish, leftover, file):
    data = bytearray((leftover / file).read_bytes())
    start = next(start for start in range(4096, len(data), 4096) if data[start : start + 4096].count(0) < 1000)
    data[start : start + 4096] = bytes(4096)
    (leftover / file).write_bytes(data)
    assert finish() > 1 / 3


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[: len(data) // 2], lambda data: data[:-2000] + bytes(1000) + data[-1000:]],
    ids=["empty", "cut short", "a hole"],
)
def test_a_shard_whose_record_is_damaged_runs_again(finish, leftover, damage):
    record = leftover / "shards/0.npz"
    record.write_bytes(damage(record.read_bytes()))
    assert 1 / 3 < finish() < 1


@pytest.mark.parametrize(
    "change", [{"layers": "2,3"}, {"unit": "word"}, {"precision": "bfloat16"}, {"attention_budget": 0}], ids=str
)
def test_other_options_start_afresh(finish, change):
    assert finish(**change) == 1


def test_another_corpus_of_the_same_shape_starts_afresh(finish, job):
    assert finish(corpus=[text.replace(" 0", " 7") for text in job["corpus"]]) == 1


def test_other_weights_under_the_same_name_start_afresh(finish, job, tmp_path):
    folder = shutil.copytree(job["model"], tmp_path / "tiny-bert")
    model = hf.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        model.encoder.layer[0].output.dense.bias[0] += 1
    model.save_pretrained(folder)
    assert finish(model=folder) == 1


def test_other_batches_resume(job, leftover, tmp_path):
    """As after running out of memory, or on another GPU."""
    run = tb_export.export(**job | {"batch_tokens": 100}, logdir=leftover.parent, name="a")
    plain = tb_export.export(**job, logdir=tmp_path / "plain")
    assert "Resumed" in run.summary()
    np.testing.assert_allclose(run.embeddings(3), plain.embeddings(3), atol=1e-4)
    np.testing.assert_allclose(run.store.attention_sums.mass, plain.store.attention_sums.mass, atol=1e-3)
    np.testing.assert_allclose(run.heads()["induction"], plain.heads()["induction"], atol=1e-5)
    for row in plain.attention_rows:
        np.testing.assert_allclose(run.store.value_norms(row), plain.store.value_norms(row), rtol=1e-4)


def test_a_smaller_projector_resumes(finish):
    assert finish(max_points=100) < 1 / 3


def date_shards(leftover, hours_ago):
    """As if the shards took an hour, and were finished this long ago."""
    for path in (leftover / "shards").iterdir():
        moment = time.time() - 3600 * (hours_ago + (path.name == "fingerprint"))
        os.utime(path, (moment, moment))


@pytest.mark.parametrize(("hours_ago", "kept"), [(1, True), (8 * 24, False)])
def test_another_export_leaves_an_hours_work_for_a_week(job, leftover, hours_ago, kept):
    date_shards(leftover, hours_ago)
    tb_export.export(**job, logdir=leftover.parent, name="b")
    assert leftover.exists() == kept


def test_another_job_with_the_same_chosen_name_is_refused_and_costs_no_work(finish, job, leftover):
    date_shards(leftover, 1)
    with pytest.raises(RunError, match=r"\.a\.partial holds an unfinished export .* delete that folder"):
        tb_export.export(**job, logdir=leftover.parent, name="a", limit=10)
    with pytest.raises(RunError, match="holds an unfinished export"):
        tb_export.export(**job, logdir=leftover.parent, name="a", step=3)
    assert finish() < 1 / 3


def test_a_failed_attempt_to_resume_costs_no_work(finish, job, leftover, tmp_path):
    date_shards(leftover, 1)
    weightless = shutil.copytree(job["model"], tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(ModelError):
        tb_export.export(**job | {"model": weightless}, logdir=leftover.parent, name="a")
    assert finish() < 1 / 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:999]),
        lambda path: path.write_bytes(bytes(128) + path.read_bytes()[128:]),
    ],
    ids=["missing", "cut short", "no header"],
)
def test_leftovers_that_lost_a_file_start_afresh(finish, leftover, damage):
    damage(next(leftover.rglob("vectors-3.npy")))
    assert finish() == 1


def test_weights_that_only_changed_places_start_afresh(finish, job, tmp_path):
    folder = shutil.copytree(job["model"], tmp_path / "shuffled")
    model = hf.AutoModel.from_pretrained(folder)
    weight = model.encoder.layer[0].output.dense.weight
    weight.data = weight.data.roll(1, 0)
    model.save_pretrained(folder)
    assert finish(model=folder) == 1
