"""Weights that take 16 bits a number, in a model that computes in float32."""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map
from transformers.pytorch_utils import Conv1D

from tb_export.options.export import Precision

_aten = torch.ops.aten
_TRANSPOSES = (_aten.t.default, _aten.numpy_T.default, _aten.permute.default)
_LOOKUPS = (_aten.embedding.default, _aten.index.Tensor)


class HalfWeight(Tensor):
    """A float32 tensor to the model, whose numbers are widened from `stored` for each operation that reads them.

    So transformers' forward pass runs unchanged and in float32. `FastMatmul` multiplies by `stored` directly.
    """

    stored: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, stored: Tensor) -> "HalfWeight":
        weight = Tensor._make_wrapper_subclass(
            cls, stored.shape, stored.stride(), dtype=torch.float32, device=stored.device
        )
        weight.stored = stored
        return weight

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        first, *rest = args
        if func in _LOOKUPS and isinstance(first, cls):
            return func(first.stored, *rest, **(kwargs or {})).float()
        if not func.is_view:
            return func(*tree_map(widened, args), **tree_map(widened, kwargs or {}))
        with torch.inference_mode(first.is_inference()):  # torch requires a view to be of its base's kind
            if func is _aten.detach.default:
                return cls(first.stored)
            if func in _TRANSPOSES:
                return cls(func(first.stored, *rest))
            return func(widened(first), *rest, **(kwargs or {}))


def dtype_of(precision: Precision) -> torch.dtype:
    """What the weights are multiplied in."""
    return {"bfloat16": torch.bfloat16, "float16": torch.float16}.get(precision, torch.float32)


def widened(value: Any) -> Any:
    return value.stored.float() if isinstance(value, HalfWeight) else value


def stored(value: Any) -> Any:
    return value.stored if isinstance(value, HalfWeight) else value


class WeightPlacer:
    """Puts a model's weights on a device as float32 parameters, in as little memory as a precision allows.

    Only matrices that are multiplied by are rounded to it. The rest, such as embedding tables, lose no bit.
    """

    def __init__(self, model: torch.nn.Module, device: torch.device, precision: Precision) -> None:
        self._device = device
        self._dtype = dtype_of(precision)
        # By the `id` of each matrix that is multiplied by, whether its first axis is the input's.
        self._input_first: dict[int, bool] = {}
        for name, module in model.named_modules():
            if isinstance(module, torch.nn.Linear | Conv1D) and "weight" in module._parameters:
                self._input_first[id(module.weight)] = isinstance(module, Conv1D)
            elif name.endswith("rel_attn") and hasattr(module, "seg_embed"):  # XLNet's attention
                self._input_first |= {id(getattr(module, letter)): letter != "o" for letter in "qkvro"}
        for module in model.modules():
            if isinstance(module, torch.nn.Embedding):  # a head may share its table
                self._input_first.pop(id(module.weight), None)

    def place(self, original: Tensor, value: Tensor) -> Tensor:
        """What stands for one of the model's parameters or buffers, whose numbers are `value`."""
        wide = torch.float32 if value.is_floating_point() else None
        if not isinstance(original, torch.nn.Parameter):
            return value.to(self._device, wide)
        is_half = wide is not None and self._dtype != torch.float32
        if is_half and id(original) in self._input_first:
            value = value.to(self._dtype)
            if self._input_first[id(original)]:  # laid out as the kernels read it, so that they need no copy
                value = value.movedim(0, -1).contiguous().movedim(-1, 0)
        if is_half and value.ndim > 1 and value.element_size() == 2:
            return torch.nn.Parameter(HalfWeight(torch.nn.Parameter(value.to(self._device), False)), False)
        return torch.nn.Parameter(value.to(self._device, wide), False)
