"""Labels that could run into each other."""

import torch
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tests.support.models import ENGLISH
from tests.support.panels import Panels


def test_long_tick_labels_clear_the_axis_title(page, serve, tiny, tmp_path):
    model, generator = hf.AutoModel.from_pretrained(tiny("bert")), torch.Generator().manual_seed(0)
    for step in (0, 1):
        tb_export.export(model, ["The bank closed."], tmp_path, "tuning", step=step)
        for weight in model.parameters():
            weight.data += 1e-4 * torch.randn(weight.shape, generator=generator)
    with serve(tmp_path) as url:
        Panels(page, url, panel="training", run="tuning/step-000001")
        frame = page.frame_locator("iframe")
        expect(frame.get_by_text("1 row,")).to_be_visible()
        chart = frame.locator('svg[aria-label^="moved"]')
        title, tick = chart.locator(".axis-title").last, chart.locator('text[text-anchor="end"]').last
        assert len(tick.text_content()) > 6
        assert title.bounding_box()["x"] + title.bounding_box()["width"] <= tick.bounding_box()["x"]


def test_a_deep_models_layer_names_keep_apart(page, serve, tiny, tmp_path):
    model = hf.AutoModel.from_config(hf.AutoConfig.from_pretrained(tiny("bert"), num_hidden_layers=12))
    tb_export.export(model, ENGLISH, tmp_path, "deep", checkpoint=False)
    with serve(tmp_path) as url:
        panels = Panels(page, url, panel="compare", run="deep", against="deep")
        expect(panels.card("cka").locator(".column-label")).to_have_text(["lookup", *map(str, range(13))])
        assert panels.collisions("cka", ".column-label") == []
