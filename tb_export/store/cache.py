"""Results that are slow to compute, kept in memory and, where the run can be written, in its cache folder."""

import contextlib
import hashlib
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.store.files import UNREADABLE, read_arrays

Arrays = dict[str, NDArray[Any]]

# Raise it when a formula or a result's layout changes, so that older caches are passed over.
_VERSION = 2
_MEMORY = 200_000_000


class Cache:
    def __init__(self, folder: Path, identity: str, is_in_place: Callable[[], bool]) -> None:
        """Results are tied to the run's `identity`, since another run may come to have its folder."""
        self._folder = folder
        self._identity = identity
        self._is_in_place = is_in_place
        self._memory: dict[Path, Arrays] = {}
        self._locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def get(self, name: str, settings: tuple[Any, ...], compute: Callable[[], Arrays]) -> Arrays:
        """The result for these settings. Threads that ask for the same one wait for a single computation."""
        key = hashlib.sha256(repr((_VERSION, self._identity, settings)).encode()).hexdigest()
        path = self._folder / f"{name}-{key[:16]}.npz"
        with self._locks[path]:
            result = self._memory.pop(path, None)
            with contextlib.suppress(*UNREADABLE):
                result = result or read_arrays(path)
            if result is None:
                result = compute()
                if self._is_in_place():
                    _save(path, result)
            self._memory[path] = result
        size = 0
        for older, arrays in reversed(list(self._memory.items())):
            size += sum(array.nbytes for array in arrays.values())
            if size > _MEMORY and older != path:
                self._memory.pop(older, None)
        return result


def digest(array: NDArray[Any]) -> str:
    """A short stand-in for an array among a result's settings."""
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _save(path: Path, arrays: Arrays) -> None:
    with contextlib.suppress(OSError):  # a read-only or full disk costs only the time to compute again
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts, path.name)
            np.savez(draft, allow_pickle=False, **arrays)
            draft.replace(path)
