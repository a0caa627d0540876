"""report --table lens."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest

import tb_export
from tb_export import cli
from tb_export.errors import NotApplicableError
from tb_export.options.report import ReportOptions
from tb_export.reports.catalogue import REPORTS

TEXT = "the zq of it"


@pytest.fixture(scope="module")
def run(tiny_lm, tmp_path_factory):
    return tb_export.export(tiny_lm("bert"), ["a " * 120, TEXT], tmp_path_factory.mktemp("runs"), checkpoint=False)


@pytest.fixture
def report(run, tiny_lm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *more: cli.run(["report", str(run.path), "--table", "lens", "--model", str(tiny_lm("bert")), *more])


@pytest.mark.parametrize("subject", [["--row", "1", "--mask", "zq"], ["--text", TEXT, "--mask", "2", "--mask", "3"]])
def test_the_table_is_the_models_with_each_input(report, tiny_lm, tmp_path, subject):
    assert report(*subject, "--positions", "1-2", "--output", "a.csv") == 0
    lines = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines()))
    expected = tb_export.load_model(tiny_lm("bert")).predict("the [MASK] [MASK] of it", positions=[1, 2])
    assert [int(line["token_id"]) for line in lines] == expected["token_id"].to_pylist()
    np.testing.assert_allclose([float(line["probability"]) for line in lines], expected["probability"], atol=1e-5)
    assert {line["position"]: line["input"] for line in lines} == {"1": "the", "2": "[MASK]"}


def test_the_chart_writes_each_cells_token_and_probability(report, tiny_lm, tmp_path):
    assert report("--positions", "0-22", "--output", "a.svg") == 0
    drawn = "|".join(text.text or "" for text in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text"))
    for cell in tb_export.load_model(tiny_lm("bert")).predict("a " * 120, k=1, positions=range(23)).to_pylist():
        assert f"|{cell['token']}|{cell['probability']:.2f}|" in drawn
    assert "a (22)" in drawn and "a (23)" not in drawn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--output a.svg", "Choose some with --positions"),
        ("--positions 9-2", "one position or a range"),
        ("--row 1 --text-pair a", "Give a text, a --row, or both"),
    ],
)
def test_a_bad_request_is_explained(report, capsys, arguments, message):
    assert report(*arguments.split()) == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_python_draws_it_with_a_loaded_model(run, tiny_lm):
    figure = run.plot("lens", model=tb_export.load_model(run, weights=tiny_lm("bert")), row=1, mask="of")
    assert "[MASK] (4)" in [label.get_text() for label in figure.axes[0].get_xticklabels()]


def test_the_table_itself_never_loads_a_model(run, tiny_lm):
    with pytest.raises(NotApplicableError, match="needs the run's model"):
        REPORTS["lens"].table(run, ReportOptions(model=str(tiny_lm("bert"))))
