"""A shared page, from a file with the network off and its run deleted, against the Python API."""

import itertools
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tb_export.analysis.attention.maps import RowAttention, thumbnail_pixels
from tb_export.analysis.attention.switches import CHECKBOXES, Switches
from tests.support.models import ENGLISH, save_classifier
from tests.support.pages import SharedPage, unpacked
from tests.support.panels import Panels

pytest_plugins = ["tests.plugin.served", "tests.plugin.live_server"]

ROWS = [1, 2, 4, 7]
WHERE = {"row": ROWS}
ROUNDING = 0.0005 + 1e-6
SHADE = 0.012  # a few of the colour scale's 255 steps
HOSTILE = "</script><!--<script>window.ran=1</script><img src=x onerror='window.ran=1'> \"&amp;"

# Uses each control of the open panel, and each that this brings up. Returns their names, and any error on the way.
USE_EVERYTHING = """async () => {
  const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  const [used, errors] = [new Set(), []];
  const settle = async name => {
    do await frame(); while (document.querySelector('[aria-busy="true"]'));
    errors.push(...[...document.querySelectorAll(".error")].map(error => `${name}: ${error.textContent}`));
  };
  const nameOf = control => {
    const kind = control.closest("[data-card]")?.dataset.card ?? "";
    const entry = control.closest(".through, .sentence, .line:not(.head), svg");
    const text = control.ariaLabel ?? (control.closest("label") ?? control).textContent.trim();
    return `${kind} ${entry ? `${control.tagName} in a list` : text}`.trim();
  };
  const tab = document.querySelector('[role="tab"][aria-selected="true"]');
  const kinds = "button:enabled, input, select, textarea, summary, a, [tabindex], .sentence span, .pick, .cells";
  const isNew = control => control.role !== "tab" && !used.has(nameOf(control));
  const next = () => [...document.querySelectorAll(kinds)].findLast(isNew);
  document.querySelector("main").scrollTop = 1e6;  // some cards wait until they are in sight
  for (const _ of [1, 2, 3]) await settle("scrolling");
  for (let control; (control = next()); ) {
    const name = nameOf(control);
    used.add(name);
    control.scrollIntoView({block: "nearest"});
    const {x, y, width, height} = control.getBoundingClientRect();
    const middle = {clientX: x + width / 2, clientY: y + height / 2};
    const values = control.options ? [...control.options].map(option => option.value) : [0, 1];
    for (const value of control.matches("select, [type=range]") ? values : [null]) {
      if (value === null) {
        control.dispatchEvent(new MouseEvent("click", {bubbles: true, ...middle}));
      } else {
        control.value = value;
        control.dispatchEvent(new Event(control.options ? "change" : "input", {bubbles: true}));
      }
      await settle(name);
    }
    if (tab.ariaSelected !== "true") {
      tab.click();
      await settle(name);
    }
  }
  return [[...used], errors];
}"""


@pytest.fixture
def share(page, tmp_path):
    """Open the page of a copy of a run, once that copy is gone."""

    def opened(run, *rows, **options):
        shutil.copytree(run.path, tmp_path / "copy")
        tb_export.open_run(tmp_path / "copy").show(*rows, **options).save(tmp_path / "page.html")
        shutil.rmtree(tmp_path / "copy")
        return SharedPage(page, tmp_path / "page.html")

    return opened


def assert_top_five(shared, table):
    """The same keys in the same order, with Python's shares."""
    drawn = shared.cells("head")
    assert len(drawn) >= min(len(table), 10)
    for line, entry in zip(drawn, table.to_pylist(), strict=False):
        assert line[:2] == [str(entry["position"]), entry["token"]]
        for rank, cell in enumerate(line[2:], 1):
            key, _, share = (entry[f"top_{rank}"] or "–").partition(" (")
            assert cell.partition(" (")[0] == key
            # A share that ends in exactly half of the last decimal may be rounded either way.
            assert not share or float(cell.partition(" (")[2][:-1]) == pytest.approx(float(share[:-1]), abs=0.00101)


def test_every_combination_of_switches_draws_pythons_maps(share, bilingual):
    shared = share(bilingual, ROWS, row=4, layer=2, head=3, token=3, linear=True)
    boxes = {box.name: shared.frame.get_by_role("checkbox", name=box.label) for box in CHECKBOXES}
    offered = [name for name, box in boxes.items() if box.count()]
    assert offered == ["value_weighted", "hide_special", "words", "mean", "rollout"]
    for values in itertools.product([False, True], repeat=len(offered)):
        for name, value in zip(offered, values, strict=True):
            if boxes[name].count():
                boxes[name].evaluate("(box, on) => box.checked === on || box.click()", value)
        switches = {name: True for name in offered if boxes[name].count() and boxes[name].is_checked()}
        head = None if switches.pop("mean", False) else 3
        drawn = bilingual.attention_view(4, 2, head, **switches)
        shared.settle()
        assert shared.card("head").locator(".row-label").all_text_contents() == drawn.labels
        np.testing.assert_allclose(shared.shades("head"), drawn.values / drawn.values.max(), atol=SHADE)
        shades = shared.card("sentence").locator(".sentence span").evaluate_all("all => all.map(span => span.title)")
        query = np.searchsorted(drawn.positions, 3, "right") - 1
        np.testing.assert_allclose(np.array(shades, float), drawn.values[query], atol=ROUNDING)
    assert shared.requests == []


def test_lines_top_five_thumbnails_and_head_statistics(share, bilingual):
    shared = share(bilingual, ROWS, row=2, layer=3, head=2, token=4, show="lines")
    texts = shared.card("head").locator("svg text:not([class])").all_text_contents()[1:]
    shares = [float(text.split()[-1]) for text in texts]
    np.testing.assert_allclose(shares, bilingual.attention(2, 3)[1, 4], atol=ROUNDING)
    shared.click("Top 5")
    assert_top_five(shared, bilingual.top_attended(2, 3, 2))
    shared.press("j")
    shared.press("ArrowLeft")
    shared.click("Merge pieces into words", "checkbox")
    assert_top_five(shared, bilingual.top_attended(4, 3, 1, words=True))

    shared.click("Shrink" if shared.frame.get_by_text("Shrink").count() else "Enlarge")
    shades = shared.shades("overview")
    side = len(shades) // 3 - 1
    pixels = thumbnail_pixels(RowAttention(bilingual.store, 4, Switches(words=True)), [0, 1, 2], side, False)
    cell = np.arange(side) * pixels.shape[2] // side
    drawn = shades.reshape(3, side + 1, 4, side + 1)[:, :-1, :, :-1].transpose(0, 2, 1, 3)
    np.testing.assert_allclose(drawn**2, (pixels[:, :, cell[:, None], cell] / 127) ** 2, atol=2.5 * SHADE)

    heads = {f"{entry['layer']}-{entry['head']}": entry["entropy"] for entry in bilingual.heads().to_pylist()}
    assert {line[0]: float(line[1]) for line in shared.cells("statistics")} == pytest.approx(heads, abs=ROUNDING)


def test_the_curves_are_the_whole_runs(share, bilingual):
    shared = share(bilingual, [0, 2], columns=["sense"], panel="contextuality")
    for measure in ("anisotropy", "self_similarity", "intra_similarity", "mev"):
        expected = bilingual.contextuality()[measure]
        np.testing.assert_allclose(shared.curves(measure)["tiny-bert"], expected, atol=ROUNDING)
    shared.click("Standardise dimensions", "checkbox")
    shared.click("Adjust for anisotropy", "checkbox")
    shared.choose("Split by", "lang")
    table = bilingual.contextuality(by="lang", standardised=True).to_pylist()
    expected = [entry["intra_similarity_adjusted"] for entry in table if entry["lang"] == "en"]
    assert shared.curves("intra_similarity") == {"lang = en": pytest.approx(expected, abs=ROUNDING)}


def test_the_map_and_the_neighbours_are_those_of_its_rows(share, bilingual):
    shared = share(bilingual, ROWS, panel="geometry", row=2, token=3, layer=1, space="centred")
    query = int(bilingual.store.token_offsets[2]) + 3

    def check(layer, where, other=()):
        table = bilingual.neighbours(query, layer, 10, where=where, other=other, space="centred")
        lines = shared.cells("neighbours")
        assert [(line[0], line[3]) for line in lines] == [(e["token"], f"row {e['row']}") for e in table.to_pylist()]
        np.testing.assert_allclose([float(line[1]) for line in lines], table["distance"], atol=ROUNDING)
        expect(shared.card("map").locator(".scatter")).to_have_attribute("data-rested", "true")
        rings = shared.card("map").locator("circle.neighbour, circle.query")
        pixels = np.array(rings.evaluate_all("all => all.map(ring => [ring.cx.baseVal.value, -ring.cy.baseVal.value])"))
        places = bilingual.layout(layer, space="centred", where=where)[[*table["index"].to_pylist(), query]]
        pixels, places = (points - points.mean(0) for points in (pixels, places))
        np.testing.assert_allclose(pixels * places.std() / pixels.std(), places, atol=1e-3)

    check(1, WHERE)
    shared.press("ArrowDown")
    shared.click("Other language")
    check(2, WHERE, ["lang"])
    shared.click("Other words")
    shared.click("Hide special tokens", "checkbox")
    where = WHERE | {"special": False}
    check(2, where, ["lang", "word"])
    shared.card("through").scroll_into_view_if_needed()
    table = bilingual.neighbours(query, "all", 8, where=where, other=["lang", "word"], space="centred")
    expect(shared.card("through").locator(".through button[title]")).to_have_text(table["token"].to_pylist())

    shared.click("Whole row")
    table = bilingual.sentence_neighbours(2, 2, where=WHERE, other=["lang"], space="centred")
    lines = shared.cells("neighbours")
    assert [line[1] for line in lines] == table["text"].to_pylist()
    np.testing.assert_allclose([float(line[0]) for line in lines], table["distance"], atol=ROUNDING)


def test_gradients_and_cross_attention(share, export, tmp_path):
    classifier = save_classifier("bert", tmp_path / "classifier")
    run = tb_export.export(classifier, ENGLISH[:2], tmp_path / "runs", gradients=True, checkpoint=False)
    shared = share(run, 1, gradients=True, words=True, linear=True, layer=2)
    values = run.attention_view(1, 2, 1, gradients=True, words=True).values
    np.testing.assert_allclose(2 * shared.shades("head", "RdBu_r") - 1, values / np.abs(values).max(), atol=0.08)
    shared.click("Top 5")
    shown = [float(line[2].split("(")[-1][:-1]) for line in shared.cells("head") if "(" in line[2]]
    assert shown == pytest.approx([value for value in values.max(1) if value > 0][: len(shown)], rel=0.006)

    decoder = export([{"text": ENGLISH[0], "text_pair": "a river bank"}], "t5").decoder
    shared = share(decoder, cross=True, words=True, linear=True)
    values = decoder.attention_view(0, 1, 1, cross=True, words=True).values
    np.testing.assert_allclose(shared.shades("head"), values / values.max(), atol=SHADE)


@pytest.mark.parametrize("kind", ["encoder", "decoder, one typed row", "no maps, one token a row"])
def test_every_control_that_is_shown_works(share, bilingual, export, tiny, kind):
    if kind == "encoder":
        shared = share(bilingual, ROWS, columns=["sense"], token=2)
    elif "typed" in kind:
        shared = share(tb_export.load_model(tiny("gpt2")).run(ENGLISH[0]))
    else:
        shared = share(export(["a", "b"], "gpt2", attention_budget=0, layers="last"))
    used = set()
    for panel in ("Geometry", "Attention", "Contextuality"):
        shared.click(panel, "tab")
        names, errors = shared.page.evaluate(USE_EVERYTHING)
        assert errors == []
        assert "tb-export " not in shared.frame.locator("main").inner_text()  # its reader has no command to run
        used |= set(names)
    assert {"About this page", "Standardise dimensions", "Colour by"} <= used
    assert not [name for name in used if re.search("Save|CSV|Search|Lasso|Filter|Layout|Share|Its word", name)]
    if kind == "encoder":
        assert {
            "head Top 5",
            "Rollout",
            "Split by",
            "Points",
            "neighbours Other rows",
            "through BUTTON in a list",
        } <= used
    assert shared.requests == []


def test_text_stays_text(share, tiny, tmp_path):
    rows = [
        {"tokens": ["the", "</script>", *HOSTILE.split()], "lang": "</script>", HOSTILE: HOSTILE},
        {"tokens": ["a"]},
    ]
    model = shutil.copytree(tiny("bert"), tmp_path / "<b>&'model")
    run = tb_export.export(model, rows, tmp_path / "runs", "run", unit="word", checkpoint=False)
    shared = share(run, columns=[HOSTILE], colour=HOSTILE)
    assert shared.frame.locator(".sentence span").all_text_contents()[1:-1] == rows[0]["tokens"]
    expect(shared.frame.locator(".rows .text").first).to_have_text(run.rows["text"][0].as_py())
    shared.click("Geometry", "tab")
    expect(shared.card("map").locator(".map-key").first).to_have_attribute("title", HOSTILE)
    shared.click("About this page")
    expect(shared.frame.get_by_role("dialog")).to_contain_text(HOSTILE)
    assert shared.page.title() == "<b>&'model"
    assert shared.page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_two_frames_leave_each_other_and_their_notebook_alone(page, bilingual, tmp_path):
    frames = [bilingual.show(row, switches=[])._repr_html_() for row in (0, 2)]
    script = "<script>keys = []; addEventListener('keydown', event => keys.push(event.key))</script>"
    (tmp_path / "notebook.html").write_text(
        f'<meta charset="utf-8"><h1>Notebook</h1>{script}{"".join(frames)}', "utf-8"
    )
    address = (tmp_path / "notebook.html").as_uri() + "#cell"
    page.goto(address)
    entries = page.evaluate("history.length")
    first, second = (SharedPage(page, frame=page.frame_locator("iframe").nth(n)) for n in (0, 1))
    page.get_by_text("Notebook").click()
    page.keyboard.press("ArrowRight")
    first.press("ArrowDown")
    second.choose("Head", "4")
    expect(first.card("head").locator("h2")).to_have_text("Head 2-1, row 0")
    expect(second.card("head").locator("h2")).to_have_text("Head 1-4, row 2")
    second.click("Geometry", "tab")
    expect(second.card("map").locator(".scatter")).to_have_attribute("data-rested", "true")
    expect(first.card("head")).to_be_visible()
    assert page.evaluate("[location.href, history.length, keys]") == [address, entries, ["ArrowRight"]]


def test_the_tabs_link_saves_a_page_that_opens_on_its_view(page, served, tmp_path):
    view = {"row": 4, "layer": 2, "head": 3, "token": 2, "unusual": 1, "show": "top", "colour": "sense"}
    tab = Panels(page, served.url, run="bert", search="bank", overlay='["shallow"]', **view)
    seen = tab.cells("head")
    tab.click("Share")
    field = tab.frame.get_by_label("Rows to share")
    expect(field).to_have_value("4")
    field.fill("99")
    tab.click("Save the page")
    expect(tab.frame.get_by_role("alert")).to_have_text("This run has no row 99. Its rows are 0 to 31.")
    page.errors.clear()  # the browser logs the refusal
    field.fill("3-4")
    tab.click("sense", "checkbox")
    with page.expect_download() as download:
        tab.click("Save the page")
    expect(tab.frame.get_by_role("dialog")).to_contain_text("rows 3-4 of the run's 32")
    download.value.save_as(tmp_path / "page.html")
    assert download.value.suggested_filename == "bert.html"
    assert "shallow" not in unpacked((tmp_path / "page.html").read_text("utf-8"))

    page.goto("about:blank")
    shared = SharedPage(page, tmp_path / "page.html")
    expect(shared.card("head").locator("h2")).to_have_text("Head 2-3, row 4")
    expect(shared.card("head").locator('[aria-selected="true"] [role=cell]').first).to_have_text("2")
    assert shared.cells("head") == seen
    shared.click("Geometry", "tab")
    expect(shared.card("map").locator(".map-legend")).to_contain_text("sense:")


def test_a_typed_text_is_shared_without_the_corpus(page, live, tmp_path):
    tab = Panels(page, live.url, run="bert", row="typed", typed=live.submit("bert", "a zz river"), panel="geometry")
    tab.click("Share")
    with page.expect_download() as download:
        tab.click("Save the page")
    expect(tab.frame.get_by_role("dialog")).to_contain_text("leaves out of this view: the typed text's place")
    document = unpacked(download.value.path().read_text("utf-8"))
    assert "a zz river" in document
    assert not [text for text in ENGLISH if text[:20] in document]
