"""The runs in TensorBoard's logdir."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from tensorboard.context import RequestContext

from tb_export.errors import NotApplicableError, RunError
from tb_export.store.groups import step_of
from tb_export.store.layout import Layout
from tb_export.store.names import is_url
from tb_export.store.reader import Store
from tb_plugin.live import TYPED_PREFIX, CompletedStore, Live


class UnknownRunError(RunError):
    pass


class Catalogue:
    def __init__(self, context: Any) -> None:
        self._context = context
        flags = getattr(context, "flags", None)
        self.live = Live(flags) if flags and flags.transformer_live else None

    @property
    def logdir(self) -> Path:
        return Path(self._context.logdir).expanduser()

    def obstacle(self) -> str | None:
        """Why no run can be listed, however many there are."""
        if not self._context.logdir:
            return (
                "TensorBoard was started without --logdir, as with --logdir_spec, so it does not say where the runs' "
                "files are. Start it with --logdir, on a folder that holds the runs."
            )
        if is_url(self._context.logdir):
            return (
                "The logdir is a URL, and runs are read only from a local or mounted folder. "
                "Copy or mount them, and start TensorBoard with that folder as --logdir."
            )
        return None

    def folders(self, events: Callable[[Path], Path] = lambda folder: Layout(folder).events) -> dict[str, Path]:
        """The runs, or the folders with another event file, by name.

        Only these are ever opened, so no name leads outside the logdir.
        """
        if self.obstacle():
            return {}
        logdir = self.logdir
        names = sorted(
            run.run_name for run in self._context.data_provider.list_runs(RequestContext(), experiment_id="")
        )
        return {name: logdir / name for name in names if events(logdir / name).exists()}

    def series(self) -> dict[str, list[tuple[int, str]]]:
        """For each series of snapshots, its steps and their runs, in order."""
        found: dict[str, list[tuple[int, str]]] = {}
        for name in self.folders():
            if (step := step_of(PurePath(name).name)) is not None:
                found.setdefault(str(PurePath(name).parent), []).append((step, name))
        return {name: sorted(steps) for name, steps in found.items()}

    def of_corpus(self, sha256: str) -> list[str]:
        """The runs of one corpus. Those that cannot be opened are passed over."""
        names = []
        for name, folder in self.folders().items():
            with contextlib.suppress(RunError):
                if Store(folder).manifest.corpus.sha256 == sha256:
                    names.append(name)
        return names

    def open(self, name: str) -> Store:
        """A run of the logdir, or a typed text, which is in no list."""
        if self.live and (typed := self.live.typed.get(name)):
            return typed
        folder = self.folders().get(name)
        if folder is None and name.startswith(TYPED_PREFIX):
            raise NotApplicableError("That typed text is no longer kept. Type it again.")
        if folder is None:
            raise UnknownRunError(f"There is no run {name!r} in this logdir. Choose another, or press reload.")
        # A run never changes, but one may be deleted and another given its name.
        return _open(folder, Layout(folder).events.stat().st_ctime_ns, self.live)


@functools.lru_cache(8)
def _open(folder: Path, created: int, live: Live | None) -> Store:
    return CompletedStore(folder.resolve(), live.rows) if live else Store(folder.resolve())
