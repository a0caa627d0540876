"""A lock on a folder that ends with its process, on file systems with flock and without."""

import contextlib
import errno
from pathlib import Path

import filelock

LOCK_FILE = "lock"

# Lustre without its flock option, NFS without a lock manager, and FUSE mounts.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL)
# Another export holds a free name's lock for a moment while it looks for leftovers.
_PATIENCE_SECONDS = 0.5
_LEASE_SECONDS = 30


def lock_folder(folder: Path, wait: bool) -> filelock.BaseFileLock | None:
    """None if another process holds the lock, or is removing the folder."""
    with contextlib.suppress(filelock.Timeout, FileNotFoundError):
        lock: filelock.BaseFileLock = filelock.FileLock(folder / LOCK_FILE, fallback_to_soft=False)
        try:
            lock.acquire(timeout=_PATIENCE_SECONDS if wait else 0)
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            (folder / LOCK_FILE).touch()  # it marks the folder as ours
            # The holder keeps renewing a lease. One that died on another machine is known only by a term's silence.
            lock = filelock.SoftFileLease(folder / "lease", lease_duration=_LEASE_SECONDS)
            lock.acquire(timeout=1.2 * _LEASE_SECONDS if wait else 0)
        return lock
    return None
