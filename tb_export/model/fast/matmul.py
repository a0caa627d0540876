"""Faster matrix multiplications, without touching the model's forward pass.

Nearly all of a transformer's time goes into them. While `FastMatmul` is active, they go to the kernels of
`kernels.py`. It also applies --precision to those with weights alone, so sums, norms and softmax stay float32.
Get one from `verification.choose_matmul`, which checks it first.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tb_export.model.fast.half_weights import dtype_of, stored
from tb_export.model.fast.kernels import WeightMatmul, are_heads, head_matmul
from tb_export.options.export import Precision


class FastMatmul(TorchFunctionMode):
    """Each method that stands in for a function of torch's gives None for arguments that it leaves to torch."""

    def __init__(self, model: torch.nn.Module, precision: Precision, pack_for: int | None) -> None:
        super().__init__()
        self.gelus: dict[Tensor, str] = {}
        """By weight, the GELU that is applied along with its multiplication."""
        self._dtype = dtype_of(precision)
        self._pack_for = pack_for
        self._kernels: dict[Tensor, WeightMatmul] = {}
        self._preparing = threading.Lock()
        self._latest = threading.local()
        # By XLNet's weight for positions, its latest result.
        self._positions: dict[Tensor, Tensor | None] = {
            stored(weight): None for name, weight in model.named_parameters() if name.endswith("rel_attn.r")
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self.stand_in(func, args, kwargs or {}) if func in STAND_INS else None
        return func(*args, **(kwargs or {})) if result is None else result

    def stand_in(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
        """Our result for a call of one of `STAND_INS`, or None if this call is left to torch."""
        if not args or kwargs.keys() - {"approximate"}:
            return None
        return STAND_INS[func](self, *map(stored, args), **kwargs)

    def _linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        return self._multiply(x, weight, weight, bias) if _is_weight(weight) else None

    def _addmm(self, bias: Tensor, x: Tensor, weight: Tensor) -> Tensor | None:
        """GPT-2's linear layer."""
        return self._multiply(x, weight, weight.T, bias) if _is_weight(weight) and bias.ndim == 1 else None

    def _gelu(self, x: Tensor, approximate: str = "none") -> Tensor | None:
        """It has been applied already, if it goes with the weight that this thread multiplied by last."""
        return x if vars(self._latest).pop("weight", None) in self.gelus else None

    def _einsum(self, equation: Any, *operands: Any) -> Tensor | None:
        """XLNet's. Its axes are i and j for queries and keys, b for rows, n for heads and s for segments."""
        if len(operands) != 2:
            return None
        a, b = operands
        match equation:
            case "ibh,hnd->ibnd" if _is_weight(b):
                return self._project(a, b)
            case "ibnd,hnd->ibh" if _is_weight(b):
                return self._multiply(a.flatten(2), b, b.flatten(1))
            case "ibnd,jbnd->bnij" if are_heads(left := a.permute(1, 2, 0, 3), right := b.permute(1, 2, 3, 0)):
                return head_matmul(left, right)
            case "bnij,jbnd->ibnd" if are_heads(a, right := b.permute(1, 2, 0, 3)):
                return head_matmul(a, right).permute(2, 0, 1, 3)
            case "ijbs,ibns->bnij" if a.shape[3] == 2:  # as a matmul, it would come out with its axes reversed
                flags = a.permute(3, 2, 0, 1).contiguous()[:, :, None]
                scores = b.permute(3, 1, 2, 0).contiguous()[..., None]
                return torch.mul(flags[0], scores[0]).addcmul_(flags[1], scores[1])
        return None

    def _project(self, x: Tensor, weight: Tensor) -> Tensor:
        """Relative positions are the same for every row, and for every batch of one length."""
        repeats = weight in self._positions and (x.shape[1] == 1 or x.stride(1) == 0)
        result = self._positions[weight] if repeats else None
        if result is None or len(result) != len(x):
            result = self._multiply(x[:, :1] if x.stride(1) == 0 else x, weight, weight.flatten(1).T)
            if repeats:
                self._positions[weight] = result
        return result.view(*result.shape[:2], *weight.shape[1:]).expand(-1, x.shape[1], -1, -1)

    def _multiply(self, x: Tensor, weight: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """x @ matrix.T + bias, where `matrix` is a view of `weight`."""
        if weight not in self._kernels:
            with self._preparing:
                if weight not in self._kernels:
                    self._kernels[weight] = WeightMatmul(matrix.to(self._dtype), self._pack_for)
        self._latest.weight = weight
        bias = None if bias is None else bias.to(self._dtype)
        return self._kernels[weight](x.to(self._dtype), bias, self.gelus.get(weight)).float()

    def _matmul(self, left: Tensor, right: Tensor) -> Tensor | None:
        weight: Any = getattr(right, "_base", None)
        is_matrix = _is_weight(weight) and weight.ndim == 2
        if is_matrix and (right.shape, right.stride()) == (weight.T.shape, weight.T.stride()):  # Falcon's linear layer
            return self._multiply(left, weight, weight)
        return head_matmul(left, right) if are_heads(left, right) else None

    def _index_select(self, x: Tensor, axis: int, index: Tensor) -> Tensor | None:
        """XLNet's relative shift, which needs no copy."""
        if axis != 3 or not index.is_cpu or _is_weight(x):
            return None
        is_prefix = torch.equal(index, torch.arange(len(index), dtype=index.dtype))
        return x.narrow(axis, 0, len(index)) if is_prefix else None


STAND_INS: dict[Any, Callable[..., Tensor | None]] = {
    torch.nn.functional.linear: FastMatmul._linear,
    torch.nn.functional.gelu: FastMatmul._gelu,
    torch.addmm: FastMatmul._addmm,
    torch.einsum: FastMatmul._einsum,
    torch.matmul: FastMatmul._matmul,
    Tensor.matmul: FastMatmul._matmul,
    torch.index_select: FastMatmul._index_select,
}


def _is_weight(operand: Any) -> bool:
    return isinstance(operand, torch.nn.Parameter)
