"""Runs that belong together share a folder: NAME/step-000100, NAME/encoder, NAME/decoder/step-000100.

Each of them is a run like any other. The folder that holds one stack's snapshots is their series.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from tb_export.errors import NotApplicableError, RunError
from tb_export.store.layout import Layout
from tb_export.store.manifest import Stack, read_manifest
from tb_export.store.names import names_in_use, numbered, taken
from tb_export.store.reader import Store
from tb_export.store.staging import Staging, check_not_reserved, leftovers_in


def snapshot_name(step: int) -> str:
    return f"step-{step:06}"


def step_of(name: str) -> int | None:
    match = re.fullmatch(r"step-(\d{6,})", name)
    return int(match[1]) if match else None


def snapshots_in(series: Path) -> dict[int, Path]:
    """The finished ones, by ascending step."""
    found = ((step_of(folder.name), folder) for folder in series.glob("step-*") if Layout(folder).manifest.exists())
    return dict(sorted((step, folder) for step, folder in found if step is not None))


def series_of(store: Store) -> list[Path]:
    """A snapshot's series, by step. One that was moved out of its series stands alone."""
    if store.manifest.snapshot is None:
        raise NotApplicableError(
            "This run is not a snapshot of a training. Pass tb_export.ExportCallback(corpus) to a Trainer, or export "
            "a folder of checkpoints: tb-export --model OUTPUT_DIR corpus.tsv"
        )
    series = list(snapshots_in(store.layout.root.parent).values())
    return series if store.layout.root in series else [store.layout.root]


def open_series(store: Store, include_massive: bool = False) -> Iterator[Store]:
    return (Store(path).including_massive(include_massive) for path in series_of(store))


def is_free(group: Path) -> bool:
    """An interrupted export may have left it, holding only hidden work to resume from."""
    if not group.is_dir():
        return not group.exists()
    visible = (entry for entry in group.iterdir() if not entry.name.startswith("."))
    return all(entry.name in get_args(Stack) and is_free(entry) for entry in visible)


def new_group(logdir: Path, name: str, number_if_taken: bool, fingerprint: str | None = None) -> str:
    """A free name, by preference the one under which the job with this fingerprint was interrupted."""
    if not number_if_taken:
        if not is_free(logdir / name):
            raise taken(logdir, name)
        check_not_reserved(Staging(logdir, name), None)
        for staging in _leftovers(logdir / name):
            check_not_reserved(staging, fingerprint)
        return name
    for used in names_in_use(logdir, name):
        if is_free(logdir / used) and any(staging.resumes(fingerprint) for staging in _leftovers(logdir / used)):
            return used
    names = (numbered(name, number) for number in itertools.count(1))
    return next(other for other in names if is_free(logdir / other) and not _is_reserved(logdir, other))


def _leftovers(group: Path) -> list[Staging]:
    return leftovers_in(group, "**/.*.partial")


def _is_reserved(logdir: Path, name: str) -> bool:
    """By an unfinished run of this name, or by one in a group of it."""
    return any(staging.is_recent() for staging in (Staging(logdir, name), *_leftovers(logdir / name)))


def check_series(series: Path, step: int, corpus_hash: str) -> None:
    """Curves over steps mean something only if every step measures the same text."""
    if Layout(series).manifest.exists():
        raise RunError(f"{series} is a run, and not a series of snapshots. Choose another --name.")
    earlier = snapshots_in(series)
    if step in earlier:
        raise RunError(
            f"{series} has a snapshot of step {step} already, and a run is never overwritten. "
            "Give another training its own --name."
        )
    if earlier and read_manifest(Layout(next(iter(earlier.values())))).corpus.sha256 != corpus_hash:
        raise RunError(f"The snapshots in {series} are of another corpus. Use that corpus, or choose another --name.")


def other_stack(run: Path, own: Stack, wanted: Stack) -> Path | None:
    """Where the run of an encoder-decoder's other half is, if it was written."""
    step = [run.name] if step_of(run.name) is not None else []
    home = run.parent if step else run
    other = home.parent.joinpath(wanted, *step)
    return other if home.name == own and Layout(other).manifest.exists() else None
