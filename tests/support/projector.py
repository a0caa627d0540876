"""Drive the stock projector as a person would."""

import numpy as np
from google.protobuf import text_format
from playwright.sync_api import expect
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig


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
        self.frame.locator(f'paper-icon-button[icon="radio-button-unchecked"][data-index="{number}"]').click()

    def state(self, expression):
        """Evaluate an expression of `p`, the projector's element."""
        return self.frame.locator("vz-projector").evaluate(f"p => {expression}")


def read_tensors(run):
    """By name: each tensor of the projector's config, and its metadata as a list of dicts."""
    config = text_format.Parse((run.path / "projector_config.pbtxt").read_text(), ProjectorConfig())
    tensors = {}
    for embedding in config.embeddings:
        header, *lines = (run.path / embedding.metadata_path).read_bytes().decode().split("\n")[:-1]
        labels = [dict(zip(header.split("\t"), line.split("\t"), strict=True)) for line in lines]
        tensor = np.fromfile(run.path / embedding.tensor_path, np.float32).reshape(embedding.tensor_shape)
        tensors[embedding.tensor_name] = tensor, labels
    return tensors
