"""The export beside the alternatives: whole processes, and the model stage."""

import sys
from importlib.util import find_spec
from statistics import median
from typing import Any

from benchmarks.inputs import XLNET_LARGE, Inputs, join_rows, random_model, write_corpus
from benchmarks.measure import flops_a_token, matmul_limit, print_table, run_process, run_way

MULTILINGUAL = "bert-base-multilingual-cased"
STAGES = ("start-up", "tokenising", "model", "of it storing", "metrics", "writing")


def whole_process(inputs: Inputs) -> None:
    """Multilingual BERT over the corpus, with all default outputs."""
    sentences, work = inputs.sentences, inputs.work
    corpus, out = write_corpus(work / "all.tsv", sentences), work / "out"
    few = write_corpus(work / "few.tsv", sentences[:64])
    run_way("bare", MULTILINGUAL, few, out)  # downloads the model, and warms the disk cache
    results = {
        "tb-export": run_way("ours", MULTILINGUAL, corpus, out),
        "tb-export --precision bfloat16": run_way("ours", MULTILINGUAL, corpus, out, "--precision", "bfloat16"),
        "tuned script": run_way("tuned", MULTILINGUAL, corpus, out),
        "usual script": run_way("usual", MULTILINGUAL, corpus, out),
    }
    lines = [
        {"way": way, "seconds": result["seconds"], "× usual": results["usual script"]["seconds"] / result["seconds"]}
        | {"tokens/s in the model stage": result["tokens"] / result["model"]}
        | {"memory, GB": result["memory"], "disk, GB": result["disk"]}
        | {stage: result[stage] for stage in STAGES if "metrics" in result}
        for way, result in results.items()
    ]
    print_table(f"Whole process: {len(sentences):,} rows, {results['tb-export']['tokens']:,} tokens", lines)


def start_up(inputs: Inputs) -> None:
    """64 rows against just importing, loading and running; and --help."""
    sentences, work = inputs.sentences, inputs.work
    few = write_corpus(work / "few.tsv", sentences[:64])
    bare, ours = (
        min(run_way(way, MULTILINGUAL, few, work / "out")["seconds"] for _ in range(2)) for way in ("bare", "ours")
    )
    helped = min(run_process(sys.executable, "-m", "tb_export", "--help")["seconds"] for _ in range(3))
    print_table(
        "64 rows, seconds", [{"tb-export": ours, "import, load and run": bare, "more": ours - bare, "--help": helped}]
    )


def model_stage(inputs: Inputs) -> None:
    """Short, long, mixed and paired rows, through BERT-base, XLNet-large and GPT-2."""
    sentences, work = inputs.sentences, inputs.work
    xlnet = random_model(work / "xlnet", "xlnet", sentences, **XLNET_LARGE)
    workloads = [
        ("BERT-base, short rows", "bert-base-cased", sentences, None),
        ("BERT-base, pairs", "bert-base-cased", sentences[::2], sentences[1::2]),
        ("BERT-base, mixed rows", "bert-base-cased", join_rows(sentences, [8, 20, 12, 200, 30, 16, 60, 10] * 64), None),
        ("BERT-base, rows of 400 words", "bert-base-cased", join_rows(sentences, [400] * 56), None),
        ("GPT-2, short rows", "gpt2", sentences, None),
        ("XLNet-large, short rows", xlnet, sentences[:500], None),
        ("XLNet-large, rows of 200", xlnet, join_rows(sentences, [198] * 64), None),
    ]
    limit, lines = matmul_limit(), []
    for name, model, texts, pairs in workloads:
        corpus = write_corpus(work / "corpus.tsv", texts, pairs)
        piece = write_corpus(work / "piece.tsv", texts[: max(32, len(texts) // 4)], pairs)
        # Neither the scripts nor the limit count a language head. The section `surprisal` times that.
        ours = run_way("ours", model, corpus, work / "out", "--no-predictions")
        rate = ours["tokens"] / ours["model"]
        least = _least_seconds(model, texts, pairs, ours["tokens"], limit)
        line = {"workload": name, "tokens": ours["tokens"], "tokens/s": rate}
        line["of the limit"] = f"{least / ours['model']:.0%}"
        line["storing aside"] = f"{least / (ours['model'] - ours['of it storing']):.0%}"
        ways = [("× tuned", "tuned", corpus), ("× usual", "usual_model_stage", piece)]
        for title, way, rows in ways + [("× minicons", "minicons", piece)] * bool(find_spec("minicons")):
            other = run_way(way, model, rows, work / "out")
            line[title] = rate / (other["tokens"] / other["model"])
        lines.append(line | {"memory, GB": ours["memory"]} | {stage: ours[stage] for stage in STAGES})
    print_table(f"Model stage, float32: the limit is {limit / 1e9:,.0f} GFLOP/s", lines)


def against_baseline(inputs: Inputs) -> None:
    """This checkout and another in turns, three times each: long rows' model stage, and the work after the model."""
    sentences, work, baseline = inputs.sentences, inputs.work.resolve(), inputs.file("baseline").resolve()
    xlnet = random_model(work / "xlnet", "xlnet", sentences, **XLNET_LARGE)
    workloads = [
        ("Multilingual BERT, short rows", MULTILINGUAL, sentences),
        ("BERT-base, rows of 400 words", "bert-base-cased", join_rows(sentences, [400] * 56)),
        ("XLNet-large, rows of 200", xlnet, join_rows(sentences, [198] * 64)),
    ]
    limit, lines = matmul_limit(), []
    for name, model, texts in workloads:
        corpus = write_corpus(work / "corpus.tsv", texts)
        turns = [
            [run_way("ours", model, corpus, work / "out", checkout=own) for own in (baseline, None)] for _ in "123"
        ]
        for which, results in zip(("baseline", "this checkout"), zip(*turns, strict=True), strict=True):
            line = {stage: median(result[stage] for result in results) for stage in ("seconds", *STAGES)}
            share = _least_seconds(model, texts, None, results[0]["tokens"], limit) / line["model"]
            lines.append({"workload": name, "code": which, "of the limit": f"{share:.0%}"} | line)
    print_table(f"Medians of three, in seconds: the limit is {limit / 1e9:,.0f} GFLOP/s", lines)


def _least_seconds(model: Any, texts: list[str], pairs: list[str] | None, tokens: int, limit: float) -> float:
    """For the model's matrix multiplications, at the machine's limit."""
    words = [len(f"{text} {pairs[row] if pairs else ''}".split()) for row, text in enumerate(texts)]
    length = sum(count**2 for count in words) / sum(words) ** 2 * tokens  # of the average token's row
    return tokens * flops_a_token(model, length) / limit
