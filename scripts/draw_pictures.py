"""Take the manual's pictures again, with real models on the project's own sentences.

    python -m scripts.draw_pictures WORK [NAME...]

The runs are exported once, into the folder WORK. The pictures of SST-2 and of the published curves come from the
scripts in examples/.
"""

import argparse
import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tb_export
from tb_export import cli
from tests.support.models import EXAMPLES, ROOT
from tests.support.panels import Panels
from tests.support.tensorboard import chromium, serving
from tests.support.treebank import trees, write_conllu

IMAGES = ROOT / "docs" / "images"
WINDOW = {"width": 1280, "height": 800}

BERT = "bert-base-uncased-pairs"
MBERT = "bert-base-multilingual-cased-ambiguity"
XLMR = "xlm-roberta-base-ambiguity"
GPT2 = "gpt2-ambiguity"
TREES = "bert-base-uncased-trees"
ABLATION = "gpt2-licence"
REVIEWS = "distilbert-base-uncased-finetuned-sst-2-english-reviews"
WRONG_ROW = {"run": REVIEWS, "panel": "predictions", "row": 10}
CONTRAST = "It is a terrible film to fall asleep to."


@dataclass(frozen=True)
class Screen:
    selection: dict[str, Any]
    typed: str | None = None
    card: str | None = None  # without one, the whole window
    edits: bool = False  # whether the typed text is an edit of the selected row
    clicks: tuple[str, ...] = ()  # the texts to click after that


SCREENS = {
    "typed": Screen({"run": BERT, "layer": 8, "head": 10}, "The ferry reached the far bank before the storm hit it."),
    "lens": Screen({"run": BERT, "panel": "predictions"}, "The capital of France is [MASK]."),
    "attention": Screen({"run": BERT, "row": 3, "layer": 8, "head": 10, "token": 5}),
    "heads": Screen({"run": BERT, "heads_by": "same_sentence"}, card="statistics"),
    "contextuality": Screen({"run": MBERT, "panel": "contextuality", "overlay": f'["{XLMR}", "{GPT2}"]'}),
    "geometry": Screen(
        {"run": MBERT, "panel": "geometry", "layer": 8, "row": 6, "token": 8, "near": '{"lang": ["ja"]}'}
    ),
    "probes": Screen({"run": TREES, "panel": "probes", "probe": "deprel", "probe_layer": "lookup"}),
    "syntax": Screen({"run": TREES, "panel": "syntax", "relation": "obj", "row": 6}),
    "ablation": Screen({"run": GPT2, "panel": "ablation"}),
    "explanation": Screen(WRONG_ROW, clicks=("It is a wonderful film",)),
    "patching": Screen(WRONG_ROW, CONTRAST, "patching", edits=True, clicks=("Patch every head",)),
    "patched-head": Screen(WRONG_ROW, CONTRAST, edits=True, clicks=("Patch every head", "5-6")),
}
# The arguments of tb-export report.
FIGURES = {
    "report": f"{MBERT} --table contextuality --by lang",
    "words": f"{MBERT} --table occurrences --word bank --layer 12",
    "layers": f"{MBERT} --table map_layers --hide-special",
    "purity": f"{MBERT} --table structure --by row --overlay {XLMR}",
    "arrows": f"{XLMR} --table map --layer 12 --space standardised --hide-special --arrows",
}


def make_runs(work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    ambiguity = EXAMPLES / "ambiguity.tsv"
    exports = {
        BERT: ("bert-base-uncased", EXAMPLES / "pairs.tsv"),
        MBERT: ("bert-base-multilingual-cased", ambiguity),
        XLMR: ("xlm-roberta-base", ambiguity),
        GPT2: ("gpt2", ambiguity),
        REVIEWS: ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", EXAMPLES / "reviews.tsv"),
        TREES: ("bert-base-uncased", write_conllu(work / "trees.conllu", trees(200))),
    }
    for name, (model, corpus) in exports.items():
        limit = 6 if name == BERT else None  # the English pairs
        if not (work / name).exists():
            tb_export.export(model, corpus, work, name, checkpoint=False, limit=limit)
    if not (work / ABLATION).exists():
        tb_export.ablate("gpt2", ROOT / "LICENSE", work, ABLATION, format="lines", context=96, targets=64, windows=16)


def photograph(page: Any, url: str, screen: Screen, file: Path) -> None:
    panels = Panels(page, url, **screen.selection)
    if screen.edits:
        panels.click(f"Edit row {screen.selection['row']}")
        panels.frame.get_by_text("An edit of row").wait_for()
    if screen.typed:
        panels.frame.get_by_role("textbox").first.fill(screen.typed)
        page.keyboard.press("Enter")
        panels.frame.locator(".text-box .shown").wait_for(timeout=300_000)
        panels.settle()
    for text in screen.clicks:
        panels.frame.locator("main").get_by_text(text).click()
        panels.settle()
        page.mouse.move(0, 0)
        page.wait_for_timeout(1000)  # for the scroll to the card
    (panels.card(screen.card) if screen.card else page).screenshot(path=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", help="Default: all.")
    arguments = parser.parse_args()
    make_runs(arguments.work)
    command = [sys.executable, "-m", "tb_export", "serve", arguments.work, "--port", "0"]
    with serving(command) as url, chromium() as browser:
        page = browser.new_page(viewport=WINDOW)
        for name in arguments.names or [*SCREENS, *FIGURES]:
            file = IMAGES / f"{name}.png"
            if name in SCREENS:
                photograph(page, url, SCREENS[name], file)
            else:
                with contextlib.chdir(arguments.work):
                    if status := cli.run(["report", *FIGURES[name].split(), "--output", str(file)]):
                        sys.exit(status)


if __name__ == "__main__":
    main()
