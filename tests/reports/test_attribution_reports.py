"""report --table explanation and patching."""

import csv

import numpy as np
import pytest

import tb_export
from tb_export import cli
from tb_export.analysis.predictions.attributions import word_scores

TEXT, CONTRAST = "the zq of it", "the qz of it"


@pytest.fixture(scope="module")
def run(tiny_lm, tmp_path_factory):
    return tb_export.export(tiny_lm("bert"), ["a b", TEXT], tmp_path_factory.mktemp("runs"), checkpoint=False)


@pytest.fixture(scope="module")
def model(run, tiny_lm):
    return tb_export.load_model(run, weights=tiny_lm("bert"))


@pytest.fixture
def report(run, tiny_lm):
    subject = ["--model", str(tiny_lm("bert")), "--row", "1", "--mask", "of"]
    return lambda table, *more: cli.run(["report", str(run.path), "--table", table, *subject, *more])


def test_the_tables_are_the_models(report, model, tmp_path):
    def column(table, name, *more):
        assert report(table, "--target", "a", "--foil", "b", "--output", str(tmp_path / "a.csv"), *more) == 0
        return [float(line[name]) for line in csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())]

    scores = model.explain(TEXT, target="a", foil="b", mask="of")["score"]
    np.testing.assert_allclose(column("explanation", "score"), scores, atol=1e-5)
    effects = model.patch_heads(TEXT, CONTRAST, "a", "b", mask="of")["effect"]
    np.testing.assert_allclose(column("patching", "effect", "--contrast", CONTRAST), effects, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["explanation"], 0, "On the baseline, which has “[MASK]”"),
        (["patching"], 2, "Give it with --contrast"),
        (["patching", "--contrast", "the z of it"], 2, "“[CLS] the z of i ##t [SEP]”"),
    ],
)
def test_the_terminal_is_told_the_baseline_or_the_problem(report, capsys, arguments, status, message):
    assert report(*arguments) == status
    assert message in " ".join(capsys.readouterr().err.split())


def test_the_figures_draw_each_word_and_each_head(run, model):
    (axes,) = run.plot("explanation", model=model, row=1, mask="of").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["[CLS]", "the", "zq", "[MASK]", "it", "[SEP]"]
    expected = word_scores(model.explain(TEXT, mask="of"))["score"]
    np.testing.assert_allclose([bar.get_height() for bar in axes.patches], expected, atol=1e-5)

    (cells,) = run.plot("patching", model=model, text=TEXT, contrast=CONTRAST, mask="of").axes[0].collections
    np.testing.assert_allclose(cells.get_array(), model.patch_heads(TEXT, CONTRAST, mask="of")["effect"], atol=1e-5)
    assert cells.norm(0) == 0.5
