"""Print Markdown tables of speed and memory, from one run on this machine. With no section, all of them run."""

import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

from benchmarks.inputs import Inputs, MissingInputError

# Each section's file. Only those that run are imported, so the GPU's needs no browser.
SECTIONS = {
    **dict.fromkeys(("whole_process", "start_up", "model_stage", "against_baseline"), "export"),
    **dict.fromkeys(("precision", "gpu"), "gpu"),
    **{name: name for name in ("growth", "interfaces", "first_views", "geometry", "reading", "compare")},
    "typed_text": "typed_text",
    "value_norms": "value_norms",
    "panels": "panels",
    "bertviz": "sharing",
    **dict.fromkeys(("probes", "ablation"), "probes"),
    **dict.fromkeys(("live", "surprisal"), "live"),
    **dict.fromkeys(("patching", "explaining"), "attributions"),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--corpus", type=Path, help="1,000 English sentences, as CoNLL-U or lines, such as UD's en_pud")
    parser.add_argument("--chinese", type=Path, help="a Chinese treebank to probe, such as UD's zh_pud")
    parser.add_argument("--text", type=Path, help="running text to ablate, such as WikiText-2")
    parser.add_argument("--node-modules", type=Path, help="where BertViz's libraries are: see benchmarks/sharing.py")
    parser.add_argument("--transformer-lens", type=Path, help="a Python that has TransformerLens, to patch heads with")
    parser.add_argument("--baseline", type=Path, help="a checkout of another commit to compare with")
    parser.add_argument("--work", type=Path, help="keep models and runs here for the next time; it needs 25 GB")
    arguments = vars(parser.parse_args())
    chosen, work = arguments.pop("sections"), arguments.pop("work")
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(work or Path(scratch), arguments)
        inputs.work.mkdir(exist_ok=True)
        for name in chosen or SECTIONS:
            try:
                getattr(importlib.import_module(f"benchmarks.{SECTIONS[name]}"), name)(inputs)
            except MissingInputError as error:
                print(f"\nThe section {name} is skipped: it needs {error}.")


main()
