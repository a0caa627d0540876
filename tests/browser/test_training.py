"""The compare, predictions and training panels, the step slider and the other kinds of map, against the Python API."""

import numpy as np
import pytest
import torch
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tb_export.reports.spreadsheets import csv_bytes
from tests.support.models import ENGLISH, save_classifier, save_model
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

CORPUS = [{"text": text, "label": ("no", "yes")[n % 3 == 0], "mood": "ab"[n % 2]} for n, text in enumerate(ENGLISH)]
STEPS = [0, 10, 200]
SHADE = 0.012


@pytest.fixture(scope="module")
def site(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    model = hf.AutoModelForSequenceClassification.from_pretrained(
        save_classifier("bert", folder / "bert", ["no", "yes"])
    )
    runs = {}
    for step in STEPS:
        runs[step] = tb_export.export(model, CORPUS, folder / "runs", "tuning", step=step, gradients=True)
        for weight in model.parameters():
            weight.data += 0.03 * torch.randn_like(weight)
    pairs = [{"text": ENGLISH[0], "text_pair": "a bank"}]
    runs["t5"] = tb_export.export(save_model("t5", folder / "t5"), pairs, folder / "runs", "t5", checkpoint=False)
    tb_export.export(tiny("gpt2"), CORPUS, folder / "runs", "gpt2", checkpoint=False)
    with tensorboard(folder / "runs") as url:
        yield url, runs


def diverging(values):
    return (values / np.abs(values).max() + 1) / 2


def test_the_difference_view(page, site):
    url, runs = site
    panels = Panels(page, url, panel="compare", run="tuning/step-000200", row=2)
    comparison = tb_export.compare(runs[0], runs[200])
    ranked = comparison.heads().to_pylist()
    assert [line[1] for line in panels.cells("heads")][:5] == [f"{h['layer']}-{h['head']}" for h in ranked[:5]]
    for place in (0, 3):
        maps = comparison.attention(2, ranked[place]["layer"], ranked[place]["head"])
        np.testing.assert_allclose(panels.shades("difference", "RdBu_r"), diverging(maps.difference), atol=0.04)
        peak = max(maps.a.values.max(), maps.b.values.max())
        np.testing.assert_allclose(panels.shades("a"), np.sqrt(maps.a.values / peak), atol=SHADE)
        panels.card("heads").locator(".line:not(.head)").nth(3).click()
        panels.settle()
    np.testing.assert_allclose(panels.shades("cka").ravel(), comparison.cka()["cka"], atol=SHADE)
    np.testing.assert_allclose(panels.curves("layers")["moved (1 − cosine)"], comparison.layers()["moved"], atol=1e-3)
    panels.reveal("structure")
    purities = comparison.structure().to_pylist()[: len(comparison.pairs)]
    np.testing.assert_allclose(panels.curves("structure")["B"], [line["b"] for line in purities], atol=1e-3)

    panels.choose("Compared with (A)", "gpt2")
    expect(panels.card("no-heads")).to_contain_text("do not descend from the same weights")
    panels.choose("Compared with (A)", "t5/encoder")
    expect(panels.card("pair")).to_contain_text("runs of different texts")


def test_a_cell_of_the_confusion_matrix_lists_its_rows_and_opens_their_attention(page, site):
    url, runs = site
    panels, run = Panels(page, url, panel="predictions", run="tuning/step-000010"), runs[10]
    cells = run.confusion().to_pylist()
    counts = panels.card("confusion").locator(".in-cell")
    assert counts.all_text_contents() == [str(cell["count"]) for cell in cells]
    wrong = [row["prediction"] for row in run.rows.to_pylist() if row["label"] != row["prediction"]]
    expect(panels.card("listing").locator(".wrong")).to_have_text(wrong)
    expect(panels.card("confusion")).to_contain_text(f"{1 - len(wrong) / len(CORPUS):.1%} of {len(CORPUS)} rows")
    place = max((1, 2), key=lambda place: cells[place]["count"])
    box = counts.nth(place).bounding_box()
    page.mouse.click(box["x"] + 2, box["y"] + 2)
    panels.settle()
    wanted = cells[place]["gold"], cells[place]["predicted"]
    rows = [row["row"] for row in run.rows.to_pylist() if (row["label"], row["prediction"]) == wanted]
    assert rows and [int(line[0]) for line in panels.cells("listing")] == rows
    panels.card("listing").locator(".line:not(.head)").last.click()
    panels.settle()
    panels.click("Open its attention")
    panels.click("Weight by the gradient", "checkbox")
    weighted = run.gradients(rows[-1], 1)[0]
    np.testing.assert_allclose(
        panels.shades("head", "RdBu_r"), diverging(np.sign(weighted) * np.abs(weighted) ** 0.5), atol=0.04
    )


def test_unclear_labels_are_asked_about(page, site):
    url, runs = site
    panels = Panels(page, url, panel="predictions", run="tuning/step-000010", label_column="mood")
    expect(panels.card("confusion")).to_contain_text("Which of the model's labels")
    panels.choose("a stands for", "yes")
    panels.choose("b stands for", "no")
    counts = runs[10].confusion("mood", "a=yes,b=no")["count"].to_pylist()
    assert panels.card("confusion").locator(".in-cell").all_text_contents() == list(map(str, counts))
    page.errors[:] = [error for error in page.errors if "400" not in error]


def test_the_step_slider_keeps_the_view_and_moves_through_the_snapshots(page, site):
    url, runs = site
    panels = Panels(page, url, panel="attention", run="gpt2", row=3, layer=2, head=4)
    panels.choose("Run", "tuning")
    slider = panels.frame.get_by_role("slider", name="Run: step")
    for step in reversed(STEPS):
        expect(slider).to_have_attribute("aria-valuetext", str(step))
        maps = runs[step].attention(3, 2)[3]
        np.testing.assert_allclose(panels.shades("head"), np.sqrt(maps / maps.max()), atol=SHADE)
        panels.press(",")

    panels.click("Training", "tab")
    anisotropy = [runs[step].contextuality()["anisotropy"][-1].as_py() for step in STEPS]
    np.testing.assert_allclose(panels.curves("anisotropy")["layer 3"], anisotropy, atol=1e-3)
    moved = [tb_export.compare(runs[0], runs[step]).layers()["moved"][-1].as_py() for step in STEPS]
    np.testing.assert_allclose(panels.curves("moved")["layer 3"], moved, atol=1e-3)
    assert panels.download("anisotropy", "CSV") == csv_bytes(runs[0].steps())
    panels.press(".")
    expect(slider).to_have_attribute("aria-valuetext", "10")
    tags = page.request.get(f"{url.rstrip('/')}/data/plugin/scalars/scalars?run=tuning&tag=tb-export/anisotropy").json()
    np.testing.assert_allclose([point[1:] for point in tags], list(zip(STEPS, anisotropy, strict=True)), atol=1e-6)


def test_cross_attention(page, site):
    url, runs = site
    panels = Panels(page, url, panel="attention", run="t5/decoder", layer=2, head=1)
    panels.click("Rollout", "checkbox")
    panels.click("Cross-attention", "checkbox")
    for absent in ("Rollout", "Weight by the gradient"):
        expect(panels.frame.get_by_role("checkbox", name=absent)).to_have_count(0)
    maps = runs["t5"].cross_attention(0, 2)[0]
    np.testing.assert_allclose(panels.shades("head"), np.sqrt(maps / maps.max()), atol=SHADE)
    assert (
        panels.card("sentence").locator(".sentence span").all_text_contents()
        == runs["t5"].encoder.tokens["token"].to_pylist()
    )
