"""Print Markdown tables of speed and memory, from one run on this machine. With no section, all of them run."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import compare, export, first_views, geometry, gpu, growth, interfaces, panels, probes, reading
from benchmarks.inputs import Inputs, MissingInputError

SECTIONS = {
    section.__name__: section
    for section in (
        *(export.whole_process, export.start_up, export.model_stage, gpu.precision, gpu.gpu),
        *(growth.growth, interfaces.interfaces, first_views.first_views, geometry.geometry),
        *(panels.panels, panels.bertviz, reading.reading, compare.compare, probes.probes, probes.ablation),
    )
}


def main() -> None:
    listing = "\n".join(f"  {name:14} {section.__doc__.splitlines()[0]}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=f"{__doc__}\n\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--corpus", type=Path, help="1,000 English sentences, as CoNLL-U or lines, such as UD's en_pud")
    parser.add_argument("--chinese", type=Path, help="a Chinese treebank to probe, such as UD's zh_pud")
    parser.add_argument("--text", type=Path, help="running text to ablate, such as WikiText-2")
    parser.add_argument("--node-modules", type=Path, help="where BertViz's libraries are: see benchmarks/panels.py")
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
                SECTIONS[name](inputs)
            except MissingInputError as error:
                print(f"\nThe section {name} is skipped: it needs {error}.")


main()
