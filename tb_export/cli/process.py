"""Settings for a process that is ours alone. `export()` leaves its caller's process as it is."""

import atexit
import ctypes
import gc
import os
import platform

from tb_export.base.progress import Progress

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_process() -> None:
    """Call it before torch is imported."""
    # Importing torch and transformers makes a million objects that never die, and Python would scan them repeatedly.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # oneDNN keeps a kernel for each shape, and batches sorted by length seldom return to one.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "8")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    if allocator := _glibc():
        # Keep freed pages. Otherwise every large tensor is mapped, zeroed and unmapped afresh.
        for setting, value in ((_M_TRIM_THRESHOLD, 2**30), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            allocator.mallopt(setting, value)


def freeing_between_stages(progress: Progress) -> Progress:
    """The pages that one stage kept are of no use to the next, so they go back to the system."""
    allocator, current = _glibc(), ""

    def update(stage: str, done: int, total: int) -> None:
        nonlocal current
        if allocator and stage != current:
            allocator.malloc_trim(0)
        current = stage
        progress(stage, done, total)

    return update
