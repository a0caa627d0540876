"""The geometry panel beside the stock projector."""

import shutil
import statistics
import time

from playwright.sync_api import expect

import tb_export
from benchmarks.browser import WINDOW, chromium_without_gpu
from benchmarks.inputs import Inputs, invent_sentences, random_model
from benchmarks.measure import print_table, timed
from benchmarks.workbench import workbench
from tests.support.panels import Panels
from tests.support.projector import Projector
from tests.support.tensorboard import chromium, tensorboard

# Milliseconds since our frame was created, once the map holds its points and has been painted.
DRAWN = """async () => {
  while (!document.querySelector(".scatter canvas")) await new Promise(done => setTimeout(done, 5));
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  return performance.now();
}"""
# Drags the map, a step a frame, and gives the frames a second.
PAN = """async surface => {
  const send = (type, x) => surface.dispatchEvent(new PointerEvent(type, {clientX: x, clientY: 400, pointerId: 1}));
  send("pointerdown", 500);
  const start = performance.now();
  for (let frame = 1; frame <= 60; frame++) {
    send("pointermove", 510 + frame);
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  }
  return 60_000 / (performance.now() - start);
}"""


def geometry(inputs: Inputs) -> None:
    """100,000 tokens of width 768 from cold, beside the projector; a neighbour query; panning 1,000,000 tokens."""
    work = inputs.work
    rows = invent_sentences(99_000)
    model = random_model(work / "wide", "bert", rows, num_hidden_layers=1, intermediate_size=64)
    options = {"layers": "last", "max_points": 100_000, "attention_budget": 0, "checkpoint": False}
    run = tb_export.export(model, rows, work / "wide-runs", **options)
    line = {"tokens": len(run.tokens)}
    with tensorboard(run.path.parent) as url:
        with chromium_without_gpu() as browser:
            page = browser.new_page(viewport=WINDOW)
            page.goto(f"{url}#transformer&p.transformer.panel=geometry")
            line["map from cold, s"] = (
                page.frame_locator('iframe[src*="name=transformer"]').locator("body").evaluate(DRAWN) / 1000
            )
        with chromium() as browser:
            page = browser.new_page(viewport=WINDOW)
            page.goto(f"{url}#projector")
            began, projector = time.perf_counter(), Projector(page)
            projector.wait_for(run.manifest.tensors[0].points)
            expect(projector.frame.locator("#total-variance")).to_contain_text("%", timeout=300_000)
            line["stock projector, s"] = time.perf_counter() - began

    shutil.rmtree(run.path / "cache")
    run = tb_export.open_run(run.path)
    times = [1000 * timed(lambda: run.neighbours(index, 1)) for index in range(5, 16)]  # noqa: B023
    line |= {"first neighbour query, ms": times[0], "later ones, ms": statistics.median(times[1:])}

    with tensorboard(workbench(work, 1_000_000).fresh()) as url, chromium_without_gpu() as browser:
        panels = Panels(browser.new_page(viewport=WINDOW), url, panel="geometry")
        time.sleep(3)
        line["panning 1,000,000, frames/s"] = panels.frame.locator(".surface").evaluate(PAN)
        expect(panels.frame.get_by_role("button", name="Show all")).to_be_visible()  # so the map did move
    print_table("Geometry", [line])
