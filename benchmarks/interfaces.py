"""Every command, Python call and plugin route, on a small and on a large run, each with nothing cached."""

import sys
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator

import psutil

import tb_export
from benchmarks.inputs import Inputs
from benchmarks.measure import memory_of, print_table, run_process, timed
from benchmarks.workbench import SIZES, Workbench, workbench
from tb_export.reports.catalogue import REPORTS
from tests.support.routes import ask_until_answered, every_route
from tests.support.tensorboard import tensorboard

COMMANDS = [
    "--model {model} {corpus} --logdir {runs}",
    "--model {model} {corpus} --dry-run",
    "report {runs}/tuned",
    "report {runs}/tuned --output {out}.png",
    "report {runs}/tuned --output {out}.xlsx",
    "share {runs}/tuned --output {out}.html",
    "neighbours {runs}/tuned w7",
    "probe {runs}/tuned --target upos",
    "compare {runs}/base {runs}/tuned",
    "ablate --model {causal} {corpus} --logdir {runs} --context 64 --targets 32",
]
CALLS = [
    "tb_export.open_run(run.path).tokens",
    "run.embeddings(2).sum()",
    "run.attention(row, 2)",
    "run.attention_view(row, 2, rollout=True)",
    "run.top_attended(row)",
    "run.heads()",
    "run.contextuality()",
    "run.contextuality(by='lang')",
    "run.contextuality(standardised=True)",
    "run.words()",
    "run.dimensions()",
    "run.find('w77')",
    "run.neighbours(5, 2, where={'lang': 'bb'})",
    "run.layout(2)",
    "run.sentence_neighbours(5, 2)",
    "run.sentence_layout(2)",
    "run.near_duplicates(2)",
    "run.outlying_sentences(2)",
    "run.structure()",
    "run.purity_by_length()",
    "run.language_variance()",
    "run.retrieval()",
    "run.alignment(0, 2)",
    "run.cka()",
    "run.save_selection(range(1000))",
    "run.probe('upos')",
    "run.probe_details('label').errors()",
    "run.syntax()",
    "run.predictions()",
    "run.confusion()",
    "run.summary()",
    "snapshot.snapshots()",
    "snapshot.steps()",
    *(f"tb_export.compare(base, run).{table}()" for table in ("layers", "cka", "words", "rows", "heads")),
    "tb_export.open_ablation(runs / 'ablation').overview()",
    "tb_export.export(model, corpus, runs, 'more', step=2)",
]
# A route reads those that it needs.
PARAMETERS = {
    **{"run": "tuned", "against": "base", "result": "ablation", "ablation": "shuffle-words"},
    **{"token": 1, "layer": 4, "head": 2, "word": 6, "page": 0, "size": 128, "k": 50, "least": 1, "search": "w7 w1"},
    **{"column": "upos", "target": "upos", "relation": "obj", "direction": "dependent_to_head"},
    **{"view": '{"layer":"4"}', "selection": '{"search":"w77"}', "index": "[5,6]"},
}
OWN_PARAMETERS = {
    "figures/figure": {"table": "attention", "format": "pdf", "options": "{}"},
    "probes/segmented": {"run": "unspaced", "target": "segmentation"},
    "geometry/typed": {"typed": "base"},
    "geometry/arrows": {"selection": "{}"},
    "predictions/spans": {"run": "tagger"},
    "predictions/word_gradients": {"run": "gradients", "row": 0},
    **{f"predictions/{name}": {"run": "questions"} for name in ("answers", "answer_scores")},
    **{f"surprisal/{name}": {"run": "causal"} for name in ("tokens", "rows")},
    **{f"training/{name}": {"run": "series/step-000001"} for name in ("curves", "drift")},
}

Timings = Iterator[tuple[str, str, float]]


def commands(bench: Workbench) -> Timings:
    paths = {"runs": bench.logdir, "corpus": bench.corpus, "out": bench.folder / "out"}
    paths |= {"model": bench.model("base"), "causal": bench.model("causal")}
    homes = {"steps": "series", "drift": "series", "ablation": "ablation", "movement": "ablation"}
    homes |= {"gradients": "gradients", "word_gradients": "gradients", "cross_attention": "t5/decoder"}
    homes |= {"span_scores": "tagger", "answers": "questions", "answer_scores": "questions", "surprisal": "causal"}
    tables = [
        f"report {{runs}}/{homes.get(name, 'tuned')} --table {name}"
        + " --against {runs}/base" * ("against" in report.takes)
        + " --target upos" * ("target" in report.takes)
        for name, report in REPORTS.items()
        if "model" not in report.takes and name != "attention_edit"  # other sections time the live model
    ]
    for command in (*COMMANDS, *tables):
        bench.fresh()
        words = [word.format(**paths) for word in command.split()]
        yield f"tb-export {command}", "", run_process(sys.executable, "-m", "tb_export", *words)["seconds"]


def calls(bench: Workbench) -> Timings:
    for call in CALLS:
        runs = bench.fresh()
        run, base, snapshot = (tb_export.open_run(runs / name) for name in ("tuned", "base", "series/step-000001"))
        names = {"run": run, "base": base, "snapshot": snapshot, "row": run.attention_rows[0], "runs": runs}
        names |= {"tb_export": tb_export, "model": bench.model("base"), "corpus": bench.corpus}
        yield call, "", timed(eval, call, names)


def plugin_routes(bench: Workbench) -> Timings:
    """One server answers them in turn, so a route may find what an earlier one cached."""
    row = tb_export.open_run(bench.logdir / "tuned").attention_rows[0]
    with tensorboard(bench.fresh()) as url:
        for route in sorted(every_route(live=False), key=lambda route: not route.startswith("shell/")):
            parameters = urllib.parse.urlencode(PARAMETERS | {"row": row} | OWN_PARAMETERS.get(route, {}))
            for time in ("", " again"):
                yield route, time, timed(ask_until_answered, f"{url}data/plugin/transformer/api/{route}?{parameters}")
        server = next(child for child in psutil.Process().children() if "--logdir" in child.cmdline())
        yield "the server's own memory, GB", "", memory_of(server)[1] / 1e9


def interfaces(inputs: Inputs) -> None:
    """Every command, report, Python call and plugin route, at 2,000 and at 1,000,000 tokens."""
    for kind in (commands, calls, plugin_routes):
        lines: dict[str, dict] = {}
        for size in SIZES:
            bench = workbench(inputs.work, size)
            bench.read_through()
            for name, time, seconds in kind(bench):
                lines.setdefault(name, {"": name})[f"{size:,} tokens{time}"] = seconds
        print_table(f"{kind.__name__.replace('_', ' ').capitalize()}, seconds", list(lines.values()))
