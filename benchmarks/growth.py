"""How the export grows from 100,000 to 1,000,000 tokens."""

from benchmarks.inputs import NARROW, Inputs, invent_sentences, random_model, write_corpus
from benchmarks.measure import print_table, run_way

_FIGURES = ("tokens", "seconds", "own memory", "start-up", "tokenising", "model", "metrics", "writing")


def growth(inputs: Inputs) -> None:
    """Time and memory at 100,000 and at 1,000,000 tokens, with a narrow model."""
    model, lines = random_model(inputs.work / "narrow", "bert", invent_sentences(1_000_000), **NARROW), []
    for tokens in (100_000, 1_000_000):
        corpus = write_corpus(inputs.work / "invented.tsv", invent_sentences(tokens))
        result = run_way("ours", model, corpus, inputs.work / "out")
        lines.append({name: float(result[name]) for name in _FIGURES})
    ratios = {name: lines[1][name] / lines[0][name] for name in _FIGURES}
    print_table("Growth (own memory: GB, mapped files aside)", [*lines, ratios])
