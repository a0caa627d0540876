"""Find each head's values, its output and its output projection, by watching what a model computes.

Families name and lay out these weights in many ways: fused with queries and keys, shared by a group of heads or by all
blocks, wrapped in adapters. But all of them multiply the result of a softmax by the values, and then project it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tb_export.model.fast.kernel_checks import MismatchError
from tb_export.model.fast.verification import AfterCalls
from tb_export.model.forward import Forward, Inputs, Output

SOFTMAXES = (torch.nn.functional.softmax, torch.softmax, Tensor.softmax)
_MATMULS = (torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.bmm, Tensor.bmm)
# XLNet's. Its axes are i and j for queries and keys, b for rows, n for heads, d within a head and h across the model.
_XLNET_ATTENDS = "bnij,jbnd->ibnd"
_XLNET_PROJECTS = "ibnd,hnd->ibh"

# Given (row, head, query, key) attention, (row, head, key, dim) values and the heads' (row, head, query, dim) outputs.
HeadStep = Callable[[Tensor, Tensor, Tensor], None]


class AfterHeads(TorchFunctionMode):
    """Takes a step each time a block has multiplied its attention by its values, in the order of the pass.

    The step may change the heads' outputs in place. One of these serves one thread, as `Forward`'s `watch`.
    """

    def __init__(self, step: HeadStep) -> None:
        super().__init__()
        self._step = step
        self._pending: torch.Size | None = None  # the shape of attention that has not met its values yet

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in SOFTMAXES and result.ndim == 4:
            self._pending = result.shape
        elif self._pending and func in _MATMULS:
            rows, heads = self._pending[:2]
            self._pending = None
            # Some families fold heads into rows, and some broadcast one head's values to all.
            attention, values, outputs = (part.reshape(rows, -1, *part.shape[-2:]) for part in (*args, result))
            self._step(attention, values.expand(-1, heads, -1, -1), outputs)
        elif self._pending and func is torch.einsum and args[0] == _XLNET_ATTENDS:
            self._pending = None
            self._step(args[1], args[2].permute(1, 2, 0, 3), result.permute(1, 2, 0, 3))
        return result


@dataclass
class TracedAttention:
    """One block's self-attention or cross-attention, as it ran on one row."""

    values: Tensor  # (head, key, dim)
    merged: Tensor  # (query, head × dim): the heads' outputs side by side
    project: Callable[[Tensor], Tensor] | None = None  # the output projection, of (row, token, head × dim) vectors
    projected: Tensor | None = None  # (query, width): what the model made of `merged`

    def projection(self) -> tuple[Tensor, Tensor]:
        """The (head, dim, width) weights and the bias. They are measured, so adapters and quantisation count."""
        if self.project is None:
            raise MismatchError("its heads' outputs do not go straight to a linear layer")
        size = self.merged.shape[1]
        units = torch.eye(size + 1, size, device=self.merged.device)  # the last is all zeros
        results = self.project(units[None])[0]
        return (results[:-1] - results[-1]).unflatten(0, (len(self.values), -1)), results[-1]


def trace_attention(
    forward: Forward, row: Inputs, source: Inputs | None = None
) -> tuple[Output, list[TracedAttention]]:
    """Run one row. Gives each multiplication of attention by values, in the order in which `AfterHeads` sees them."""
    traced: list[TracedAttention] = []

    def after_heads(attention: Tensor, values: Tensor, outputs: Tensor) -> None:
        traced.append(TracedAttention(values[0], outputs[0].transpose(0, 1).flatten(1)))

    def note(project: Callable[[Tensor], Tensor], given: Any, result: Any) -> None:
        """An adapter returns after the layer that it wraps, and so takes its place."""
        if traced and isinstance(given, Tensor) and torch.equal(given.flatten(), traced[-1].merged.flatten()):
            traced[-1].project = project
            traced[-1].projected = result.reshape(len(traced[-1].merged), -1).clone()

    def after_module(module: torch.nn.Module, arguments: Any, result: Any) -> None:
        if len(arguments) == 1:
            note(module, arguments[0], result)

    def after_einsum(func: Any, args: Any, kwargs: Any, result: Tensor) -> Tensor:
        if args[0] == _XLNET_PROJECTS:
            note(partial(torch.nn.functional.linear, weight=args[2].flatten(1)), args[1], result)
        return result

    weighted = (module for module in forward.model.modules() if hasattr(module, "weight"))
    hooks = [module.register_forward_hook(after_module) for module in weighted]
    try:
        with AfterCalls([torch.einsum], after_einsum), AfterHeads(after_heads):
            output = forward.plain(row, source)
    finally:
        for hook in hooks:
            hook.remove()
    return output, traced
