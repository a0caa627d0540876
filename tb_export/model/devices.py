"""Choose the device, and run work on it with the right settings."""

import contextlib
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tb_export.base.threads import limit_blas_threads
from tb_export.errors import ExportError
from tb_export.model.memory import is_out_of_memory

# More workers than this would fight over Python's lock.
_MOST_WORKERS = 4


def choose_device(choice: str, local_rank: int | None = None) -> torch.device:
    """A device that has just run a kernel. Under torchrun, each process takes the GPU of its local rank."""
    wanted = choice
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(wanted)
        backend = torch.get_device_module(device)
    except RuntimeError:
        raise ExportError(f"--device {choice} names no device. Use auto, cpu, mps, cuda or cuda:NUMBER.") from None
    if device.type == "cpu":
        return torch.device("cpu")
    if not backend.is_available():
        raise ExportError(f"--device {choice} is not available: {_why_absent(device)}, or use --device cpu.")
    count = backend.device_count()
    if device.index is None and local_rank is not None:
        device = torch.device(device.type, local_rank % count)
    if device.index is not None and device.index >= count:
        raise ExportError(f"There is no --device {choice}: the last one that torch sees is {device.type}:{count - 1}.")
    try:
        with computing_on(device):
            # Allocating and zeroing succeed even on a GPU for which this build of torch has no kernels.
            ones = torch.ones(8, 8, device=device)
            (ones @ ones).softmax(-1).sum().item()
    except RuntimeError as error:
        raise ExportError(f"{_why_unusable(device, error)}, or use --device cpu.") from None
    return ones.device


def _why_absent(device: torch.device) -> str:
    if device.type == "cuda" and not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA. Install a build with it from pytorch.org"
    if device.type == "cuda":
        return "torch finds no GPU. Check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES"
    return f"torch {torch.__version__} finds no such device on this machine. Choose another"


def _why_unusable(device: torch.device, error: RuntimeError) -> str:
    detail = str(error).strip().partition("\n")[0].rstrip(".")
    if is_out_of_memory(error):
        return f"The memory of {device} is full. Stop the programs that use it, choose another GPU with --device"
    if "no kernel image" in detail or "ARCH_MISMATCH" in detail:
        return (
            f"torch {torch.__version__} has no kernels for {device} ({device_name(device)}). "
            "Install a build that supports this GPU from pytorch.org"
        )
    return f"torch {torch.__version__} cannot compute on {device}: {detail}. Choose another GPU with --device"


def check_precision(precision: str, device: torch.device) -> None:
    if precision == "tf32" and device.type != "cuda":
        raise ExportError(f"--precision tf32 needs an NVIDIA GPU, and the device is {device}. Use float32 or bfloat16.")


def device_name(device: torch.device) -> str:
    backend = torch.get_device_module(device)
    return str(backend.get_device_name(device)) if hasattr(backend, "get_device_name") else device.type


def to_device(device: torch.device, array: NDArray[Any]) -> torch.Tensor:
    """A copy, in the types that a model computes in."""
    dtype = {"i": np.int64, "f": np.float32}.get(array.dtype.kind, array.dtype)
    return torch.from_numpy(array.astype(dtype, order="C")).to(device)


def default_batch_tokens(device: torch.device, width: int, tokens: int) -> int:
    if device.type != "cpu":
        return 16_384
    # Matrix multiplications reach full speed with a few hundred tokens, and more only adds padding and memory. A narrow
    # model needs more, to outweigh Python. A small corpus is cut finer, so that every worker is busy until the end.
    return min(4096, max(256, 512 * 768 // width), max(128, tokens // 8))


def count_workers(device: torch.device, most: int) -> int:
    """Threads that each take a batch from the model to the disk, so that one computes while another writes.

    On a CPU the cores are divided among them. Cores that share a multiplication wait for one another after it, and all
    of them wait whenever the writer or another program borrows one.
    """
    most = max(1, min(most, _MOST_WORKERS))
    if device.type != "cpu":
        return most
    return next(count for count in range(most, 0, -1) if torch.get_num_threads() % count == 0)


@contextlib.contextmanager
def computing_on(device: torch.device, tf32: bool = False) -> Iterator[None]:
    """Compute on this device in true float32, or in TF32, whatever the caller's training has set."""
    backend = torch.get_device_module(device)
    # Streams and cuBLAS open a thread's current GPU, which is GPU 0 until it is set.
    selected = backend.device(device) if hasattr(backend, "device") else contextlib.nullcontext()
    with selected, _float32_precision("tf32" if tf32 else "ieee"), torch.autocast(device.type, enabled=False):
        yield


@contextlib.contextmanager
def _float32_precision(wanted: str) -> Iterator[None]:
    """Afterwards, a setting that inherited its value still inherits it.

    Reading a setting does not tell whether its value is its own. So parents are set first: a child that then differs
    has a value of its own, and only such children are changed and put back.
    """
    backends: Any = torch.backends
    parents = (backends, backends.cudnn)  # cudnn's setting is the parent of all of CUDA's
    children = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul)
    with contextlib.ExitStack() as restore:
        for setting in (*parents, *children):
            if setting.fp32_precision != wanted:
                restore.callback(setattr, setting, "fp32_precision", setting.fp32_precision)
                setting.fp32_precision = wanted
        yield


@contextlib.contextmanager
def start_workers(device: torch.device, count: int, tf32: bool) -> Iterator[ThreadPoolExecutor]:
    """torch's global settings are changed only while the workers run."""
    threads = torch.get_num_threads()
    backend = torch.get_device_module(device)

    def prepare() -> None:
        torch.get_num_threads()  # a thread's first call takes the global number, which must not undo the next line
        torch.set_num_threads(max(1, threads // count))
        if hasattr(backend, "set_device"):
            backend.set_device(device)

    with computing_on(device, tf32), limit_blas_threads():
        pool = ThreadPoolExecutor(count, "tb-export", prepare)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(threads)


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    """A training depends on it. Loading a model draws weights, and BigBird seeds numpy in its forward pass."""
    python, numpy = random.getstate(), np.random.get_state()
    # Asking for the state of a GPU that is not in use would start a context on it.
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
