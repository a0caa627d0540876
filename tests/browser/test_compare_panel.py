"""Which run the compare panel offers, and that each of its controls shows what it changed in a laptop's window."""

import numpy as np
import pytest
import torch
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tests.support.models import ENGLISH
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

pytestmark = pytest.mark.usefixtures("laptop")

PAIRS = [
    {"text": f"{text} {ENGLISH[n - 1]}", "text_pair": f"{ENGLISH[n - 2]} {ENGLISH[n - 3]}"}
    for n, text in enumerate(ENGLISH)
]
LONG = "a-model-with-a-name-so-long-that-no-list-shows-its-end-and-then-some-more-seed-"
TUNED = "tuned"


def disturbed(model):
    torch.manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.03 * torch.randn_like(weight)
    return model


@pytest.fixture(scope="module")
def site(tiny, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("compared")
    runs = {}

    def export(name, model, corpus=PAIRS, **options):
        runs[name] = tb_export.export(model, corpus, logdir, name, checkpoint=False, **options)

    export("base", tiny("bert"))
    # This export of the same weights differs from the first by rounding, and its name comes before the fine-tune's.
    export(f"{LONG}1", hf.AutoModel.from_pretrained(tiny("bert")), batch_tokens=1, store="float16")
    export(f"{LONG}2", tiny("bert"), PAIRS[:4])
    export("another-family", tiny("gpt2"))
    export(TUNED, disturbed(hf.AutoModel.from_pretrained(tiny("bert"))), attention_budget=5e-4)
    export("t5", tiny("t5"))
    export("t5-tuned", disturbed(hf.AutoModel.from_pretrained(tiny("t5"))))
    model = hf.AutoModel.from_pretrained(tiny("bert"))
    for step in (0, 1, 2):
        export("series", model, PAIRS[:8], step=step)
        disturbed(model)
    with tensorboard(logdir) as url:
        yield url, runs


def against(panels):
    return panels.card("pair").locator(".run-name").first


def test_it_offers_other_weights_and_says_when_they_are_the_same(page, site):
    panels = Panels(page, site[0], panel="compare", run="base")
    expect(against(panels)).to_contain_text(f"A: {TUNED} ")
    expect(panels.card("pair")).not_to_contain_text("have the same weights")
    panels.choose("Compared with (A)", f"{LONG}1")
    expect(panels.card("pair")).to_contain_text("have the same weights")
    expect(panels.card("difference")).to_contain_text("any colour here is rounding")
    for name in (against(panels), panels.frame.locator("aside .run-name")):
        expect(name).to_contain_text(f"{LONG}1")
        expect(name).to_be_in_viewport(ratio=1)


def test_long_names_stay_apart_in_a_legend(page, site):
    panels = Panels(page, site[0], panel="contextuality", run=f"{LONG}1", overlay=f'["{LONG}2"]')
    keys = panels.card("anisotropy").locator(".key").all_text_contents()
    assert [(key[0], key[-6:]) for key in keys] == [("…", "seed-1"), ("…", "seed-2")]


def test_a_snapshot_is_never_compared_with_itself_and_a_step_keeps_the_view(page, site):
    panels = Panels(page, site[0], panel="compare", run="series/step-000002")
    expect(against(panels)).to_contain_text("A: series/step-000000")
    panels.card("difference").scroll_into_view_if_needed()
    panels.press(",")
    expect(panels.card("b")).to_contain_text("series/step-000001")
    expect(panels.card("difference")).to_be_in_viewport(ratio=0.5)
    panels.press(",")
    expect(against(panels)).to_contain_text("A: series/step-000002")


def test_every_choice_of_a_row_or_a_head_shows_its_maps(page, site):
    url, runs = site
    assert np.median(np.bincount(runs["base"].tokens["row"])) > 50
    panels = Panels(page, url, panel="compare", run=f"{LONG}1", against="base")
    choices = [
        panels.frame.get_by_role("listbox", name="Rows").get_by_role("option").nth(2),
        panels.card("words").locator(".line:not(.head)").nth(1),
        panels.card("rows").locator(".line:not(.head)").nth(2),
        panels.card("heads").locator(".line:not(.head)").nth(2),
        panels.frame.get_by_role("checkbox", name="Hide special tokens"),
    ]
    for choice in choices:
        panels.card("pair").scroll_into_view_if_needed()
        choice.click()
        panels.expect_in_view("difference")
    panels.choose("Layer", "2")
    panels.choose("Head", "4")
    expect(panels.card("difference").locator("h2")).to_contain_text("head 2-4")
    panels.press("ArrowUp")
    expect(panels.card("difference").locator("h2")).to_contain_text("head 1-4")
    panels.choose("Layer of the words and rows", "0")
    panels.expect_in_view("words")
    expect(panels.card("words")).to_contain_text("at layer 0")


@pytest.mark.parametrize(("a", "b"), [("base", TUNED), (TUNED, "base")])
def test_a_row_without_maps_gives_way_to_one_that_has_them(page, site, a, b):
    url, runs = site
    kept = list(runs[TUNED].attention_rows)
    lacking = min(set(range(len(PAIRS))) - set(kept))
    nearest = min(kept, key=lambda row: abs(row - lacking))
    assert len(kept) > 1
    panels = Panels(page, url, panel="compare", run=b, against=a, row=lacking)
    expect(panels.card("difference")).to_contain_text(f"Row {lacking} does not have attention maps in both runs")
    expect(panels.card("difference").locator("h2")).to_contain_text(f"row {nearest}")
    expect(panels.frame.locator(".error")).to_have_count(0)
    listed = [int(line[0]) for line in panels.cells("rows")]
    marked = panels.card("rows").locator(".has-maps").all_text_contents()
    assert marked == [str(row) for row in listed if row in kept] != []
    sidebar = panels.frame.locator(".rows .line")
    expect(sidebar.locator(".has-maps")).to_have_text(list(map(str, kept)))
    expect(sidebar).to_have_count(len(kept))
    panels.frame.get_by_label("Also list rows with no attention maps").check()
    expect(sidebar.locator(".no-maps").first).to_have_text(str(lacking))
    panels.click("Next row with maps in both runs")
    expect(panels.card("difference").locator("h2")).to_contain_text(f"row {kept[kept.index(nearest) + 1]}")


def test_the_switch_for_cross_attention_changes_the_ranking(page, site):
    url, runs = site
    heads = tb_export.compare(runs["t5"], runs["t5-tuned"]).heads().to_pylist()
    panels = Panels(page, url, panel="compare", run="t5-tuned/decoder", against="t5/decoder")
    orders = []
    for column in ("change", "cross_change"):
        orders.append([f"{head['layer']}-{head['head']}" for head in sorted(heads, key=lambda head: -head[column])])
        assert [line[:2] for line in panels.cells("heads")] == [[str(n), head] for n, head in enumerate(orders[-1], 1)]
        expect(panels.card("difference").locator("h2")).to_contain_text(f"head {orders[-1][0]}")
        panels.click("Cross-attention", "checkbox")
        panels.expect_in_view("heads")
    assert orders[0] != orders[1]


def test_both_maps_are_weighted_by_their_own_values(page, site):
    url, runs = site
    row = runs[TUNED].attention_rows[0]
    panels = Panels(page, url, panel="compare", run=TUNED, against="base", row=row, layer=2, head=3)
    panels.click("Weight by the values", "checkbox")
    maps = np.array([runs[name].attention_view(row, 2, 3, value_weighted=True).values for name in ("base", TUNED)])
    drawn = np.array([panels.shades("a"), panels.shades("b")])  # the corner that is in sight
    np.testing.assert_allclose(drawn, np.sqrt(maps / maps.max())[:, : drawn.shape[1], : drawn.shape[2]], atol=0.012)
    assert "value-weighted" in panels.download("difference", "SVG").decode()


def test_runs_that_cannot_be_compared_get_a_quiet_note(page, site):
    panels = Panels(page, site[0], panel="compare", run="base", against="series/step-000000")
    expect(panels.card("pair").locator(".note")).to_contain_text("runs of different texts")
    expect(panels.card("pair").locator(".note")).to_contain_text("“Compared with” in the sidebar")
    panels.choose("Compared with (A)", "another-family")
    expect(panels.frame.locator(".error")).to_have_count(0)
    row = panels.cells("rows")[0][0]
    panels.card("rows").locator(".line:not(.head)").first.click()
    expect(panels.card("head")).to_contain_text(f"row {row}")
