"""A working model on the device, from a checkpoint or from a caller's loaded model."""

import copy
from typing import Any

import torch

from tb_export.errors import ModelError
from tb_export.model.fast.half_weights import WeightPlacer, dtype_of
from tb_export.model.loading.hub import explained
from tb_export.model.loading.source import Checkpoint, Source, read_checkpoint
from tb_export.options.export import Precision

_ACCELERATE_WRAPPING = ("_original_forward", "_old_forward", "_hf_hook")


def load_weights(
    source: Source, device: torch.device, with_head: bool = False, precision: Precision = "float32"
) -> Any:
    """A model on the device that computes in float32, in evaluation mode and with eager attention, ours to change."""
    if isinstance(source.origin, Checkpoint):
        dtype = dtype_to_read(source.origin, precision)
        model = move_weights(read_checkpoint(source, with_head, dtype), device, precision)
    else:
        model = _working_copy(source.origin if with_head else source.body(source.origin), device, precision)
        with explained(source.name):
            model.set_attn_implementation("eager")  # the others return no attention
    if with_head and getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = -1  # GPT-2's head refuses a batch without one. This one is never found
    return model.eval()


def dtype_to_read(checkpoint: Checkpoint, precision: Precision) -> Any:
    """For `from_pretrained`. "auto" is the checkpoint's own, so a 16-bit one is never held in float32."""
    return torch.float32 if dtype_of(precision) == torch.float32 or _is_quantised(checkpoint.config) else "auto"


def _is_quantised(config: Any) -> bool:
    """Then the model's own modules hold the weights and multiply by them."""
    return getattr(config, "quantization_config", None) is not None


def move_weights(model: Any, device: torch.device, precision: Precision) -> Any:
    """Move a model that we have read ourselves. Each weight is let go as soon as it has been converted."""
    if _is_quantised(model.config):
        return model.to(device)
    placer = WeightPlacer(model, device, precision)
    placed: dict[int, torch.Tensor] = {}  # so that tied weights stay tied
    for module in model.modules():
        for name, tensor in _own_tensors(module):
            if id(tensor) not in placed:
                placed[id(tensor)] = placer.place(tensor, tensor.detach())
            setattr(module, name, placed[id(tensor)])
    return model


def _own_tensors(module: torch.nn.Module) -> list[tuple[str, torch.Tensor]]:
    which: dict[str, Any] = {"recurse": False, "remove_duplicate": False}
    return [*module.named_parameters(**which), *module.named_buffers(**which)]


def _working_copy(model: Any, device: torch.device, precision: Precision) -> Any:
    """New modules around the caller's tensors, which are shared where device and type allow and are never written."""
    placer = WeightPlacer(model, device, precision)
    shared: dict[int, Any] = {}
    for module in model.modules():
        placement = vars(module).get("_hf_hook")
        shared[id(placement)] = None  # accelerate's, under device_map: it would move inputs to the caller's devices
        for name, tensor in _own_tensors(module):
            if id(tensor) not in shared:
                value = _offloaded(module, name) if tensor.is_meta else tensor.detach()
                shared[id(tensor)] = placer.place(tensor, value)
        for kind in ("forward", "forward_pre", "backward", "backward_pre"):  # the caller's hooks must not fire
            hooks = getattr(module, f"_{kind}_hooks")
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
