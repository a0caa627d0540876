"""How the export grows from 100,000 to 1,000,000 tokens, and every command, call and route on small and large runs."""

import json
import shutil
import sys
import time
import urllib.parse
from pathlib import Path

import psutil

import tb_export
from benchmarks.inputs import NARROW, invent_sentences, random_model, write_corpus
from benchmarks.measure import memory_of, print_table, run_process, run_way, timed
from tests.support.tensorboard import fetch, tensorboard

SIZES = (2_000, 1_000_000)
VIEW = '{"layer":"4"}'

COMMANDS = [
    "report RUN",
    "report RUN --table heads",
    "report RUN --table structure",
    "report RUN --output OUT.png",
    "report RUN --output OUT.xlsx",
    "neighbours RUN w7",
    "probe RUN --target lang",
    "compare RUN RUN",
]
CALLS = [
    "run.tokens",
    "run.embeddings(2).sum()",
    "run.attention(run.attention_rows[0], 2)",
    "run.heads()",
    "run.contextuality()",
    "run.contextuality(by='lang')",
    "run.contextuality(standardised=True)",
    "run.words()",
    "run.neighbours(5, 2)",
    "run.neighbours(6, 2, where={'lang': 'bb'})",
    "run.layout(2)",
    "run.structure()",
    "run.retrieval()",
    "run.language_variance()",
    "run.cka()",
    "run.probe('lang')",
    "tb_export.compare(run, run).layers()",
]
ROUTES = [
    ("shell/run", {}),
    ("shell/rows", {"page": 0, "search": "w7 w1"}),
    ("shell/values", {"column": "token"}),
    ("attention/thumbnails", {"row": 0, "size": 128}),
    ("attention/head", {"row": 0, "layer": 2, "head": 2, "unusual": 1}),
    ("attention/heads", {}),
    ("contextuality/curves", {}),
    ("contextuality/words", {"layer": 2}),
    ("contextuality/likeness", {"layer": 2, "word": 6}),
    ("geometry/places", {"view": VIEW}),
    ("geometry/places", {"view": '{"layer":"3"}'}),
    ("geometry/colours", {"column": "lang"}),
    ("geometry/marks", {"selection": '{"search":"w77"}'}),
    ("geometry/strip", {"view": VIEW}),
    ("geometry/arrows", {"view": VIEW, "selection": "{}"}),
    ("neighbours/nearest", {"row": 0, "token": 1, "layer": 4, "k": 50}),
    ("neighbours/nearest", {"row": 1, "token": 1, "layer": "all", "k": 8}),
    ("neighbours/alignment", {"row": 0, "layer": 4}),
    ("probes/targets", {}),
    ("probes/scores", {"target": "lang"}),
    ("compare/layers", {"against": "run"}),
    ("compare/maps", {"against": "run", "row": 0, "layer": 2, "head": 2}),
]


def narrow_run(work: Path, tokens: int) -> dict:
    """Export this many tokens through a 4-layer, 64-wide BERT into work/TOKENS/run, once."""
    if not (work / "narrow").exists():
        random_model(work / "narrow", "bert", invent_sentences(max(SIZES)), **NARROW)
    record = work / f"{tokens}.json"
    if not record.exists():
        corpus = write_corpus(work / "invented.tsv", invent_sentences(tokens))
        record.write_text(json.dumps(run_way("ours", work / "narrow", corpus, work / str(tokens), keep=True)))
    return json.loads(record.read_text())


def growth(sentences: list[str], work: Path) -> None:
    """Time and memory at 100,000 and at 1,000,000 tokens, with a narrow model."""
    names = ("tokens", "seconds", "own memory", "start-up", "tokenising", "model", "metrics", "writing")
    small, large = ({name: float(narrow_run(work, size)[name]) for name in names} for size in (100_000, 1_000_000))
    print_table("Growth (own memory: GB, mapped files aside)", [small, large, {n: large[n] / small[n] for n in names}])


def fresh(work: Path, tokens: int) -> Path:
    """The run as the export left it, without what later calls have cached."""
    narrow_run(work, tokens)
    cache, original = work / str(tokens) / "run" / "cache", work / f"{tokens}.cache"
    if not original.exists():
        shutil.copytree(cache, original)
    shutil.rmtree(cache)
    return Path(shutil.copytree(original, cache)).parent


def interfaces(sentences: list[str], work: Path) -> None:
    """Every command, Python call and plugin route, at 2,000 and at 1,000,000 tokens."""
    lines: dict[str, dict] = {}
    for size in SIZES:
        column, path = f"{size:,} tokens, s", fresh(work, size)
        for command in COMMANDS:
            words = [word.replace("RUN", str(path)).replace("OUT", str(work / "out")) for word in command.split()]
            lines.setdefault(f"tb-export {command}", {})[column] = run_process(
                sys.executable, "-m", "tb_export", *words
            )["seconds"]
        names = {"run": tb_export.open_run(fresh(work, size)), "tb_export": tb_export}
        for call in CALLS:
            lines.setdefault(call, {})[column] = timed(lambda: eval(call, names))  # noqa: B023
        with tensorboard(fresh(work, size).parent) as url:
            for route, parameters in ROUTES:
                address = (
                    f"{url}data/plugin/transformer/api/{route}?{urllib.parse.urlencode(parameters | {'run': 'run'})}"
                )
                line = lines.setdefault(" ".join([route, *map(str, parameters.values())]), {})
                line[column], line[f"{size:,} again"] = (timed(lambda: fetch(address)) for _ in range(2))  # noqa: B023
            server = next(child for child in psutil.Process().children() if "--logdir" in child.cmdline())
            lines.setdefault("server's own memory, GB", {})[column] = memory_of(server)[1] / 1e9
    print_table("Interfaces: the first time, and for routes again", [{"": name} | line for name, line in lines.items()])


def first_views(sentences: list[str], work: Path) -> None:
    """Each panel's first view and later steps in a browser, on the 1,000,000-token run."""
    from benchmarks.panels import WINDOW, chromium_without_gpu, step
    from tests.support.panels import Panels

    lines = []
    for panel, keys in {"attention": "jjj", "contextuality": ["ArrowUp"] * 3, "geometry": ["ArrowUp"] * 3}.items():
        with tensorboard(fresh(work, max(SIZES)).parent) as url, chromium_without_gpu() as browser:
            page = browser.new_page(viewport=WINDOW)
            panels = Panels(page, url, panel=panel)
            # From the moment that TensorBoard creates our frame, to the last answer.
            first = panels.frame.locator("body").evaluate(
                "() => Math.max(...performance.getEntriesByType('resource').map(entry => entry.responseEnd))"
            )
            steps = []
            for key in keys:
                time.sleep(1.5)  # a look at what is there
                steps.append(step(panels, panels.frame.locator("body"), key)[0])
            lines.append(
                {"panel": panel, "first view, ms": first, "later steps, ms": ", ".join(f"{ms:.0f}" for ms in steps)}
            )
    print_table("Panels at 1,000,000 tokens, from a cold server", lines)
