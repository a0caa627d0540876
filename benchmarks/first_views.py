"""Every panel on the 1,000,000-token run, from a cold server."""

import time

from benchmarks.browser import WINDOW, chromium_without_gpu, step
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table
from benchmarks.workbench import SIZES, workbench
from tb_plugin.plugin import STATIC
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

# Milliseconds since TensorBoard created our frame, until no card in sight is still blank.
DRAWN = """async () => {
  const inSight = card => card.getBoundingClientRect().top < innerHeight - 60;
  const blank = card => card.textContent.endsWith("Computing…") || !card.textContent;
  for (let calm = 0; calm < 2; calm < 2 && await new Promise(done => setTimeout(done, 20))) {
    const cards = [...document.querySelectorAll(".card")].filter(inSight);
    calm = cards.length && !cards.some(blank) ? calm + 1 : 0;
  }
  return performance.now();
}"""
LAST_ANSWER = "() => Math.max(...performance.getEntriesByType('resource').map(entry => entry.responseEnd))"

# What a person does next: (where, a key to press, or else a value to choose). With neither, it is a click.
LINES = [(f"main .line:not(.head) >> nth={line}", None, None) for line in (1, 2, 3)]
LAYERS = [("role=combobox[name='Layer']", None, layer) for layer in "321"]
STEPS = {
    "attention": [("body", "j", None)] * 3,
    "contextuality": [("body", "ArrowUp", None)] * 3,
    "geometry": [("body", "ArrowUp", None)] * 3,
    "compare": [("role=combobox[name='Layer of the words and rows']", None, layer) for layer in "321"] + LINES[:1],
    "probes": LAYERS,
    "training": [("input[type=range]", None, "0")],
}


class Unsettled(Panels):
    def settle(self) -> None:
        """The waiting is what is measured."""


def first_views(inputs: Inputs) -> None:
    """Each panel's first view and later steps in a browser, on the 1,000,000-token run."""
    bench, lines = workbench(inputs.work, max(SIZES)), []
    for panel in sorted(folder.name for folder in (STATIC / "panels").iterdir()):
        run = "series/step-000001" if panel == "training" else "tuned"
        bench.read_through()
        with tensorboard(bench.fresh()) as url, chromium_without_gpu() as browser:
            panels = Unsettled(browser.new_page(viewport=WINDOW), url, panel=panel, run=run)
            body = panels.frame.locator("body")
            line = {"panel": panel, "first view, s": body.evaluate(DRAWN) / 1000}
            Panels.settle(panels)
            if panels.frame.locator(".error").count():
                raise SystemExit(f"The {panel} panel shows: {panels.frame.locator('.error').all_inner_texts()}")
            line["last answer, s"], steps = body.evaluate(LAST_ANSWER) / 1000, []
            for where, key, value in STEPS.get(panel, LINES):
                time.sleep(1.5)  # a look at what is there
                steps.append(step(panels, panels.frame.locator(where), key, value)[0])
            lines.append(line | {"later steps, ms": ", ".join(f"{ms:.0f}" for ms in steps)})
    print_table("Panels at 1,000,000 tokens, from a cold server", lines)
