"""Claim a run's name, build the run out of sight, and make it visible in one last step.

A run is built in LOGDIR/.NAME.partial, which holds no event file, so TensorBoard does not list it. A lock there
claims the name, and the operating system releases it however the process ends.
"""

import contextlib
import itertools
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import filelock

from tb_export.errors import RunError
from tb_export.store.layout import Layout

# The projector puts run names into URLs without encoding them.
_UNSAFE = re.compile(r"[^\w.=@,-]+")
_NAME_BYTES = 200

# Another export's leftovers are kept for resuming if they hold this much work, and are no older than this.
_WORTH_KEEPING_SECONDS = 60
_KEEP_SECONDS = 7 * 24 * 3600

# Another export holds a free name's lock for a moment while it looks for leftovers.
_PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class Staging:
    logdir: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.logdir / f".{self.name}.partial"

    @property
    def layout(self) -> Layout:
        return Layout(self.folder / "run")

    @property
    def shards(self) -> Path:
        return self.folder / "shards"

    @property
    def destination(self) -> Path:
        return self.logdir / self.name

    def lock(self, patience: float = 0) -> filelock.BaseFileLock | None:
        lock = filelock.FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=patience)
        except (filelock.Timeout, FileNotFoundError):  # held, or being removed by its holder
            return None
        return lock

    def clear(self) -> None:
        shutil.rmtree(self.layout.root, ignore_errors=True)

    def disk_used(self) -> int:
        """By an interrupted export, whose files are reused or replaced."""
        files = (path.stat() for path in self.folder.rglob("*"))
        return sum(min(file.st_size, 512 * getattr(file, "st_blocks", file.st_size)) for file in files)

    def worth_keeping(self) -> bool:
        """Whether it holds enough recent work for an export to resume from."""
        times = [path.stat().st_mtime for path in self.shards.glob("*")] or [0]
        valuable = max(times) - min(times) > _WORTH_KEEPING_SECONDS and time.time() - max(times) < _KEEP_SECONDS
        return valuable and not self.destination.exists()

    def commit(self) -> None:
        self.layout.root.rename(self.destination)
        _reveal(Layout(self.destination))


def default_name(model: str, corpus: str) -> str:
    name = _UNSAFE.sub("-", f"{model.rsplit('/', 1)[-1]}-{corpus}").strip(".-")
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")


def check_destination(logdir: Path, name: str | None, may_exist: bool = False) -> None:
    for folder in (logdir, *logdir.parents):
        if Layout(folder).manifest.exists():
            raise RunError(f"--logdir {logdir} is inside the finished run {folder}. Choose the folder that holds it.")
        if folder.exists() and not folder.is_dir():
            raise RunError(f"--logdir {logdir} cannot be a folder, because {folder} is a file. Choose another.")
    if name is not None:
        if _UNSAFE.search(name) or name.startswith(".") or not 0 < len(name.encode()) <= _NAME_BYTES:
            raise RunError(
                f"--name {name!r} would not open in the projector. Use letters, digits and . _ - = @ , "
                f"with no dot first, such as {default_name('', name) or 'first-try'}."
            )
        if not may_exist and (logdir / name).exists():
            _sweep(logdir)  # its export may have died just before showing it, and this is the user trying again
            raise taken(logdir, name)


@contextlib.contextmanager
def claim(logdir: Path, name: str, number_if_taken: bool) -> Iterator[Staging]:
    """Hold a free name. What an interruption leaves stays for resuming; what an error leaves is removed.

    But an error in resuming, such as a model that does not load, does not cost the earlier export's work.
    """
    logdir.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        staging = Staging(logdir, name if number == 1 else f"{name}-{number}")
        lock = None if staging.destination.exists() else staging.lock(_PATIENCE_SECONDS)
        if lock is not None and not staging.destination.exists():
            break
        if lock is not None:
            _discard(staging, lock)
        if not number_if_taken:
            raise taken(logdir, name)
    assert lock is not None
    resumable = False
    inherited = staging.worth_keeping()
    try:
        _sweep(logdir)
        yield staging
    except (KeyboardInterrupt, SystemExit):
        resumable = any(staging.shards.glob("*.npz")) and staging.layout.root.exists()
        raise
    except Exception as error:
        # A full disk needs its space back.
        resumable = inherited and not isinstance(error, OSError) and staging.worth_keeping()
        raise
    finally:
        if resumable:
            lock.release()
        else:
            _discard(staging, lock)


def taken(logdir: Path, name: str) -> RunError:
    return RunError(
        f"{logdir / name} exists or is being written, and a run is never overwritten. Choose another --name."
    )


def _reveal(layout: Layout) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # shown already, or not a run
        layout.pending_events.rename(layout.events)


def _discard(staging: Staging, lock: filelock.BaseFileLock) -> None:
    try:
        _reveal(Layout(staging.destination))  # its export may have stopped between the two steps of the commit
        # The lock file goes last: once it is gone, another export may claim the folder and write there.
        shutil.rmtree(staging.shards, ignore_errors=True)
        staging.clear()
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()
    finally:
        lock.release()
    with contextlib.suppress(OSError):
        staging.folder.rmdir()


def _sweep(logdir: Path) -> None:
    """Clear up after exports that were killed."""
    for folder in logdir.glob(".*.partial"):
        staging = Staging(logdir, folder.name[1:].removesuffix(".partial"))
        with contextlib.suppress(OSError):  # another user's, perhaps
            if (folder / "lock").exists() and (lock := staging.lock()):
                if staging.worth_keeping():
                    lock.release()
                else:
                    _discard(staging, lock)
