"""Faster products with the model's weights, without touching its forward pass.

Nearly all of a transformer's time goes into multiplying by weights. While `FastProducts` is active, those calls are
sent to oneDNN with the weights packed once, which on AMD processors is up to twice as fast as torch's default. It also
applies --precision to these products alone, so sums, norms and softmax stay float32.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tb_export.options.export import Precision

Product = Callable[[Tensor], Tensor]


class FastProducts(TorchFunctionMode):
    def __init__(self, precision: Precision, batch_tokens: int) -> None:
        super().__init__()
        self._dtype = torch.float32 if precision == "tf32" else getattr(torch, precision)
        self._batch_tokens = batch_tokens
        self._products: dict[Tensor, Product] = {}
        self._packing = threading.Lock()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not kwargs:
            if func is torch.nn.functional.linear and _is_weight(args[1]):
                return self._multiply(args[0], args[1], args[1], *args[2:])
            if func is torch.addmm and _is_weight(args[2]) and args[0].ndim == 1:  # GPT-2
                return self._multiply(args[1], args[2], args[2].T, args[0])
            if func is torch.einsum and args[0] == "ibh,hnd->ibnd" and _is_weight(args[2]):  # XLNet
                x, weight = args[1:]
                # Relative positions are one tensor, repeated for every row of the batch.
                distinct = x[:, :1] if x.stride(1) == 0 else x
                product = self._multiply(distinct, weight, weight.flatten(1).T)
                return product.unflatten(-1, weight.shape[1:]).expand(-1, x.shape[1], -1, -1)
            if func is torch.einsum and args[0] == "ibnd,hnd->ibh" and _is_weight(args[2]):
                return self._multiply(args[1].flatten(2), args[2], args[2].flatten(1))
            if (
                func is torch.index_select and args[1] == 3 and _is_prefix(args[2])
            ):  # XLNet's relative shift, which needs no copy
                return args[0].narrow(args[1], 0, len(args[2]))
        return func(*args, **(kwargs or {}))

    def _multiply(self, x: Tensor, weight: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        """x @ matrix.T + bias, where `matrix` is a view of `weight`."""
        if weight not in self._products:
            with self._packing:
                if weight not in self._products:
                    self._products[weight] = self.prepare(matrix.to(self._dtype), bias)
        return self._products[weight](x.to(self._dtype)).float()

    def prepare(self, matrix: Tensor, bias: Tensor | None) -> Product:
        bias = None if bias is None else bias.to(self._dtype)
        if not _can_pack(matrix):
            return lambda x: torch.nn.functional.linear(x, matrix, bias)
        packed = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), self._batch_tokens)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x.contiguous(), packed, bias, "none", [], "")


def _is_weight(operand: Any) -> bool:
    return type(operand) is torch.nn.Parameter


def _is_prefix(index: Tensor) -> bool:
    return index.device.type == "cpu" and torch.equal(index, torch.arange(len(index), dtype=index.dtype))


def _can_pack(matrix: Tensor) -> bool:
    if matrix.device.type != "cpu" or not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    if matrix.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return matrix.dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
