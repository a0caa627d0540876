"""A working model on the device, from a checkpoint or from a caller's loaded model."""

import copy
from typing import Any

import torch

from tb_export.model.hub import explained
from tb_export.model.source import Source, read_checkpoint


def load_weights(source: Source, device: torch.device, with_head: bool = False) -> Any:
    """A float32 model on the device, in evaluation mode and with eager attention, that is ours to change."""
    if isinstance(source.origin, str):
        model = read_checkpoint(source, with_head, torch.float32).to(device)
    else:
        model = _working_copy(source.whole if with_head else source.origin, device)
        with explained(source.name):
            model.set_attn_implementation("eager")  # the others return no attention
    if with_head and getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = -1  # GPT-2's head refuses a batch without one. This one is never found
    return model.eval()


def _working_copy(model: Any, device: torch.device) -> Any:
    """New modules around the caller's tensors, which are shared where device and type allow and are never written."""
    shared: dict[int, Any] = {}
    for tensor in (*model.parameters(), *model.buffers()):
        moved = tensor.detach().to(device, torch.float32 if tensor.is_floating_point() else None)
        shared[id(tensor)] = torch.nn.Parameter(moved, False) if isinstance(tensor, torch.nn.Parameter) else moved
    for module in model.modules():  # the caller's hooks must not fire on our rows
        for hooks in (
            module._forward_hooks,
            module._forward_pre_hooks,
            module._backward_hooks,
            module._backward_pre_hooks,
        ):
            own = {key: hook for key, hook in hooks.items() if _is_library_hook(hook)}
            shared[id(hooks)] = type(hooks)(own)
    working = copy.deepcopy(model, shared)
    if vars(working).pop("_original_forward", None):  # accelerate wraps it in the training's mixed precision
        del working.forward
    return working


def _is_library_hook(hook: Any) -> bool:
    """transformers collects its outputs through hooks, and torch prunes and normalises weights through them."""
    return getattr(hook, "__module__", "").startswith(("transformers.", "torch."))
