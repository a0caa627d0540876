"""Drive the Transformer tab as a person would, and read what it draws."""

import base64
import io
import itertools
import urllib.parse

import matplotlib
import numpy as np
from PIL import Image
from playwright.sync_api import expect


class Panels:
    def __init__(self, page, url, **selection):
        self.page = page
        state = "".join(f"&p.transformer.{key}={urllib.parse.quote(str(value))}" for key, value in selection.items())
        page.goto("about:blank")
        page.goto(f"{url}#transformer{state}")
        self.frame = page.frame_locator('iframe[src*="name=transformer"]')
        self.settle()

    def settle(self):
        """Wait until every card shows the answer to the current selection."""
        expect(self.frame.locator(".card, main > .error").first).to_be_visible(timeout=20_000)
        for _ in range(2):
            self.frame.locator("body").evaluate(
                "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
            )
            expect(self.frame.locator('[aria-busy="true"]')).to_have_count(0, timeout=120_000)

    def card(self, name):
        return self.frame.locator(f'[data-card="{name}"]')

    def reveal(self, card):
        """Scroll to a card that is computed only once it is in sight."""
        self.card(card).scroll_into_view_if_needed()
        expect(self.card(card).get_by_text("CSV", exact=True).first).to_be_visible(timeout=60_000)
        self.settle()

    def expect_in_view(self, card):
        """Nearly all of the card, or of the window's worth of it, comes into sight without anybody scrolling."""
        self.settle()
        room = self.frame.locator("main").bounding_box()["height"]
        expect(self.card(card)).to_be_in_viewport(ratio=0.95 * min(1, room / self.card(card).bounding_box()["height"]))

    def click(self, text, role="button"):
        self.frame.get_by_role(role, name=text, exact=True).click()
        self.settle()

    def choose(self, label, option):
        self.frame.get_by_role("combobox", name=label, exact=True).select_option(label=option)
        self.settle()

    def press(self, key):
        self.frame.locator("nav").click(position={"x": 2, "y": 2})
        self.page.keyboard.press(key)
        self.settle()

    def cells(self, card):
        """The visible lines of a card's table."""
        lines = self.card(card).locator(".line:not(.head)")
        return lines.evaluate_all("lines => lines.map(line => [...line.children].map(cell => cell.textContent))")

    def shades(self, card, colours="viridis"):
        """A card's picture, with each pixel as its place along the colour scale, or NaN where it is clear."""
        address = self.card(card).locator("image.cells").get_attribute("href")
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGBA"), float)
        scale = 255 * matplotlib.colormaps[colours](np.arange(256))[:, :3]
        distinct, inverse = np.unique(pixels.reshape(-1, 4), axis=0, return_inverse=True)
        places = np.abs(distinct[:, None, :3] - scale).sum(2).argmin(1) / 255
        return np.where(distinct[:, 3] > 0, places, np.nan)[inverse].reshape(pixels.shape[:2])

    def curves(self, card):
        """By name, the values of a card's curves, read off their dots with the chart's own grid lines."""
        lines = self.card(card).locator("path.grid")
        grid = lines.evaluate_all("all => all.map(line => [line.getBBox().y, line.nextElementSibling.textContent])")
        fit = np.polyfit([y for y, _ in grid], [float(label.replace("−", "-")) for _, label in grid], 1)
        series = self.card(card).locator(".series")
        dots = series.evaluate_all(
            "all => all.map(g => [g.dataset.name, [...g.querySelectorAll('circle')].map(dot => dot.cy.baseVal.value)])"
        )
        return {name: np.polyval(fit, heights) for name, heights in dots if heights}

    def download(self, card, text):
        """CSV has a link of its own, and the other formats are in menus."""
        if not self.card(card).get_by_text(text, exact=True).count():
            menu = "Save the figure" if text in ("PDF", "SVG", "PNG") else "Save the table in another format"
            self.card(card).get_by_role("button", name=menu).click()
        with self.page.expect_download() as download:
            self.card(card).get_by_text(text, exact=True).click()
        return download.value.path().read_bytes()

    def collisions(self, card, texts):
        """The pairs of a card's texts, chosen by a selector, that overlap on screen."""
        boxes = (
            self.card(card)
            .locator(texts)
            .evaluate_all(
                "all => all.map(text => ({text: text.textContent, ...text.getBoundingClientRect().toJSON()}))"
            )
        )
        assert len(boxes) > 1
        return [
            (a["text"], b["text"])
            for a, b in itertools.combinations(boxes, 2)
            if a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]
        ]
