"""How quickly a typed sentence is shown, in real TensorBoard and Chromium with BERT-base on the CPU."""

import os
import statistics
import sys
import time

import torch
import transformers as hf

import tb_export
from benchmarks.browser import WINDOW, chromium_without_gpu
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table, timed
from benchmarks.panels import MODEL, passage
from tests.support.models import ENGLISH
from tests.support.panels import Panels
from tests.support.tensorboard import serving

TOKENS = 25
ALLOWED_MS = 200

# Milliseconds from Enter to the frame after the overview's picture has changed and been decoded.
ENTER = """async field => {
  const picture = () => document.querySelector('[data-card="overview"] image.cells')?.getAttribute("href");
  const before = picture();
  const start = performance.now();
  field.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true, cancelable: true}));
  while (!picture() || picture() === before) {
    const failure = document.querySelector('.text-box [role="alert"]');
    if (failure) throw new Error(failure.textContent);
    await new Promise(done => setTimeout(done, 1));
  }
  await document.querySelector('[data-card="overview"] image.cells').decode();
  await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


@torch.inference_mode()
def bare_pass(texts: list[str]) -> float:
    """The median milliseconds of transformers' own forward pass, with nothing kept."""
    tokenizer = hf.AutoTokenizer.from_pretrained(MODEL)
    model = hf.AutoModel.from_pretrained(MODEL)
    rows = [tokenizer(text, return_tensors="pt")["input_ids"] for text in texts]
    assert {row.numel() for row in rows} == {TOKENS}
    return 1000 * statistics.median([timed(model, row) for row in rows][1:])


def typed_text(inputs: Inputs) -> None:
    """From Enter to all 144 heads painted, beside a bare forward pass."""
    logdir = inputs.work / "typed"
    if not (logdir / "bert").exists():
        tb_export.export(MODEL, ENGLISH, logdir, "bert", checkpoint=False)
    tokenizer = hf.AutoTokenizer.from_pretrained(MODEL)
    texts = [passage(tokenizer, TOKENS, shift) for shift in range(12)]
    bare = bare_pass(texts)
    command = [sys.executable, "-P", "-m", "tb_export", "serve", logdir, "--port", "0"]
    with serving(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}) as url, chromium_without_gpu() as browser:
        panels = Panels(browser.new_page(viewport=WINDOW), url, run="bert", panel="attention", overview="large")
        field = panels.frame.get_by_label("Your sentence")
        times = []
        for text in texts:
            field.fill(text)
            time.sleep(0.5)  # a person takes longer to type
            times.append(field.evaluate(ENTER))
            panels.settle()
    first, *later = times
    line = {"bare pass, ms": bare, "allowed, ms": bare + ALLOWED_MS}
    line |= {"median, ms": statistics.median(later), "worst, ms": max(later), "first, with loading, s": first / 1000}
    print_table(f"From Enter to all 144 heads painted, {TOKENS} tokens", [line])
