"""How quickly the Transformer tab answers in real TensorBoard and Chromium, with BERT-base.

    python -m benchmarks.panels [--parts attention,contextuality,rows,start] [--logdir KEEP_THE_RUNS_HERE]

A step is timed inside the page, from the click or key to the frame that shows its answer. No answer is cached.

To time BertViz beside it, give `--parts bertviz --node-modules DIR/node_modules` after:

    pip install --no-deps bertviz && pip install ipython
    npm install --prefix DIR d3@5.7.0 jquery@2.1.0 requirejs@2.3.6
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import tb_export
from tests.support.models import ENGLISH, Direct, save_model
from tests.support.panels import Panels
from tests.support.tensorboard import chromium, find_chromium, tensorboard

MODEL = "bert-base-uncased"
WINDOW = {"width": 1500, "height": 950}
SWITCHES = ["Hide special tokens", "Merge pieces into words", "Mean over heads", "Rollout", "What is unusual here"]

# Does one thing, and gives the milliseconds and the bytes until `watched` is no longer busy and has been painted.
STEP = """async (element, [key, text, watched]) => {
  const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  performance.clearResourceTimings();
  const start = performance.now();
  if (key) element.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  else if (typeof text === "number") element.scrollTop = text * element.scrollHeight;
  else if (text) Object.assign(element, {value: text}).dispatchEvent(new Event("input", {bubbles: true}));
  else element.click();
  await (typeof text === "number" ? painted() : new Promise(done => setTimeout(done)));
  while (document.querySelector(`${watched}[aria-busy="true"]`)) await new Promise(done => setTimeout(done, 1));
  await painted();
  const bytes = performance.getEntriesByType("resource").reduce((sum, entry) => sum + entry.encodedBodySize, 0);
  return [performance.now() - start, bytes];
}"""


def step(panels, target, key=None, text=None, watched=""):
    result = target.evaluate(STEP, [key, text, watched])
    panels.settle()
    return result


def show(name, steps):
    times, sizes = zip(*steps, strict=True)
    print(f"{name:52} median {statistics.median(times):5.0f} ms, worst {max(times):5.0f} ms, {max(sizes) / 1e6:.2f} MB")


def passage(tokenizer, length, shift):
    """The example sentences end to end, cut to this many tokens with the special ones."""
    text = " ".join(ENGLISH[shift:] + ENGLISH * 4)
    ends = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    return text[: ends[length - 3][1]]


def make_runs(logdir, parts):
    options = {"checkpoint": False, "max_points": 1000}
    for length in (128, 512) if {"attention", "contextuality"} & parts else ():
        if not (logdir / str(length)).exists():
            tokenizer = Direct(MODEL).tokenizer
            tb_export.export(MODEL, [passage(tokenizer, length, n) for n in range(6)], logdir, str(length), **options)
    if "rows" in parts and not (logdir / "rows").exists():
        rows = [{"text": f"{n} {ENGLISH[n % 16][:20]}", "group": str(n % 7)} for n in range(100_000)]
        with tempfile.TemporaryDirectory() as folder:
            model = save_model("bert", Path(folder), num_hidden_layers=1, num_attention_heads=1, hidden_size=8)
            tb_export.export(model, rows, logdir, "rows", layers="last", batch_tokens=16_384, **options)


def attention(page, url):
    for length in (128, 512):
        panels = Panels(page, url, run=length, panel="attention", layer=6)
        body, name = panels.frame.locator("body"), f"{length} tokens:"
        show(f"{name} next row, overview", [step(panels, body, "j", watched="[data-card=overview]") for _ in range(5)])
        show(f"{name} next head", [step(panels, body, "ArrowRight") for _ in range(11)])
        show(f"{name} next layer", [step(panels, body, "ArrowDown") for _ in range(6)])
        show(f"{name} next token", [step(panels, body, "]") for _ in range(5)])
        for label in SWITCHES:
            box, steps = panels.frame.get_by_role("checkbox", name=label), {"[data-card=head]": [], "": []}
            for row, watched in enumerate([*steps] * 2):
                panels.frame.get_by_role("option", name=f"{row} ").and_(panels.frame.locator(".line")).first.click()
                panels.settle()
                steps[watched].append(step(panels, box, watched=watched))
                step(panels, box)
            show(f"{name} {label}, the head", steps["[data-card=head]"])
            show(f"{name} {label}, all in sight", steps[""])
        for view in ("Lines", "Top 5"):
            show(f"{name} {view}", [step(panels, panels.frame.get_by_role("button", name=view))])


def contextuality(page, url):
    panels = Panels(page, url, run=512, panel="contextuality")
    show("contextuality: next layer", [step(panels, panels.frame.locator("body"), "ArrowUp") for _ in range(8)])
    lines = panels.card("words").locator(".line:not(.head)")
    show("contextuality: another word", [step(panels, lines.nth(line)) for line in range(1, 6)])
    show("contextuality: adjust", [step(panels, panels.frame.get_by_role("checkbox", name="Adjust"))])


def rows(page, url):
    panels = Panels(page, url, run="rows", panel="attention")
    scroller, search = panels.frame.locator(".rows .virtual"), panels.frame.get_by_label("Search rows")
    show("100,000 rows: scroll anywhere", [step(panels, scroller, text=share / 10) for share in range(1, 11)])
    show("100,000 rows: next row", [step(panels, panels.frame.locator("body"), "j") for _ in range(10)])
    show("100,000 rows: search", [step(panels, search, text=text) for text in ("t", "th", "the", "the b", "the ba")])


def bertviz(page, node_modules):
    """Its libraries come from `node_modules`, where it would use a CDN."""
    import torch
    from bertviz import model_view

    direct = Direct(MODEL)
    ids, _, maps = direct(passage(direct.tokenizer, 128, 0))
    began = time.perf_counter()
    layers = [torch.from_numpy(layer[None]) for layer in maps]
    html = model_view(layers, direct.tokenizer.convert_ids_to_tokens(ids), html_action="return").data
    written = time.perf_counter()
    libraries = {"require": "requirejs/require.js", "d3": "d3/dist/d3.min.js", "jquery": "jquery/dist/jquery.min.js"}

    def serve(route):
        route.fulfill(path=node_modules / libraries[route.request.url.rpartition("/")[2].partition(".")[0]])

    page.route(lambda url: not url.startswith("file:"), serve)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "view.html").write_text(html, "utf-8")
        page.goto(file.as_uri(), wait_until="commit")
        page.wait_for_function("document.querySelector('#vis svg line')", timeout=100_000)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    drawn = time.perf_counter() - written
    print(f"BertViz, 128 tokens: {len(html) / 1e6:.0f} MB, written in {written - began:.1f} s, drawn in {drawn:.1f} s")


def start():
    program = (
        "import sys, time; sys.modules['tensorflow'] = None; from tensorboard import default, program\n"
        "began = time.perf_counter()\n"
        "from tb_plugin.loader import TransformerLoader\n"
        "plugin = TransformerLoader().load(None); plugin.get_plugin_apps(); plugin.frontend_metadata()\n"
        "print(1000 * (time.perf_counter() - began))"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3)]
    print(f"The plugin adds {statistics.median(times):.1f} ms to TensorBoard's start")


@contextlib.contextmanager
def chromium_without_gpu():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu", "--disable-background-networking"]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", default="attention,contextuality,rows,start")
    parser.add_argument("--logdir", type=Path)
    parser.add_argument("--node-modules", type=Path, default=Path("node_modules"))
    parser.add_argument("--disable-gpu", action="store_true", help="paint on the CPU, not through an emulated GPU")
    arguments = parser.parse_args()
    launch = chromium_without_gpu if arguments.disable_gpu else chromium
    parts = set(arguments.parts.split(","))
    with tempfile.TemporaryDirectory() as scratch, launch() as browser:
        logdir, page = arguments.logdir or Path(scratch), browser.new_page(viewport=WINDOW)
        make_runs(logdir, parts)
        with tensorboard(logdir) as url:
            for part in (attention, contextuality, rows):
                if part.__name__ in parts:
                    part(page, url)
        if "start" in parts:
            start()
        if "bertviz" in parts:
            bertviz(page, arguments.node_modules)


if __name__ == "__main__":
    main()
