"""How long probing every layer takes, and how the ablation's token rate compares with the export's."""

import time

import tb_export
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table
from tb_export.base.progress import MODEL_STAGE

CLARKS_RELATIONS = ("obj", "det", "amod", "nsubj", "nmod:poss")


class Rate:
    """Tokens a second in the model stage, from its progress reports."""

    def __init__(self) -> None:
        self.began = self.rate = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage == MODEL_STAGE:
            self.began = self.began or time.perf_counter()
            self.rate = done / max(time.perf_counter() - self.began, 1e-9)


def probes(inputs: Inputs) -> None:
    """Probes of a Chinese treebank and, if --corpus is a treebank, the heads of Clark et al. (2019)."""
    logdir, options = inputs.work / "probed", {"checkpoint": False, "max_points": 100}
    run = tb_export.export("bert-base-chinese", inputs.file("chinese"), logdir, attention_budget=0, **options)
    for target in ("segmentation", "upos"):
        began = time.perf_counter()
        table = run.probe(target).select(["layer", "accuracy", "f1", "control_accuracy"])
        print_table(f"Probing for {target}: {time.perf_counter() - began:.1f} s", table.to_pylist())
    if inputs.file("corpus").suffix == ".conllu":
        run = tb_export.export("bert-base-uncased", inputs.file("corpus"), logdir, layers="last", **options)
        began = time.perf_counter()
        lines = [line for line in run.syntax().to_pylist() if line["relation"] in CLARKS_RELATIONS]
        print_table(f"Scoring every head on every relation: {time.perf_counter() - began:.1f} s", lines)


def ablation(inputs: Inputs) -> None:
    """GPT-2 over two windows of running text, beside an export of that text."""
    model, corpus, logdir = "gpt2", inputs.file("text"), inputs.work / "ablated"
    ablated = Rate()
    result = tb_export.ablate(model, corpus, logdir, windows=2, progress=ablated)
    print(f"\nAblation: {ablated.rate:,.0f} tokens/s over {result.record.tokens:,} tokens")
    length = result.record.context + result.record.targets
    text = corpus.read_text("utf-8")[: 4 * result.record.tokens]
    corpora = {
        f"rows of {length:,} tokens, as the ablation reads": [" ".join(text.split())],
        "its own lines": text.split("\n"),
    }
    for name, rows in corpora.items():
        exported = Rate()
        options = {"checkpoint": False, "max_points": 100, "max_length": length, "plain_specials": True}
        tb_export.export(model, {"text": rows}, logdir, progress=exported, **options)
        print(f"Export of the text in {name}: {exported.rate:,.0f} tokens/s; ratio {ablated.rate / exported.rate:.2f}")
