"""The ablation panel, in real TensorBoard."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tb_export.store.ablation import Folder
from tests.support import treebank
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

pytestmark = pytest.mark.usefixtures("laptop")

TEXT = [" ".join(word[0] for word in tree) for tree in treebank.trees(60)]
SMALL = {"context": 40, "targets": 16, "windows": 4, "ablations": "shuffle-words,rare-words"}


@pytest.fixture(scope="module")
def served(tiny, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("ablations")
    tb_export.export(tiny("bert"), TEXT[:3], logdir, "run", checkpoint=False)
    causal = tb_export.ablate(tiny("gpt2"), TEXT, logdir, "causal", train=TEXT, train_windows=4, **SMALL)
    masked = tb_export.ablate(tiny("bert"), TEXT, logdir, "masked", **SMALL)
    with tensorboard(logdir) as url:
        yield url, causal, masked


def test_bars_set_the_models_side_by_side_and_open_their_contexts(page, served):
    url, causal, _ = served
    panels = Panels(page, url, panel="ablation")
    expect(panels.card("mid").locator(".bar")).to_have_count(8)
    for reach in ("mid", "long"):
        lines = [line for line in causal.information().to_pylist() if line["range"] == reach]
        trained = {line["ablation"]: line["share"] for line in lines if line["model"] == "trained"}
        lines.sort(key=lambda line: np.inf if trained[line["ablation"]] is None else trained[line["ablation"]])
        shares = [line["share"] for line in lines]
        expect(panels.card(reach).locator("text.value")).to_have_text(
            ["–" if s is None else f"{s + 0:.3f}" for s in shares]
        )
    axis = "all => all.map(line => [line.getAttribute('d'), line.nextElementSibling.textContent])"
    mid, long = (panels.card(reach).locator("path.grid").evaluate_all(axis) for reach in ("mid", "long"))
    assert mid == long != []
    panels.card("long").get_by_role("button", name="only rare-words").click()
    panels.expect_in_view("examples")
    panels.card("examples").locator(".line:not(.head)").nth(2).click()
    example = causal.examples("rare-words").to_pylist()[2]
    for name in ("original", "context", "targets"):
        expect(panels.card("examples").locator(f"[data-text={name}]")).to_have_text(example[name])


def test_a_model_that_is_not_causal_shows_its_movement(page, served):
    url, _, masked = served
    panels = Panels(page, url, panel="ablation", result="masked", range="long")
    expect(panels.card("distance").locator(".series")).to_have_count(2)
    lines = [line for line in masked.movement().to_pylist() if line["range"] == "long"]
    for name, curve in panels.curves("distance").items():
        np.testing.assert_allclose(curve, [line["distance"] for line in lines if line["ablation"] == name], atol=0.002)
    expect(panels.card("mid")).to_have_count(0)
    expect(panels.frame.locator("aside")).to_contain_text("is not causal")


def test_an_ablation_is_not_offered_as_a_run(page, served):
    panels = Panels(page, served[0], panel="attention")
    assert panels.frame.get_by_role("combobox", name="Run", exact=True).locator("option").all_text_contents() == ["run"]


def test_the_panel_works_in_a_logdir_with_no_run(page, serve, served, tmp_path):
    shutil.copytree(served[1].path, tmp_path / "only")
    with serve(tmp_path) as url:
        panels = Panels(page, url)
        expect(panels.card("mid").locator(".bar")).to_have_count(8)
        assert panels.frame.get_by_role("tab").all_text_contents() == ["Ablation"]


def test_bars_are_sorted_and_an_interval_that_leaves_the_axis_says_where_it_ends(page, serve, served, tmp_path):
    folder = Folder(shutil.copytree(served[1].path, tmp_path / "wide"))
    # (window, ablation): untouched, empty, shuffle-words, and rare-words, on which the windows disagree wildly.
    losses = np.array([[0, 1, 0.6, 3], [0, 1.1, 0.7, -4], [0, 0.9, 0.6, 0], [0, 1, 0.5, -1]]) + 5
    with np.load(folder.measures) as measures:
        distance = measures["distance"]
    np.savez(folder.measures, distance=distance, fixed=np.stack([losses, losses], 2))
    rare = tb_export.open_ablation(tmp_path / "wide").information().to_pylist()[-1]
    assert rare["share_low"] < -4 and rare["share_high"] > 2
    with serve(tmp_path) as url:
        panels = Panels(page, url)
        bars = panels.card("mid")
        expect(bars.locator(".row-label")).to_have_text(["only rare-words", "untouched", "shuffle-words", "empty"])
        expect(bars.locator(".clipped")).to_have_text([f"to {rare[end]:.1f}" for end in ("share_low", "share_high")])
        expect(panels.frame.locator("aside")).to_contain_text("while the rest are deleted: rare-words")
        panels.choose("Ablation", "only rare-words")
        panels.expect_in_view("examples")
        panels.click("long range")
        expect(panels.card("distance")).to_contain_text("at long range: only rare-words")
