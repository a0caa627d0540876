"""Choose the device, keep it busy, and bring results back from it."""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psutil
import torch
from numpy.typing import NDArray

from tb_export.cores import one_core_a_product
from tb_export.errors import ExportError

# More workers than this would fight over Python's lock.
_MOST_WORKERS = 4


def choose_device(choice: str, local_rank: int | None = None) -> torch.device:
    """Under torchrun, each process takes the GPU of its local rank."""
    wanted = choice
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if wanted == "cuda" and local_rank is not None:
        wanted = f"cuda:{local_rank % max(1, torch.cuda.device_count())}"
    try:
        probe = torch.zeros(1, device=wanted)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on how torch was built
        raise ExportError(
            f"--device {choice} is not available to torch {torch.__version__} here. Use --device auto or --device cpu."
        ) from error
    return probe.device


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return int(psutil.virtual_memory().available)
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def default_batch_tokens(device: torch.device, width: int, tokens: int) -> int:
    if device.type != "cpu":
        return 16_384
    # Products reach their full speed with a few hundred tokens, and more only adds padding and memory. A narrow model
    # needs more, to outweigh Python. A small corpus is cut finer, so that every worker is busy until the end.
    return min(4096, max(256, 512 * 768 // width), max(128, tokens // 8))


def count_workers(device: torch.device, most: int) -> int:
    """Threads that each take a batch from the model to the disk, so that one computes while another writes.

    On a CPU the cores are divided among them. Cores that share each product wait for one another after it, and all of
    them wait whenever the writer or another program borrows one.
    """
    most = max(1, min(most, _MOST_WORKERS))
    if device.type != "cpu":
        return most
    return next(count for count in range(most, 0, -1) if torch.get_num_threads() % count == 0)


@contextlib.contextmanager
def start_workers(device: torch.device, count: int, tf32: bool) -> Iterator[ThreadPoolExecutor]:
    """torch's global settings are changed only while the workers run."""
    threads, matmul = torch.get_num_threads(), torch.backends.cuda.matmul
    precision = matmul.fp32_precision

    def prepare() -> None:
        torch.get_num_threads()  # a thread's first call takes the global number, which must not undo the next line
        torch.set_num_threads(max(1, threads // count))

    pool = ThreadPoolExecutor(count, "tb-export", prepare)
    try:
        if device.type == "cuda":
            matmul.fp32_precision = "tf32" if tf32 else "ieee"
        with one_core_a_product():
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
        if device.type == "cuda":
            matmul.fp32_precision = precision


class Courier:
    """Lets one worker at a time compute on an accelerator, while the others' results travel to the host."""

    def __init__(self, device: torch.device) -> None:
        self.turn: Any = contextlib.nullcontext() if device.type == "cpu" else threading.Lock()
        self._device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def send(self, tensors: list[torch.Tensor]) -> "Parcel":
        """Start copying. Call it during one's turn."""
        if self._stream is None:
            return Parcel([tensor.cpu() for tensor in tensors], None)
        self._stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._stream):
            # torch keeps pinned buffers for reuse, so after the first batches nothing is allocated here.
            copies = [torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True) for tensor in tensors]
            for copy, tensor in zip(copies, tensors, strict=True):
                copy.copy_(tensor, non_blocking=True)
                tensor.record_stream(self._stream)
            return Parcel(copies, self._stream.record_event())


class Parcel:
    def __init__(self, tensors: list[torch.Tensor], arrival: Any) -> None:
        self._tensors, self._arrival = tensors, arrival

    def open(self) -> list[NDArray[Any]]:
        if self._arrival is not None:
            self._arrival.synchronize()
        return [tensor.numpy() for tensor in self._tensors]
