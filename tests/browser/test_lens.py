"""A language model's cards in the predictions panel, against transformers' own logits."""

import numpy as np
import pytest
import torch
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tests.support.live import live_server
from tests.support.models import ENGLISH, save_model
from tests.support.panels import Panels

PAIR = {"text": " ".join(ENGLISH[1:4]), "text_pair": " ".join([*ENGLISH[4:6], ENGLISH[0]])}
HEADS = {"bert": hf.AutoModelForMaskedLM, "gpt2": hf.AutoModelForCausalLM, "xlnet": hf.AutoModelForCausalLM}
LAST = 3


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lens")
    for family, auto in HEADS.items():
        corpus = [PAIR] if family == "bert" else ENGLISH[:6]
        tb_export.export(save_model(family, folder / family, auto), corpus, folder / "runs", family, checkpoint=False)
    with live_server(folder, *(f"--model={folder / family}" for family in HEADS)) as server:
        yield server


@pytest.fixture(autouse=True)
def laptop(page):
    page.set_viewport_size({"width": 1280, "height": 800})


def open_lens(page, site, run, **selection):
    site.ask("live/lens", run=run, row=0)  # loads the model
    return Panels(page, site.url, panel="predictions", run=run, **selection)


def own_probabilities(site, family, *texts, masked=()):
    """The tokenizer, the ids before masking, and the (position, token) probabilities that transformers gives."""
    tokenizer = hf.AutoTokenizer.from_pretrained(site.folder / family)
    inputs = tokenizer(*texts, return_tensors="pt")
    ids = inputs["input_ids"][0].tolist()
    for position in masked:
        inputs["input_ids"][0, position] = tokenizer.mask_token_id
    with torch.no_grad():
        logits = HEADS[family].from_pretrained(site.folder / family)(**inputs).logits
    return tokenizer, ids, logits[0].softmax(1).numpy()


def listed(panels, card):
    lines = panels.card(card).locator("tbody tr")
    return lines.evaluate_all("lines => lines.map(line => [...line.children].map(cell => cell.textContent.trim()))")


def cell(panels, layer, position):
    return panels.card("lens").locator(f'td[data-layer="{layer}"][data-position="{position}"]')


def headings(panels, position):
    return panels.card("lens").locator(f'th[data-position="{position}"]')


def check_details(panels, probabilities, followed):
    """The top 5 of the last layer, and the last line of the followed token."""
    top = [float(line[2]) for line in listed(panels, "top-tokens")]
    np.testing.assert_allclose(top, np.sort(probabilities)[::-1][:5], atol=6e-4)
    layer, rank, _ = listed(panels, "trace")[-1]
    assert (int(layer), int(rank)) == (LAST, 1 + np.sum(probabilities > probabilities[followed]))


def test_a_click_masks_a_word_of_a_long_pair_and_another_restores_it(page, site):
    tokens = site.run("bert").tokens
    pieces = [at for at, word in enumerate(tokens["word"].to_pylist()) if word == "account"]
    assert pieces[0] > 55 and len(tokens) >= 70 and len(pieces) > 1
    panels = open_lens(page, site, "bert")
    predictions = panels.card("lens").locator("td:not(.seen)")
    expect(predictions).to_have_count(0)

    word = panels.card("lens").locator(".sentence span").nth(pieces[1])
    word.click()
    panels.settle()
    tokenizer, ids, probabilities = own_probabilities(site, "bert", *PAIR.values(), masked=pieces)
    first = pieces[0]
    expect(predictions).to_have_count(len(pieces) * (LAST + 1))
    expect(headings(panels, first)).to_have_text(["[MASK]", tokenizer.convert_ids_to_tokens(ids[first])])
    for position in pieces:
        expect(cell(panels, LAST, position).locator("small")).to_contain_text(f"{probabilities[position].max():.2f}")
    check_details(panels, probabilities[first], ids[first])
    expect(cell(panels, LAST, first).locator("span")).to_have_text(listed(panels, "top-tokens")[0][1])
    expect(cell(panels, LAST, first)).to_be_in_viewport(ratio=1)
    expect(panels.card("top-tokens")).to_be_in_viewport(ratio=1)

    cell(panels, 1, first - 1).click()
    expect(panels.card("top-tokens")).to_contain_text("Not a prediction")
    word.click()
    expect(predictions).to_have_count(0)


def test_a_typed_mask_is_predicted_and_any_token_can_be_followed(page, site):
    panels, text = open_lens(page, site, "bert"), "the [MASK] of the river"
    panels.frame.get_by_label("Your sentence").fill(text)
    page.keyboard.press("Enter")
    expect(panels.card("lens").locator("h2")).to_contain_text("Typed text")
    panels.settle()
    tokenizer, _, probabilities = own_probabilities(site, "bert", text)
    check_details(panels, probabilities[2], probabilities[2].argmax())

    box = panels.frame.get_by_label("Follow another token")
    box.fill("bank")
    box.press("Enter")
    expect(panels.card("trace").locator("h2")).to_have_text("“bank” by layer")
    check_details(panels, probabilities[2], tokenizer.convert_tokens_to_ids("bank"))


def test_a_causal_models_column_names_the_token_that_it_follows_and_the_next(page, site):
    panels = open_lens(page, site, "gpt2", row=1)
    tokenizer, ids, probabilities = own_probabilities(site, "gpt2", ENGLISH[1])
    tokens = tokenizer.convert_ids_to_tokens(ids)
    cell(panels, LAST, 2).click()
    panels.press("ArrowRight")
    expect(headings(panels, 3)).to_have_text(tokens[3:5])
    expect(panels.card("top-tokens")).to_contain_text(f"For the token after “{tokens[3]}”")
    check_details(panels, probabilities[3], ids[4])
    panels.press("ArrowUp")
    expect(panels.card("top-tokens").locator("h2")).to_have_text(f"Top 5 at layer {LAST - 1}")


def test_xlnet_shows_only_what_is_masked_and_no_layer_0(page, site):
    panels = open_lens(page, site, "xlnet")
    expect(panels.card("lens").locator(".note")).to_contain_text("Mask a word")
    panels.card("lens").locator(".sentence span").first.click()
    expect(panels.card("lens").locator("tbody th")).to_have_text(["layer 1", "layer 2", "layer 3"])
    expect(panels.card("lens").locator("td.seen")).to_have_count(0)


def test_surprisal_and_perplexity_need_no_live_model(page, site, serve):
    _, ids, probabilities = own_probabilities(site, "gpt2", ENGLISH[2])
    bits = -np.log2(probabilities[np.arange(len(ids) - 1), ids[1:]])
    run = site.run("gpt2")
    with serve(site.folder / "runs") as url:
        panels = Panels(page, url, run="gpt2")
        panels.click("Predictions", "tab")
        expect(panels.card("lens").locator(".note")).to_contain_text("tb-export serve")
        listing = [int(line[0]) for line in panels.cells("perplexities")]
        assert listing == np.argsort(-run.rows["perplexity"].to_numpy()).tolist()

        panels.card("perplexities").get_by_text(ENGLISH[2]).click()
        panels.settle()
        tokens = panels.card("surprisal").locator(".token")
        first, *later = tokens.evaluate_all("all => all.map(one => [...one.children].map(line => line.textContent))")
        assert first[1:] == ["–", "–"]
        np.testing.assert_allclose([float(line[1]) for line in later], bits, atol=0.051)
        assert [line[2] for line in later] == run.store.row_tokens(2)["next_token"].to_pylist()[:-1]
        expect(panels.card("surprisal")).to_contain_text(f"Perplexity: {2 ** bits.mean():.1f}")
        assert f"perplexity is {2 ** bits.mean():.1f}" in panels.download("surprisal", "SVG").decode()
        expect(panels.frame.locator(".error")).to_have_count(0)
