"""Share an accelerator among workers, and bring their results to the host."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


class HostCopier:
    """Lets one worker compute while another copies, so the device holds one batch's work and one batch's results.

    Copies go to ordinary memory, and block only their own thread. Pinned memory would be quicker, but torch rounds each
    buffer up to a power of two and never returns it, and storing is slower than either.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._backend = torch.get_device_module(device)
        self._computing = threading.Lock()
        self._copying = threading.Lock()
        has_streams = device.type != "cpu" and hasattr(self._backend, "Stream")
        self._stream = self._backend.Stream(device) if has_streams else None
        self._latest_shape: tuple[int, ...] = ()

    def run(self, compute: Callable[[], list[Tensor]], shape: tuple[int, ...]) -> list[NDArray[Any]]:
        """The tensors that `compute` gives for a batch of this shape, as arrays."""
        if self._device.type == "cpu":
            return _arrays(compute())
        if self._stream is None:
            return self._run_alone(compute, shape)
        with contextlib.ExitStack() as copying:
            with self._computing:
                tensors = compute()
                copying.enter_context(self._copying)
                self._stream.wait_stream(self._backend.current_stream(self._device))
            with self._backend.stream(self._stream):
                arrays = _arrays(tensors)
            del tensors
        return arrays

    def _run_alone(self, compute: Callable[[], list[Tensor]], shape: tuple[int, ...]) -> list[NDArray[Any]]:
        """MPS has one queue, which only one thread may use at a time."""
        with self._computing:
            if shape != self._latest_shape:
                # It keeps memory for every shape (pytorch#132596). Rows are sorted, so an old shape does not return.
                self._backend.empty_cache()
                self._latest_shape = shape
            return _arrays(compute())


def _arrays(tensors: list[Tensor]) -> list[NDArray[Any]]:
    return [tensor.cpu().numpy() for tensor in tensors]
