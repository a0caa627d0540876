"""Attention times the gradient of the predicted class's logit with respect to it.

To first order, a cell is how much that logit would fall if the link were cut and nothing took its place.
"""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tb_export.base.arrays import Flags
from tb_export.errors import ModelError
from tb_export.model.forward import Forward, Inputs

_SOFTMAXES = (torch.nn.functional.softmax, torch.softmax, Tensor.softmax)


class _Maps(TorchFunctionMode):
    """Collects attention where it is made. What XLNet returns is a copy, on which the logits do not depend."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in _SOFTMAXES and result.ndim == 4:
            self.found.append(result.requires_grad_())  # the weights are frozen, so the graph starts here
        return result


def weighted_attention(forward: Forward, rows: Inputs, classes: Tensor, deciding: Flags | None) -> list[Tensor]:
    """(row, head, query, key) for each block. A tagger's logits are summed over the `deciding` pieces."""
    with torch.enable_grad():
        with _Maps() as maps:
            output = forward.plain(rows)
        if [found.shape for found in maps.found] != [layer.shape for layer in output.attentions]:
            raise ModelError("--gradients cannot find where this model computes its attention. Leave it out.")
        scores = output.logits.gather(-1, classes[..., None])[..., 0]
        total = (scores if deciding is None else scores * forward.tensor(deciding)).sum()
        gradients = torch.autograd.grad(total, maps.found)
    return [found.detach() * gradient for found, gradient in zip(maps.found, gradients, strict=True)]
