"""Claim a run's name, build the run out of sight, and make it visible in one last step.

A run is built in LOGDIR/.NAME.partial, which holds no event file, so TensorBoard does not list it. A lock there claims
the name while the export runs. If the export stops, its finished shards stay there and keep the name for it.
"""

import contextlib
import errno
import itertools
import shutil
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock

from tb_export.errors import RunError
from tb_export.store.files import write_errors_explained
from tb_export.store.flushing import flush
from tb_export.store.layout import Layout
from tb_export.store.names import check_local, check_name, names_in_use, numbered, taken
from tb_export.store.shards import ShardLog

# Leftovers take the whole run's space, so other exports remove those that hold less work than this, or are older.
_WORTH_KEEPING_SECONDS = 60
_KEEP_SECONDS = 7 * 24 * 3600

_LOCK_FILE = "lock"
# Lustre without its flock option, NFS without a lock manager, and FUSE mounts.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
# Another export holds a free name's lock for a moment while it looks for leftovers.
_PATIENCE_SECONDS = 0.5
_LEASE_SECONDS = 30


class Staging:
    def __init__(self, logdir: Path, name: str) -> None:
        self.logdir = logdir
        self.name = name
        self.destination = logdir / name
        self.folder = logdir / f".{name}.partial"
        self.layout = Layout(self.folder / "run")
        self.log = ShardLog(self.folder / "shards")

    def clear(self) -> None:
        shutil.rmtree(self.log.folder, ignore_errors=True)
        shutil.rmtree(self.layout.root, ignore_errors=True)

    def disk_used(self) -> int:
        """By an interrupted export, whose files are reused or replaced."""
        used = 0
        with contextlib.suppress(OSError):  # its export may be running, or another user's
            for path in self.folder.rglob("*"):
                file = path.stat()
                used += min(file.st_size, 512 * getattr(file, "st_blocks", file.st_size))
        return used

    def has_shards(self) -> bool:
        return bool(self.log.shards()) and self.layout.root.exists()

    def resumes(self, fingerprint: str | None) -> bool:
        """Whether it holds finished shards of this very job."""
        return fingerprint is not None and self.has_shards() and self.log.belongs_to(fingerprint)

    def is_recent(self) -> bool:
        """Whether it holds finished shards that have not yet expired."""
        return self.has_shards() and time.time() - self.log.period()[1] < _KEEP_SECONDS

    def worth_keeping(self) -> bool:
        began, ended = self.log.period()
        return self.is_recent() and ended - began > _WORTH_KEEPING_SECONDS

    def commit(self) -> None:
        root = self.layout.root
        with ThreadPoolExecutor(8) as pool:  # flushes that wait together share the file system's journal commits
            list(pool.map(flush, [*root.rglob("*"), root]))
        root.rename(self.destination)
        flush(self.logdir)
        _reveal(Layout(self.destination))
        flush(self.destination)


def leftovers_in(folder: Path, pattern: str = ".*.partial") -> list[Staging]:
    found = (lock.parent for lock in folder.glob(f"{pattern}/{_LOCK_FILE}"))
    return [Staging(path.parent, path.name[1:].removesuffix(".partial")) for path in found]


def check_destination(logdir: Path, name: str | None, may_exist: bool = False) -> None:
    check_local(logdir)
    for folder in (logdir, *logdir.parents):
        if Layout(folder).manifest.exists():
            raise RunError(f"--logdir {logdir} is inside the finished run {folder}. Choose the folder that holds it.")
        if folder.exists() and not folder.is_dir():
            raise RunError(f"--logdir {logdir} cannot be a folder, because {folder} is a file. Choose another.")
    if name is None:
        return
    check_name(name)
    if not may_exist and (logdir / name).exists():
        tidy(Staging(logdir, name))  # its export may have died just before showing it, and the user is trying again
        raise taken(logdir, name)


def check_not_reserved(staging: Staging, fingerprint: str | None) -> None:
    if staging.worth_keeping() and not staging.resumes(fingerprint):
        raise RunError(
            f"{staging.folder} holds an unfinished export that differs from this one, and that its own command "
            "can resume. Choose another --name, or delete that folder to start afresh."
        )


@contextlib.contextmanager
def claim(
    logdir: Path,
    name: str,
    number_if_taken: bool,
    fingerprint: str | None = None,
    *,
    spared: Collection[str] = (),
    resumable: bool = True,
) -> Iterator[Staging]:
    """Hold a free name, by preference the one under which the job with this fingerprint was interrupted.

    Finished shards stay however the work ends, unless it is not `resumable`. Other exports' small or expired leftovers
    are removed, except recent ones under the `spared` names or numbered forms of them.
    """
    logdir.mkdir(parents=True, exist_ok=True)
    for staging in _numbered(logdir, name, fingerprint) if number_if_taken else [Staging(logdir, name)]:
        if lock := _lock_if_free(staging):
            break
    else:
        raise taken(logdir, name)
    try:
        if resumable:
            check_not_reserved(staging, fingerprint)
        _sweep(staging, [name, *spared])
        yield staging
    finally:
        if resumable and staging.has_shards():
            # The projector's files are written again in any case, and a full disk needs their space.
            shutil.rmtree(staging.layout.projector, ignore_errors=True)
            lock.release()
        else:
            _discard(staging, lock)


@contextlib.contextmanager
def building(kind: str, logdir: Path, name: str, number_if_taken: bool) -> Iterator[Staging]:
    """Claim an empty folder for a result that is not a run, such as an ablation, and commit it on leaving."""
    with write_errors_explained(kind, logdir), claim(logdir, name, number_if_taken) as staging:
        staging.clear()
        staging.layout.root.mkdir()
        yield staging
        staging.layout.pending_events.rename(staging.layout.events_of(kind))
        staging.commit()


def _numbered(logdir: Path, name: str, fingerprint: str | None) -> Iterator[Staging]:
    used = (Staging(logdir, other) for other in names_in_use(logdir, name))
    yield from (staging for staging in used if staging.resumes(fingerprint))
    others = (Staging(logdir, numbered(name, number)) for number in itertools.count(1))
    yield from (staging for staging in others if not staging.is_recent())


def _lock_if_free(staging: Staging) -> filelock.BaseFileLock | None:
    if staging.destination.exists():
        return None
    lock = _lock_folder(staging.folder, wait=True)
    if lock is not None and staging.destination.exists():  # its holder finished meanwhile
        _discard(staging, lock)
        return None
    return lock


def _lock_folder(folder: Path, wait: bool) -> filelock.BaseFileLock | None:
    """A lock that ends with its process. None if another process holds the lock, or is removing the folder."""
    with contextlib.suppress(filelock.Timeout, FileNotFoundError):
        lock: filelock.BaseFileLock = filelock.FileLock(folder / _LOCK_FILE, fallback_to_soft=False)
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS if wait else 0)
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            (folder / _LOCK_FILE).touch()  # it marks the folder as ours
            # The holder keeps renewing a lease. One that died on another machine is known only by a term's silence.
            lock = filelock.SoftFileLease(folder / "lease", lease_duration=_LEASE_SECONDS)
            lock.acquire(timeout=1.2 * _LEASE_SECONDS if wait else 0)
        return lock
    return None


def _reveal(layout: Layout) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # shown already, or not a run
        layout.pending_events.rename(layout.events)


def _discard(staging: Staging, lock: filelock.BaseFileLock) -> None:
    try:
        _reveal(Layout(staging.destination))  # its export may have stopped between the two steps of the commit
        # The lock file goes last: once it is gone, another export may claim the folder and write there.
        staging.clear()
        with contextlib.suppress(OSError):
            (staging.folder / _LOCK_FILE).unlink()
    finally:
        lock.release()
    with contextlib.suppress(OSError):
        staging.folder.rmdir()


def tidy(staging: Staging) -> None:
    """Clear up after an export that has stopped, unless its work is worth keeping."""
    with contextlib.suppress(OSError):  # another user's, perhaps
        if (staging.folder / _LOCK_FILE).exists() and (lock := _lock_folder(staging.folder, wait=False)):
            if staging.worth_keeping():
                lock.release()
            else:
                _discard(staging, lock)


def _sweep(own: Staging, spared: Collection[str]) -> None:
    related = {other for name in spared for other in names_in_use(own.logdir, name)}
    with contextlib.suppress(OSError):  # another user's, perhaps
        for staging in leftovers_in(own.logdir):
            if staging.name != own.name and not (staging.name in related and staging.is_recent()):
                tidy(staging)
