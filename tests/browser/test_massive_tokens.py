"""The switch for massive tokens, their card, and attention sinks, against the Python API."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tests.support.massive import save_massive_model
from tests.support.models import ENGLISH
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("massive")
    run = tb_export.export(save_massive_model(folder / "model"), ENGLISH, folder / "runs", "run", checkpoint=False)
    with tensorboard(folder / "runs") as url:
        yield url, run


def test_the_switch_brings_them_into_the_curves_and_the_map(page, served):
    url, run = served
    count, panels = len(run.massive_tokens()), Panels(page, url, run="run", panel="contextuality")
    for include, wording in ((False, "left out of"), (True, "counted in")):
        if include:
            panels.click("Include massive tokens", "checkbox")
        expect(panels.card("massive-switch")).to_contain_text(f"{count} massive tokens, {wording}")
        expected = run.contextuality(include_massive=include)["intra_similarity"]
        np.testing.assert_allclose(panels.curves("intra_similarity")["run"], expected, atol=1e-4)
    panels.click("Geometry", "tab")
    expect(panels.card("map")).to_contain_text(f"on {len(run.tokens)} raw")
    panels.click("Include massive tokens", "checkbox")
    expect(panels.card("map")).to_contain_text(f"on {len(run.tokens) - count} raw")
    expect(panels.card("map")).to_contain_text(f"{count} tokens with massive norms left out of the fit")


def test_the_card_draws_the_norms_and_lists_the_tokens(page, served):
    url, run = served
    panels = Panels(page, url, run="run", panel="contextuality")
    panels.reveal("norms")
    np.testing.assert_allclose(panels.curves("norms")["massive tokens"], run.norms()["largest_massive"], atol=0.01)
    largest = run.massive_tokens().to_pylist()[0]
    assert panels.cells("norms")[0][:3] == [str(largest[name]) for name in ("row", "position", "layer")]


def test_the_first_token_can_be_hidden(page, served):
    url, run = served
    panels = Panels(page, url, run="run", panel="attention", layer=2, head=3, linear=1)
    panels.click("Hide the first token", "checkbox")
    shown = run.attention_view(0, 2, 3, hide_first=True)
    assert panels.card("head").locator(".row-label").all_text_contents() == shown.labels
    np.testing.assert_allclose(np.nan_to_num(panels.shades("head")), shown.values / shown.values.max(), atol=0.01)
    panels.click("Far-reaching")
    farthest = run.heads().sort_by([("distance_without_sinks", "descending")]).to_pylist()[0]
    assert panels.cells("statistics")[0][0] == f"{farthest['layer']}-{farthest['head']}"


def test_an_open_tab_forgets_the_answers_of_a_replaced_run(page, serve, export):
    old = export(ENGLISH, name="run")
    # A scan between the deletion and the export would take the run off the list until the next one.
    with serve(old.path.parent, "--reload_interval", "600") as url:
        panels = Panels(page, url, run="run", panel="contextuality")
        shutil.rmtree(old.path)
        new = export(ENGLISH, "roberta", name="run")
        panels.choose("Layer", "1")  # only the words are asked for again, and the curves must follow
        panels.settle()
        np.testing.assert_allclose(panels.curves("anisotropy")["run"], new.contextuality()["anisotropy"], atol=1e-4)
