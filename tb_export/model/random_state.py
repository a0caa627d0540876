"""Keep an export from moving the random state that a training depends on."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np
import torch


@contextlib.contextmanager
def random_state_kept() -> Iterator[None]:
    """Loading a model draws initial weights, and some models, such as BigBird, seed numpy in their forward pass."""
    python, numpy = random.getstate(), np.random.get_state()
    # Asking for the state of a GPU that is not in use would start a context on it.
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
