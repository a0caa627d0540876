"""Runs that a released version stored, caches included, open whole and give what it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import tb_export
from tb_export import cli
from tb_export.errors import NotApplicableError
from tests.releases.tables import everything
from tests.support.projector import read_tensors
from tests.support.tensorboard import fetch, tensorboard

RUNS = ["base", "classifier", "parts", "series/step-000000", "series/step-000001", "t5/encoder", "t5/decoder"]


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).with_name("4175b44.zip"), folder)
    return folder


def test_every_table_and_array_is_what_the_release_gave(logdir):
    expected, found = json.loads((logdir / "expected.json").read_text()), everything(logdir)
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if not isinstance(values[0], dict):
            np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)
            continue
        assert len(found[name]) == len(values), name
        for now, then in zip(found[name], values, strict=True):
            then.pop("note", None)  # its wording may change, and a table may gain columns
            assert {column: now[column] for column in then} == pytest.approx(then, abs=1e-4), name


def test_they_gain_the_corrected_results(logdir):
    base, parts, snapshot = (tb_export.open_run(logdir / name) for name in ("base", "parts", "series/step-000001"))
    assert not base.tokens["massive"].to_numpy().any() and base.heads()["first_token"].null_count == 0
    assert base.sentence_embeddings().shape == (12, 16)
    assert len(parts.rows) > 12 == sum(parts.confusion()["count"].to_pylist())
    assert f"a sample of {len(snapshot.rows)} of the corpus's 12 rows (95% interval" in snapshot.summary()


def test_they_say_how_to_get_what_they_did_not_store(logdir):
    base = tb_export.open_run(logdir / "base")
    heads = base.heads()
    assert heads["duplicate"].null_count == heads["induction"].null_count == len(heads)
    assert "measured duplicate and induction, so export it again" in heads["note"][0].as_py()
    with pytest.raises(NotApplicableError, match=r"run base was stored before .* Export it again"):
        base.attention_view(1, 2, 1, value_weighted=True)


@pytest.mark.parametrize("name", ["classifier", "parts"])
def test_they_gain_every_class_s_probability(logdir, name):
    run = tb_export.open_run(logdir / name)
    table = run.predictions()
    labels = run.manifest.predictions.labels
    probabilities = np.array([table[f"probability_{label}"] for label in labels])
    np.testing.assert_allclose(probabilities.sum(0), 1, atol=1e-5)
    np.testing.assert_allclose(probabilities.max(0), table["confidence"], atol=1e-5)
    assert [labels[best] for best in probabilities.argmax(0)] == table["prediction"].to_pylist()


@pytest.mark.parametrize("name", RUNS)
def test_each_gives_a_whole_workbook_and_its_projector_tensors(logdir, tmp_path, name):
    run = tb_export.open_run(logdir / name)
    assert cli.run(["report", str(run.path), "--output", str(tmp_path / "all.xlsx")]) == 0
    assert openpyxl.load_workbook(tmp_path / "all.xlsx")["contextuality"].max_row == 1 + len(run.layers)
    assert [len(tensor) for tensor, _ in read_tensors(run).values()] == [one.points for one in run.manifest.tensors]


def test_tensorboard_lists_and_opens_them(logdir):
    with tensorboard(logdir) as url:
        for name in RUNS:
            assert b"rowsWithMaps" in fetch(f"{url}data/plugin/transformer/api/shell/run?run={name}")
        assert b"shuffle-words" in fetch(f"{url}data/plugin/transformer/api/ablation/about?result=ablation")
        assert set(json.loads(fetch(f"{url}data/plugin/projector/runs"))) == set(RUNS)
