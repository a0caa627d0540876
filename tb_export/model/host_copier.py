"""Share an accelerator among workers, and bring their results to the host."""

import contextlib
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map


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

    def run(self, compute: Callable[[], Any], shape: tuple[int, ...]) -> Any:
        """What `compute` gives for a batch of this shape, with an array in place of each tensor."""
        if self._device.type == "cpu":
            return _arrays(compute())
        with contextlib.ExitStack() as copying:
            with self._computing:
                if self._stream is None:  # MPS has one queue, which only one thread may use at a time
                    # It keeps memory for every shape (pytorch#132596). Rows are sorted, so no old shape returns.
                    if shape != self._latest_shape:
                        self._backend.empty_cache()
                        self._latest_shape = shape
                    return _arrays(compute())
                tensors = compute()
                copying.enter_context(self._copying)
                self._stream.wait_stream(self._backend.current_stream(self._device))
            with self._backend.stream(self._stream):
                arrays = _arrays(tensors)
            del tensors
        return arrays


def _arrays(tensors: Any) -> Any:
    return tree_map(lambda tensor: tensor.cpu().numpy(), tensors)
