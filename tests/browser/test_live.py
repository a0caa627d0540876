"""The sidebar's box, with a real live model."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.support.models import ENGLISH, Direct
from tests.support.panels import Panels

pytest_plugins = ["tests.plugin.live_server"]


def enter(panels, text, label="Your sentence"):
    field = panels.frame.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")
    panels.settle()


def tokens(panels):
    return panels.frame.locator(".sentence span").all_inner_texts()


def take_refusals(page):
    """The browser logs each refused request as an error."""
    assert page.errors and all("status of 400" in error for error in page.errors)
    page.errors.clear()


def test_a_typed_sentence_and_a_pair_show_like_any_row(page, live):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    panels = Panels(page, live.url, run="bert")
    tokenizer = Direct(live.folder / "masked").tokenizer
    enter(panels, "the river zz")
    expect(panels.card("overview").locator("h2")).to_have_text("Typed text: every head")
    assert tokens(panels) == ["[CLS]", *tokenizer.tokenize("the river zz"), "[SEP]"]
    expect(panels.frame.locator('.rows [aria-selected="true"]')).to_have_count(0)
    expect(page).to_have_url(re.compile("row=typed"))
    assert not any("river" in address for address in [*addresses, page.url])

    page.reload()
    panels.settle()
    expect(panels.frame.get_by_label("Your sentence")).to_have_value("the river zz")
    panels.click("Add a pair")
    enter(panels, "the bank", "Your second sentence")
    assert tokens(panels)[-4:] == ["[SEP]", "the", "bank", "[SEP]"]

    panels.frame.locator(".rows .line").nth(1).click()
    expect(panels.card("overview").locator("h2")).to_have_text("Row 1: every head")
    panels.click("Show")
    expect(panels.card("overview").locator("h2")).to_have_text("Typed text: every head")
    panels.choose("Run", "classifier")
    expect(panels.card("overview").locator("h2")).to_have_text("Row 0: every head")
    expect(panels.frame.get_by_label("Your sentence")).to_have_value("")


def test_an_edited_row_is_classified_and_set_against_its_original(page, live):
    panels = Panels(page, live.url, run="classifier", row=2)
    panels.click("Edit row 2")
    expect(panels.frame.get_by_label("Your sentence")).to_have_value(ENGLISH[2])
    enter(panels, f"the river {ENGLISH[2]}")
    shares = panels.card("typed").locator("progress").evaluate_all("bars => bars.map(bar => bar.value)")
    assert len(shares) == 3 and np.isclose(sum(shares), 1, atol=1e-5)
    expect(panels.card("typed")).to_contain_text(f"Row 2: {live.run('classifier').rows['confidence'][2].as_py():.3f}")
    panels.frame.get_by_role("checkbox", name="Set the edit against row 2").check()
    panels.settle()
    expect(panels.card("edit")).to_contain_text("The edit added “the river”")
    expect(panels.card("original").locator("image.cells")).to_be_visible()
    expect(panels.card("edit").locator("image.cells")).to_be_visible()
    assert "the edit minus row 2" in panels.download("edit", "SVG").decode()
    panels.click("Weight by the values", "checkbox")
    for card in ("original", "edit", "head"):
        expect(panels.card(card).locator(".legend")).to_contain_text("value-weighted attention")
    assert "value-weighted" in panels.download("edit", "SVG").decode()


def test_a_typed_question_is_answered_from_its_context(page, live):
    panels = Panels(page, live.url, run="questions")
    expect(panels.frame.locator("aside")).not_to_contain_text("--gradients")
    enter(panels, "Who?")
    expect(panels.card("typed")).to_contain_text("Paste the question's context")
    enter(panels, ENGLISH[0], "Your second sentence")
    expect(panels.card("typed").locator("mark")).to_have_text(live.run("questions").rows["prediction"][0].as_py())


def test_the_box_follows_back_and_forward_and_outlasts_another_panel(page, live):
    panels = Panels(page, live.url, run="bert")
    field = panels.frame.get_by_label("Your sentence")
    enter(panels, "the bank")
    enter(panels, "the river")
    page.go_back()
    expect(field).to_have_value("the bank")
    page.go_forward()
    expect(field).to_have_value("the river")

    child = live.child
    child.suspend()
    try:
        field.fill("a bank")
        field.press("Enter")
        panels.frame.locator("nav").get_by_text("Contextuality").click()
        expect(field).to_be_hidden()
    finally:
        child.resume()
    panels.frame.locator("nav").get_by_text("Attention").click()
    expect(panels.frame.locator(".sentence span")).to_have_text(["[CLS]", "a", "bank", "[SEP]"])
    expect(field).to_have_value("a bank")


def test_another_models_mask_is_pointed_out(page, live):
    panels = Panels(page, live.url, run="bert", panel="predictions")
    enter(panels, "the river <mask>")
    expect(panels.card("lens").get_by_role("status")).to_contain_text("This model's mask is [MASK]")
    enter(panels, "the river [MASK]")
    expect(panels.card("lens").get_by_role("status")).to_have_count(0)


def test_rows_without_maps_get_them_after_one_click(page, live):
    kept = live.run("few-maps").attention_rows
    first, second, *_ = sorted(set(range(len(ENGLISH))) - set(kept))
    panels = Panels(page, live.url, run="few-maps", row=first, all_rows=1)
    panels.click("Compute its maps with the live model")
    expect(panels.card("overview").locator("h2")).to_have_text(f"Row {first}: every head")
    panels.frame.locator(".rows .line").nth(second).click()
    expect(panels.card("overview").locator("h2")).to_have_text(f"Row {second}: every head")
    panels.settle()
    computed = [panels.shades("head")]
    panels.click("Weight by the values", "checkbox")
    computed.append(panels.shades("head"))
    stored = [Panels(page, live.url, run="bert", row=second, value_weighted=on).shades("head") for on in (0, 1)]
    np.testing.assert_allclose(computed, stored, atol=0.02)


def test_the_lens_of_a_typed_sentence_is_saved(page, live):
    panels = Panels(page, live.url, run="bert", panel="predictions")
    enter(panels, "the river [MASK]")
    panels.card("lens").get_by_text("Save ▾").click()
    figure = panels.download("lens", "SVG").decode()
    assert "river (2)" in figure and "[MASK] (3)" in figure


def test_a_killed_model_says_so_and_starts_again(page, live):
    panels = Panels(page, live.url, run="bert")
    enter(panels, "the bank")
    child = live.child
    child.suspend()
    panels.frame.get_by_label("Your sentence").fill("the river")
    page.keyboard.press("Enter")
    box = panels.frame.locator(".text-box")
    expect(box.locator("progress")).to_be_visible()
    child.kill()
    expect(box.get_by_role("alert")).to_contain_text("The live model's process ended")
    page.keyboard.press("Enter")
    expect(box).to_contain_text("Loading masked")
    panels.settle()
    assert tokens(panels) == ["[CLS]", "the", "river", "[SEP]"]
    take_refusals(page)


def test_a_download_waits_for_a_click(page, live):
    live.hub_requests.clear()
    panels = Panels(page, live.url, run="hub-again")
    enter(panels, "the bank")
    expect(panels.frame.locator(".text-box")).to_contain_text("someone/hub-again")
    assert live.hub_requests == []
    panels.click("Download")
    expect(panels.card("overview").locator("h2")).to_have_text("Typed text: every head")


def test_a_link_to_a_typed_text_that_is_gone_opens_the_first_row(page, live):
    panels = Panels(page, live.url, run="bert", row="typed", typed=f"typed-{'0' * 32}")
    expect(panels.frame.locator(".text-box")).to_contain_text("That typed text is no longer kept")
    expect(panels.card("overview").locator("h2")).to_have_text("Row 0: every head")


def test_plain_tensorboard_says_how_to_turn_it_on(page, serve, export):
    with serve(export(ENGLISH[:2]).path.parent) as url:
        box = Panels(page, url).frame.locator(".text-box")
        expect(box).to_contain_text("tb-export serve")
        expect(box.locator("textarea")).to_have_count(0)
