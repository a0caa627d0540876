"""Share the processor's cores among many small jobs."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import threadpoolctl

from tb_export.base.progress import Progress

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_THREADS = 8
_blas = functools.cache(threadpoolctl.ThreadpoolController)
_limits: list[Any] = []
_limit_lock = threading.Lock()

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextlib.contextmanager
def limit_blas_threads(threads: int = _MOST_THREADS) -> Iterator[None]:
    """BLAS's limit holds for the whole process, so it is set by the first thread to enter and lifted by the last.

    Besides suiting many small multiplications, it keeps BLAS's idle threads from spinning while a browser draws.
    """
    with _limit_lock:
        _limits.append(None if _limits else _blas().limit(limits=max(1, CORES // threads), user_api="blas"))
    try:
        yield
    finally:
        with _limit_lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = _MOST_THREADS
) -> list[Result]:
    """One item per core. For many small matrix multiplications this beats giving every core to each.

    The default number of threads bounds the memory of items that hold much. Those that hold little may take `CORES`.
    """
    with limit_blas_threads(threads), ThreadPoolExecutor(min(CORES, threads)) as pool:
        return list(pool.map(function, items))  # which cancels the waiting items if one fails


def with_progress(
    stage: str, progress: Progress, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`in_parallel`, counting the items that are done."""
    results = []
    progress(stage, 0, len(items))
    with limit_blas_threads(), ThreadPoolExecutor(min(CORES, _MOST_THREADS)) as pool:
        for result in pool.map(function, items):
            results.append(result)
            progress(stage, len(results), len(items))
    return results
