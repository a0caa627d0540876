"""Drive the stock projector as a person would."""

from playwright.sync_api import expect


class Projector:
    def __init__(self, page):
        self.page = page
        self.frame = page.frame_locator('iframe[src*="name=projector"]').frame_locator("iframe")

    def wait_for(self, points):
        expect(self.frame.locator("span.numDataPoints")).to_have_text(str(points), timeout=120_000)
        self.page.wait_for_timeout(300)
        expect(self.frame.locator("#notification-dialog")).to_be_hidden(timeout=120_000)

    def choose(self, menu, item):
        self.frame.locator(menu).click()
        self.frame.locator(menu).locator("paper-item").filter(has_text=item).first.click()
        expect(self.frame.locator(menu).locator("paper-item").first).to_be_hidden()

    def open_tensor(self, name, points):
        self.choose('vz-projector-data-panel paper-dropdown-menu:has-text("tensors found")', name)
        self.wait_for(points)

    def search(self, text, column="token"):
        self.choose("vz-projector-inspector-panel .search-by paper-dropdown-menu", column)
        self.frame.locator("#search-box input").fill(text)

    def bookmark(self, number):
        self.frame.locator("vz-projector-bookmark-panel input[type=radio]").nth(number).click()

    def state(self, expression):
        """Evaluate an expression of `p`, the projector's element."""
        return self.frame.locator("vz-projector").evaluate(f"p => {expression}")
