"""Slow answers, computed in the background. Until one is ready its route reports progress, and the panel asks again."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from tb_export.errors import ExportError
from tb_plugin.query import Query

_WAIT_SECONDS = 0.15
# A job that nobody has asked about for this long is not started, and once finished is forgotten. Its result is cached.
_ABANDONED_SECONDS = 3


@dataclass
class Job:
    """Its work calls it as a `Progress`."""

    future: Future[Any] = field(default_factory=Future)
    progress: tuple[str, int, int] = ("Computing", 0, 0)
    partial: Any = None  # what can be shown of the result so far
    asked: float = 0
    stopped: bool = False  # by a request with `stop`, which work whose result is not cached should heed

    def __call__(self, stage: str, done: int, total: int) -> None:
        self.progress = stage, done, total

    @property
    def abandoned(self) -> bool:
        return time.monotonic() - self.asked > _ABANDONED_SECONDS


_jobs: dict[Any, Job] = {}
_jobs_lock = threading.Lock()
_queues: dict[str, threading.Lock] = defaultdict(threading.Lock)


def in_background(queue: str, query: Query, work: Callable[[Job], Any], most: float = math.inf) -> Any:
    """The result of `work`, or {"pending": [stage, done, total]} with any "partial" result.

    Jobs in one queue run one after another, and a new one is refused while `most` of them are unfinished.
    """
    parameters = sorted(item for item in query.parameters.items() if item[0] not in ("attempt", "format", "stop"))
    key = (queue, query.identities, *parameters)
    with _jobs_lock:
        for stale in [other for other, job in _jobs.items() if job.future.done() and job.abandoned]:
            del _jobs[stale]
        is_new = key not in _jobs
        if is_new and sum(other[0] == queue and not job.future.done() for other, job in _jobs.items()) >= most:
            raise ExportError(f"{most} requests are waiting already. Try again in a moment.")
        job = _jobs.setdefault(key, Job())
        job.asked = time.monotonic()
        job.stopped |= query.flag("stop")

    def run() -> None:
        with _queues[queue]:
            with _jobs_lock:
                if job.abandoned:
                    del _jobs[key]
                    return
            try:
                job.future.set_result(work(job))
            except Exception as error:  # raised again for whoever asks
                job.future.set_exception(error)

    if is_new:
        threading.Thread(target=run, daemon=True).start()  # a daemon, so that Ctrl-C stops TensorBoard at once
    while wait([job.future], _WAIT_SECONDS).not_done and query.is_download:  # a download cannot ask again
        job.asked = time.monotonic()
    if job.future.done():
        return job.future.result()
    return {"pending": job.progress} | ({"partial": job.partial} if job.partial else {})
