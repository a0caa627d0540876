"""A shared page beside BertViz's, for all 144 heads of BERT-base on one row of 128 tokens.

Give `--node-modules DIR/node_modules` after:

    pip install --no-deps bertviz && pip install ipython
    npm install --prefix DIR d3@5.7.0 jquery@2.1.0 requirejs@2.3.6
"""

import time
from pathlib import Path

import torch

import tb_export
from benchmarks.browser import WINDOW, chromium_without_gpu
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table
from benchmarks.panels import MODEL, passage
from tests.support.models import Direct

# The example sentences have no word of several pieces, and without one a page would not record its maps of words.
OPENING = [
    "Unsurprisingly, the riverbank's floodplain was waterlogged, so the hydrologists rescheduled their fieldwork."
]
LIBRARIES = {"require": "requirejs/require.js", "d3": "d3/dist/d3.min.js", "jquery": "jquery/dist/jquery.min.js"}
OURS_DRAWN = ["[data-card=overview] image.cells", "[data-card=head] image.cells"]
THEIRS_DRAWN = ["#vis svg line"]
PAINTED = """async selectors => {
  while (!selectors.every(selector => document.querySelector(selector))) await new Promise(requestAnimationFrame);
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
}"""


def seconds_to_draw(file: Path, drawn: list[str], node_modules: Path) -> float:
    """In a new browser, from opening the file to the frame that shows every head."""

    def serve(route):  # where BertViz would use a CDN
        route.fulfill(path=node_modules / LIBRARIES[route.request.url.rpartition("/")[2].partition(".")[0]])

    with chromium_without_gpu() as browser:
        page = browser.new_page(viewport=WINDOW)
        page.route(lambda url: not url.startswith(("file:", "data:")), serve)
        began = time.perf_counter()
        page.goto(file.as_uri(), wait_until="commit")
        page.evaluate(PAINTED, drawn)
        return time.perf_counter() - began


def bertviz(inputs: Inputs) -> None:
    """Each page's size, and the time to write it from the model's results and to draw it."""
    node_modules = inputs.file("node_modules")
    from bertviz import model_view

    direct = Direct(MODEL)
    text = passage(direct.tokenizer, 128, 0, OPENING)
    ids, _, maps = direct(text)
    run = tb_export.load_model(MODEL).run(text)
    assert len(ids) == len(run.tokens) == 128
    layers = [torch.from_numpy(layer[None]) for layer in maps]
    tokens = direct.tokenizer.convert_ids_to_tokens(ids)
    ways = {
        "tb-export": (lambda: run.show().html, OURS_DRAWN),
        "BertViz": (lambda: model_view(layers, tokens, html_action="return").data, THEIRS_DRAWN),
    }
    lines = []
    for name, (write, drawn) in ways.items():
        file = inputs.work / f"{name}.html"
        began = time.perf_counter()
        file.write_text(write(), "utf-8")
        line = {"page": name, "MB": file.stat().st_size / 1e6, "written, s": time.perf_counter() - began}
        lines.append(line | {"drawn, s": seconds_to_draw(file, drawn, node_modules)})
    ours, theirs = lines
    ratios = {key: theirs[key] / ours[key] for key in list(ours)[1:]}
    print_table("All 144 heads of a row of 128 tokens", [*lines, {"page": "BertViz / tb-export"} | ratios])
    print("\nThe targets: under 6 MB, and drawn at least 20 times sooner.")
