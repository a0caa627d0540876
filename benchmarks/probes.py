"""How long probing every layer takes, and how the ablation's token rate compares with the export's.

    python benchmarks/probes.py --chinese zh_pud-ud-test.conllu --english en_pud-ud-test.conllu --text valid.txt

Each corpus is optional. The first two are Universal Dependencies treebanks, and their scores are printed too: for
word segmentation, and for the heads of Clark et al. (2019). The third is running text, such as WikiText-2.
"""

import argparse
import tempfile
import time
from pathlib import Path

import tb_export
from tb_export.cli.terminal import print_table
from tb_export.progress import MODEL_STAGE

CLARKS_RELATIONS = ("obj", "det", "amod", "nsubj", "nmod:poss")


class Rate:
    """Tokens a second in the model stage, from its progress reports."""

    def __init__(self) -> None:
        self.began = self.rate = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage == MODEL_STAGE:
            self.began = self.began or time.perf_counter()
            self.rate = done / max(time.perf_counter() - self.began, 1e-9)


def probes(corpus: Path, logdir: str) -> None:
    run = tb_export.export("bert-base-chinese", corpus, logdir, checkpoint=False, attention_budget=0, max_points=100)
    for target in ("segmentation", "upos"):
        began = time.perf_counter()
        table = run.probe(target)
        print(f"Probing {len(table)} layers for {target}: {time.perf_counter() - began:.1f} s")
        print_table(table, ("accuracy", "f1", "f1_low", "f1_high", "control_accuracy"))


def syntax(corpus: Path, logdir: str) -> None:
    run = tb_export.export("bert-base-uncased", corpus, logdir, checkpoint=False, layers="last", max_points=100)
    began = time.perf_counter()
    table = run.syntax()
    print(f"Scoring every head on every relation: {time.perf_counter() - began:.1f} s")
    lines = table.select(["relation", "direction"]).to_pylist()
    print_table(table.filter([line["relation"] in CLARKS_RELATIONS for line in lines]))


def ablation(corpus: Path, logdir: str, model: str, windows: int) -> None:
    ablated = Rate()
    result = tb_export.ablate(model, corpus, logdir, windows=windows, progress=ablated)
    print(f"Ablation: {ablated.rate:,.0f} tokens/s over {result.record.tokens:,} tokens")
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--chinese", "--english", "--text"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="gpt2", help="the model to ablate")
    parser.add_argument("--windows", type=int, default=2)
    arguments = parser.parse_args()
    if not (arguments.chinese or arguments.english or arguments.text):
        parser.error("name at least one corpus")
    with tempfile.TemporaryDirectory() as logdir:
        if arguments.chinese:
            probes(arguments.chinese, logdir)
        if arguments.english:
            syntax(arguments.english, logdir)
        if arguments.text:
            ablation(arguments.text, logdir, arguments.model, arguments.windows)


if __name__ == "__main__":
    main()
