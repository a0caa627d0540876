"""Comparing two runs, and what a training pays for a snapshot."""

import shutil
import sys
from functools import partial
from pathlib import Path

import torch
import transformers as hf

import tb_export
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table, run_process, timed

BASE = "bert-base-cased"
# A fine-tune of BASE, and a model of its size with another tokenizer.
OTHERS = ("dslim/bert-base-NER", "bert-base-uncased")


def compare(inputs: Inputs) -> None:
    """tb-export compare on BERT-base runs of the corpus, and a snapshot against a plain forward pass."""
    sentences, work = inputs.sentences, inputs.work
    time_comparisons([_run(model, sentences, work) for model in (BASE, *OTHERS)])
    time_snapshots(sentences, work)


def _run(model: str, sentences: list[str], work: Path) -> Path:
    return tb_export.export(model, sentences, work / "compared", checkpoint=False, max_points=1000).path


def time_comparisons(runs: list[Path]) -> None:
    lines = []
    for other in runs[1:]:
        shutil.rmtree(other / "cache", ignore_errors=True)
        first, again = (run_process(sys.executable, "-m", "tb_export", "compare", runs[0], other) for _ in range(2))
        lines.append(
            {
                "against": other.name,
                "seconds": first["seconds"],
                "memory, GB": first["memory"],
                "again, seconds": again["seconds"],
            }
        )
    print_table(f"tb-export compare {runs[0].name}, whole process", lines)


def time_snapshots(sentences: list[str], work: Path) -> None:
    """The plain pass reads the rows that the snapshot holds, in batches of 32, with fused attention and no outputs."""
    tokenizer, lines = hf.AutoTokenizer.from_pretrained(BASE), []
    model = hf.AutoModelForSequenceClassification.from_pretrained(BASE).eval()

    @torch.inference_mode()
    def forward(texts: list[str]) -> None:
        for start in range(0, len(texts), 32):
            model(**tokenizer(texts[start : start + 32], padding=True, return_tensors="pt"))

    for name, corpus in (("the whole corpus, sampled", sentences), ("16 rows", sentences[:16])):
        logdir = work / f"snapshots-{len(corpus)}"
        snapshot = partial(tb_export.export, model, corpus, logdir, "series", tokenizer)
        run = snapshot(step=0)
        texts = run.rows["text"].to_pylist()
        ours = min(timed(partial(snapshot, step=step)) for step in (1, 2))
        plain, by_length = (
            min(timed(partial(forward, rows)) for _ in range(2)) for rows in (texts, sorted(texts, key=len))
        )
        lines.append(
            {"corpus": name, "rows": len(texts), "tokens": len(run.tokens), "snapshot, seconds": ours}
            | {"× plain pass": ours / plain, "× pass sorted by length": ours / by_length}
            | {"disk, MB": sum(file.stat().st_size for file in run.path.rglob("*")) / 1e6}
            | {"of it for the projector": sum(file.stat().st_size for file in run.path.glob("projector/*")) / 1e6}
        )
    print_table("A snapshot of BERT-base", lines)
