"""Settings for a process that is ours alone. `export()` leaves its caller's process as it is."""

import atexit
import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    # Importing torch and transformers makes a million objects that never die, and Python would scan them repeatedly.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed pages. Otherwise every large tensor is mapped, zeroed and unmapped afresh.
        for setting, value in ((_M_TRIM_THRESHOLD, 2**30), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(setting, value)
