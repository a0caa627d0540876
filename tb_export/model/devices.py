"""Choose the device."""

import psutil
import torch

from tb_export.errors import ExportError


def choose_device(choice: str) -> torch.device:
    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.empty(1, device=choice).device
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on how torch was built
        raise ExportError(
            f"--device {choice} is not available to torch {torch.__version__} here. Use --device auto or --device cpu."
        ) from error
    return device


def free_memory(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else int(psutil.virtual_memory().available)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
