"""Print Markdown tables of speed and memory, from one run on this machine. With no section, all of them run."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import compare, export, geometry, gpu, scale
from benchmarks.inputs import read_sentences

SECTIONS = {
    section.__name__: section
    for section in (
        *(export.whole_process, export.start_up, export.model_stage, gpu.precision, gpu.gpu),
        *(scale.growth, scale.interfaces, scale.first_views, geometry.geometry, compare.compare),
    )
}
NEED_NO_CORPUS = {"gpu", "growth", "interfaces", "first_views", "geometry"}


def main() -> None:
    listing = "\n".join(f"  {name:14} {section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=f"{__doc__}\n\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION")
    parser.add_argument("--corpus", type=Path, help="1,000 English sentences, as CoNLL-U or lines, such as UD's en_pud")
    parser.add_argument("--work", type=Path, help="keep models and runs here for the next time; it needs 25 GB")
    arguments = parser.parse_args()
    chosen = arguments.sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    if not arguments.corpus and set(chosen) - NEED_NO_CORPUS:
        parser.error("these sections need --corpus")
    sentences = read_sentences(arguments.corpus) if arguments.corpus else []
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        work.mkdir(exist_ok=True)
        for name in chosen:
            SECTIONS[name](sentences, work)


main()
