"""A working model on the device, from a checkpoint or from a caller's loaded model."""

import copy
from typing import Any

import torch

from tb_export.errors import ModelError
from tb_export.model.hub import explained
from tb_export.model.source import Checkpoint, Source, read_checkpoint

_ACCELERATE_WRAPPING = ("_original_forward", "_old_forward", "_hf_hook")


def load_weights(source: Source, device: torch.device, with_head: bool = False) -> Any:
    """A float32 model on the device, in evaluation mode and with eager attention, that is ours to change."""
    if isinstance(source.origin, Checkpoint):
        model = read_checkpoint(source, with_head, torch.float32).to(device)
    else:
        model = _working_copy(source.origin if with_head else source.body(source.origin), device)
        with explained(source.name):
            model.set_attn_implementation("eager")  # the others return no attention
    if with_head and getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = -1  # GPT-2's head refuses a batch without one. This one is never found
    return model.eval()


def _working_copy(model: Any, device: torch.device) -> Any:
    """New modules around the caller's tensors, which are shared where device and type allow and are never written."""
    shared: dict[int, Any] = {}
    for module in model.modules():
        own_tensors = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        placement = vars(module).get("_hf_hook")
        shared[id(placement)] = None  # accelerate's, under device_map: it would move inputs to the caller's devices
        for name, tensor in own_tensors:
            if id(tensor) not in shared:
                value = _offloaded(module, name) if tensor.is_meta else tensor.detach()
                moved = value.to(device, torch.float32 if tensor.is_floating_point() else None)
                is_weight = isinstance(tensor, torch.nn.Parameter)
                shared[id(tensor)] = torch.nn.Parameter(moved, False) if is_weight else moved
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
    # accelerate wraps `forward` in the training's mixed precision, and in device_map's moves.
    for module in working.modules():
        if vars(module).keys() & _ACCELERATE_WRAPPING:
            for name in ("forward", *_ACCELERATE_WRAPPING):
                vars(module).pop(name, None)
    return working


def _offloaded(module: Any, name: str) -> torch.Tensor:
    """A tensor that device_map keeps on the CPU or the disk until its module runs."""
    hook = getattr(module, "_hf_hook", None)
    for one in getattr(hook, "hooks", [hook]):
        if getattr(one, "weights_map", None) is not None:
            tensor: torch.Tensor = one.weights_map[name].detach()
            return tensor
    raise ModelError("Some of this model's weights are on the meta device, and hold no numbers. Load them first.")


def _is_library_hook(hook: Any) -> bool:
    """transformers collects its outputs through hooks, and torch prunes and normalises weights through them."""
    return getattr(hook, "__module__", "").startswith(("transformers.", "torch."))
