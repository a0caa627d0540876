"""Wait until what was written is on the disk, so that a power cut cannot leave a file that opens and holds zeros."""

import errno
import os
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

# What a file system answers if it has no way to flush, as some FUSE mounts do.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


def flush(path: Path, evict: bool = False) -> None:
    """A file's contents, or a folder's list of names.

    `evict` then drops them from the file cache, so that the next write reuses their memory. In a virtual machine that
    can be ten times quicker than writing into memory that the host has taken back.
    """
    on_windows = os.name == "nt"
    if on_windows and path.is_dir():  # it cannot open one, and journals names by itself
        return
    descriptor = os.open(path, os.O_RDWR if on_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if evict and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


class Flusher(AbstractContextManager["Flusher"]):
    """Flushes in the background, so that the disk works while the processor does. Leaving waits for it."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1, "tb-export-flush")
        self._error: OSError | None = None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown()
        if kind is None:
            self.check()

    def add(self, paths: list[Path], on_failure: Callable[[], None] = lambda: None, evict: bool = False) -> None:
        """The system reports a failed write only once, so after one, all that is added counts as failed."""

        def work() -> None:
            try:
                for path in paths:
                    flush(path, evict)
            except OSError as error:
                self._error = self._error or error
            if self._error:
                on_failure()

        self._pool.submit(work)

    def check(self) -> None:
        if self._error:
            raise self._error


def replace_file(path: Path, content: bytes) -> None:
    """Whatever happens, the file holds either what it held before or all of the new content."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
