"""Time what a person does in the Transformer tab, from inside the page."""

import contextlib
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import sync_playwright

from tests.support.panels import Panels
from tests.support.tensorboard import find_chromium

WINDOW = {"width": 1500, "height": 950}

# Does one thing, and gives the milliseconds and the bytes until `watched` is no longer busy and has been painted.
STEP = """async (element, [key, text, watched]) => {
  const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  const type = element.matches("select") ? "change" : "input";
  performance.clearResourceTimings();
  const start = performance.now();
  if (key) element.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  else if (typeof text === "number") element.scrollTop = text * element.scrollHeight;
  else if (text) Object.assign(element, {value: text}).dispatchEvent(new Event(type, {bubbles: true}));
  else element.click();
  await (typeof text === "number" ? painted() : new Promise(done => setTimeout(done)));
  while (document.querySelector(`${watched}[aria-busy="true"]`)) await new Promise(done => setTimeout(done, 1));
  await painted();
  const bytes = performance.getEntriesByType("resource").reduce((sum, entry) => sum + entry.encodedBodySize, 0);
  return [performance.now() - start, bytes];
}"""


def step(panels: Panels, target: Any, key: str | None = None, text: Any = None, watched: str = "") -> list[float]:
    result = target.evaluate(STEP, [key, text, watched])
    panels.settle()
    return result


@contextlib.contextmanager
def chromium_without_gpu() -> Iterator[Any]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu", "--disable-background-networking"]
        )
