"""How much memory is free, and what to do when it runs out."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil
import torch

from tb_export.base.arrays import Ints
from tb_export.errors import ExportError

Result = TypeVar("Result")

_LARGEST_LIVE_BATCH = 2**31  # bytes
_PROCESS = Path("/proc/self")
# By the file system's type: the files with a cgroup's limit and use, and the prefix of its totals in memory.stat.
_CGROUP_FILES = {
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}
# torch has a class only for CUDA's allocator. The CPU's, MPS, cuBLAS and mapped files raise a plain RuntimeError.
_OUT_OF_MEMORY = re.compile(
    "out of memory|not enough memory|(can't|cannot) allocate memory|bad_alloc|alloc_failed|invalid buffer size",
    re.IGNORECASE,
)


def free_memory(device: torch.device) -> int:
    """Bytes that this process can still take on the device."""
    if device.type == "cpu":
        return free_host_memory()
    backend = torch.get_device_module(device)
    if device.type == "mps":  # it shares the host's memory
        allowed = backend.recommended_max_memory() - backend.current_allocated_memory()
        return max(0, min(int(allowed), free_host_memory()))
    cached = backend.memory_reserved(device) - backend.memory_allocated(device)
    return int(backend.mem_get_info(device)[0] + cached)


def rows_that_fit(device: torch.device, row_bytes: int) -> int:
    """In one batch of a live model, which leaves most of the memory to others. At least one."""
    return max(1, min(free_memory(device) // 4, _LARGEST_LIVE_BATCH) // row_bytes)


def free_host_memory() -> int:
    """Slurm and containers kill a process that passes its cgroup's limit, however much the machine has free."""
    free = int(psutil.virtual_memory().available)
    for folder, kind in _memory_cgroups():
        limit, usage, prefix = _CGROUP_FILES[kind]
        with contextlib.suppress(OSError, ValueError):  # a cgroup without a limit lacks the file, or has "max" in it
            unused = int((folder / limit).read_text()) - int((folder / usage).read_text())
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            # Cached files count as used, but the kernel drops them before it kills anything.
            cached = sum(int(statistics.get(f"{prefix}{name}", 0)) for name in ("active_file", "inactive_file"))
            free = min(free, max(0, unused + cached))
    return free


def _memory_cgroups() -> Iterator[tuple[Path, str]]:
    """The folders of this process's cgroups and of their ancestors, whose limits apply too."""
    try:
        memberships = (_PROCESS / "cgroup").read_text(errors="replace").splitlines()
        mounts = (_PROCESS / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:  # not Linux
        return
    groups = {}
    for line in memberships:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = Path(group)
        elif "memory" in controllers.split(","):
            groups["cgroup"] = Path(group)
    for line in mounts:
        _, _, _, root, mount_point, *_, kind, _, _ = line.split(" ")
        if kind in groups and groups[kind].is_relative_to(root):
            inside = groups[kind].relative_to(root)
            yield from ((Path(mount_point, group), kind) for group in (inside, *inside.parents))


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether this error, or one that it was raised from, is a failed allocation."""
    while error is not None:
        if isinstance(error, MemoryError | torch.OutOfMemoryError):
            return True
        if isinstance(error, RuntimeError | OSError) and _OUT_OF_MEMORY.search(str(error)):
            return True
        error = error.__cause__
    return False


@contextlib.contextmanager
def memory_explained(activity: str, device: torch.device, remedies: str) -> Iterator[None]:
    """Turn a failed allocation into an error that says what to do."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        elsewhere = "" if device.type == "cpu" else " The CPU may have more room: --device cpu."
        raise ExportError(
            f"Memory ran out while {activity} on {device}. Free some memory, or {remedies}.{elsewhere}"
        ) from None


class BatchSplitter:
    """Runs a batch whole if it fits in memory, and otherwise in halves. Several threads may share one."""

    def __init__(self, size: Callable[[Ints], float] = len, limit: float = np.inf) -> None:
        """A batch whose `size` is over the limit is not tried whole. The limit falls whenever memory runs out."""
        self._size = size
        self._limit = limit

    def run(
        self, step: Callable[[Ints], Result], rows: Ints, too_long: Callable[[int], ExportError] | None = None
    ) -> list[Result]:
        """The results of the parts, in order. `too_long` gives the error for a row that does not fit by itself."""
        if len(rows) == 1 or self._size(rows) <= self._limit:
            try:
                return [step(rows)]
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if len(rows) == 1:
                    if too_long is None:
                        raise
                    raise too_long(int(rows[0])) from None
                self._limit = min(self._limit, self._size(rows) / 2)
        # Outside the handler, whose traceback holds the failed batch's tensors.
        return [result for half in np.array_split(rows, 2) for result in self.run(step, half, too_long)]
