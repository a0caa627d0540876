"""The ablation panel, in real TensorBoard."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tests.support import treebank
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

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
        shares = [line["share"] for line in causal.information().to_pylist() if line["range"] == reach]
        expect(panels.card(reach).locator("text.value")).to_have_text(
            ["–" if s is None else f"{s + 0:.3f}" for s in shares]
        )
    axis = "all => all.map(line => [line.getAttribute('d'), line.nextElementSibling.textContent])"
    mid, long = (panels.card(reach).locator("path.grid").evaluate_all(axis) for reach in ("mid", "long"))
    assert mid == long != []
    panels.card("long").get_by_role("button", name="rare-words").click()
    panels.settle()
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
