"""How quickly the Transformer tab answers in real TensorBoard and Chromium, with BERT-base.

A step is timed inside the page, from the click or key to the frame that shows its answer. No answer is cached.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import tb_export
from benchmarks.browser import WINDOW, chromium_without_gpu, step
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table
from tests.support.models import ENGLISH, Direct, save_model
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

MODEL = "bert-base-uncased"
SWITCHES = [
    "Hide special tokens",
    "Merge pieces into words",
    "Mean over heads",
    "Rollout",
    "Difference from",
]


def line(name, steps):
    times, sizes = zip(*steps, strict=True)
    return {"step": name, "median, ms": statistics.median(times), "worst, ms": max(times), "MB": max(sizes) / 1e6}


def passage(tokenizer, length, shift, opening=()):
    """The example sentences end to end, cut to this many tokens with the special ones."""
    text = " ".join([*opening, *ENGLISH[shift:], *ENGLISH * 4])
    ends = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)["offset_mapping"]
    return text[: ends[length - 3][1]]


def make_runs(logdir):
    options = {"checkpoint": False, "max_points": 1000}
    for length in (128, 512):
        if not (logdir / str(length)).exists():
            tokenizer = Direct(MODEL).tokenizer
            tb_export.export(MODEL, [passage(tokenizer, length, n) for n in range(6)], logdir, str(length), **options)
    if not (logdir / "rows").exists():
        rows = [{"text": f"{n} {ENGLISH[n % 16][:20]}", "group": str(n % 7)} for n in range(100_000)]
        with tempfile.TemporaryDirectory() as folder:
            model = save_model("bert", Path(folder), num_hidden_layers=1, num_attention_heads=1, hidden_size=8)
            tb_export.export(model, rows, logdir, "rows", layers="last", batch_tokens=16_384, **options)


def attention(page, url):
    for length in (128, 512):
        panels = Panels(page, url, run=length, panel="attention", layer=6)
        body, name = panels.frame.locator("body"), f"{length} tokens:"
        yield line(
            f"{name} next row, overview", [step(panels, body, "j", watched="[data-card=overview]") for _ in range(5)]
        )
        yield line(f"{name} next head", [step(panels, body, "ArrowRight") for _ in range(11)])
        yield line(f"{name} next layer", [step(panels, body, "ArrowDown") for _ in range(6)])
        yield line(f"{name} next token", [step(panels, body, "]") for _ in range(5)])
        for label in SWITCHES:
            box, steps = panels.frame.get_by_role("checkbox", name=label), {"[data-card=head]": [], "": []}
            for row, watched in enumerate([*steps] * 2):
                panels.frame.get_by_role("option", name=f"{row} ").and_(panels.frame.locator(".line")).first.click()
                panels.settle()
                steps[watched].append(step(panels, box, watched=watched))
                step(panels, box)
            yield line(f"{name} {label}, the head", steps["[data-card=head]"])
            yield line(f"{name} {label}, all in sight", steps[""])
        for view in ("Lines", "Top 5"):
            yield line(f"{name} {view}", [step(panels, panels.frame.get_by_role("button", name=view))])


def contextuality(page, url):
    panels = Panels(page, url, run=512, panel="contextuality")
    yield line("contextuality: next layer", [step(panels, panels.frame.locator("body"), "ArrowUp") for _ in range(8)])
    lines = panels.card("words").locator(".line:not(.head)")
    yield line("contextuality: another word", [step(panels, lines.nth(n)) for n in range(1, 6)])
    yield line("contextuality: adjust", [step(panels, panels.frame.get_by_role("checkbox", name="Adjust"))])


def rows(page, url):
    panels = Panels(page, url, run="rows", panel="attention")
    scroller, search = panels.frame.locator(".rows .virtual"), panels.frame.get_by_label("Search rows")
    yield line("100,000 rows: scroll anywhere", [step(panels, scroller, text=share / 10) for share in range(1, 11)])
    yield line("100,000 rows: next row", [step(panels, panels.frame.locator("body"), "j") for _ in range(10)])
    yield line(
        "100,000 rows: search", [step(panels, search, text=text) for text in ("t", "th", "the", "the b", "the ba")]
    )


def panels(inputs: Inputs) -> None:
    """Each step in the attention and contextuality panels, a list of 100,000 rows, and the plugin's start."""
    make_runs(inputs.work / "panels")
    with tensorboard(inputs.work / "panels") as url, chromium_without_gpu() as browser:
        page = browser.new_page(viewport=WINDOW)
        print_table("Steps", [found for part in (attention, contextuality, rows) for found in part(page, url)])
    start()


def start():
    program = (
        "import sys, time; sys.modules['tensorflow'] = None; from tensorboard import default, program\n"
        "from tensorboard.plugins.base_plugin import TBContext\n"
        "began = time.perf_counter()\n"
        "from tb_plugin.loader import TransformerLoader\n"
        "plugin = TransformerLoader().load(TBContext()); plugin.get_plugin_apps(); plugin.frontend_metadata()\n"
        "print(1000 * (time.perf_counter() - began))"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(3)]
    print(f"The plugin adds {statistics.median(times):.1f} ms to TensorBoard's start")
