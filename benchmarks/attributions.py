"""Head patching against a plain loop and TransformerLens, and integrated gradients in Python and in the tab.

TransformerLens is no dependency. Install it in an environment of its own, and name that with --transformer-lens.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf

import tb_export
from benchmarks.browser import WINDOW, chromium_without_gpu, step
from benchmarks.inputs import Inputs
from benchmarks.live import medians
from benchmarks.measure import print_table, timed
from tb_export.analysis.predictions.attributions import Explanation
from tests.support.attributions import encode, plain_effects
from tests.support.models import EXAMPLES
from tests.support.panels import Panels
from tests.support.tensorboard import serving

TEXT = "When Mary and John went to the store, John gave a drink to"
QUESTION = TEXT, TEXT.replace("John gave", "Mary gave"), " Mary", " John"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@contextlib.contextmanager
def transformer_lens(python: Path) -> Iterator[Callable[[], Any]]:
    """Its process stays, so that loading is not timed and it can take turns with the others."""
    command = [python, Path(__file__).with_name("transformer_lens_patching.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def patch() -> Any:
            print(json.dumps(QUESTION), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield patch


def patching(inputs: Inputs) -> None:
    """All 144 heads of GPT-2, on the sentence of Wang et al. (2023)."""
    live = tb_export.load_model("gpt2", device="cpu")
    model, tokenizer = hf.AutoModelForCausalLM.from_pretrained("gpt2"), hf.AutoTokenizer.from_pretrained("gpt2")
    text, contrast = (encode(model, tokenizer, one) for one in QUESTION[:2])
    target, foil = (tokenizer(token)["input_ids"][0] for token in QUESTION[2:])

    def difference(output: Any) -> torch.Tensor:
        return output.logits[0, -1, target] - output.logits[0, -1, foil]

    ways = {
        "model.patch_heads": lambda: live.patch_heads(*QUESTION)["effect"],
        "a loop with one pass a head": partial(plain_effects, model, text, contrast, difference),
    }
    effects = {}
    with contextlib.ExitStack() as stack:
        if python := inputs.files["transformer_lens"]:
            ways["TransformerLens"] = stack.enter_context(transformer_lens(python))
        times = medians({name: lambda name=name: effects.update({name: ways[name]()}) for name in ways}, 3)
    lines = []
    for name, ms in times.items():
        gap = np.abs(np.ravel(effects[name]) - effects["model.patch_heads"]).max()
        ratio = ms / times["model.patch_heads"]
        lines.append({"way": name, "s": ms / 1000, "ratio": ratio, "largest difference in an effect": f"{gap:.1e}"})
    print_table(f"Patching GPT-2's 144 heads, {text['input_ids'].numel()} tokens", lines)


def explaining(inputs: Inputs) -> None:
    """The example reviews, from a call or from a click on a row until its words are painted."""
    logdir = inputs.work / "explaining"
    if not (logdir / "reviews").exists():
        tb_export.export(CLASSIFIER, EXAMPLES / "reviews.tsv", logdir, "reviews", checkpoint=False)
    run = tb_export.open_run(logdir / "reviews")
    model = tb_export.load_model(run, device="cpu")
    model.explain(row=0)  # imports Captum
    command = [sys.executable, "-P", "-m", "tb_export", "serve", logdir, "--port", "0"]
    tables, calls, clicks = [], [], []
    with serving(command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}) as url, chromium_without_gpu() as browser:
        panels = Panels(browser.new_page(viewport=WINDOW), url, run="reviews", panel="predictions")
        entries = panels.card("listing").locator(".line:not(.head)")
        first, _ = step(panels, entries.first)
        for row in range(1, len(run.rows)):
            calls.append(timed(lambda row: tables.append(model.explain(row=row)), row))
            clicks.append(step(panels, entries.nth(row))[0] / 1000)
    facts = list(map(Explanation.of, tables))
    measures = {
        "tokens": [len(table) for table in tables],
        "steps": [one.steps for one in facts],
        "error of the sum, %": [100 * one.error for one in facts],
        "model.explain, s": calls,
        "click to painted, s": clicks,
    }
    summaries = {"median": statistics.median, "worst": max}
    lines = [{"": name} | {key: of(values) for key, values in measures.items()} for name, of in summaries.items()]
    lines.append({"": "first, with loading", "click to painted, s": first / 1000})
    print_table(f"Integrated gradients of {len(calls)} reviews, with DistilBERT", lines)
