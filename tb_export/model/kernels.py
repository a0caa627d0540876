"""The quickest way that this machine has to multiply by a weight, and to multiply each head's matrices.

torch's default on x86 is MKL, which runs at half speed on AMD processors. oneDNN and numpy's OpenBLAS do not.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

# From this many multiplications a head, a call for each head costs less than it gains.
_LARGE_HEAD = 128 * 128 * 64


class Product:
    """x @ matrix.T + bias, and then a GELU if one is named: "none" for the exact one, or "tanh"."""

    def __init__(self, matrix: Tensor, bias: Tensor | None, pack_for: int | None = None) -> None:
        """With `pack_for`, oneDNN lays the matrix out once for batches of that many tokens, and not in every call."""
        self._matrix, self._bias, self._in_onednn = matrix, bias, _onednn_takes(matrix)
        if self._in_onednn and (pack_for or not matrix.is_contiguous()):
            self._matrix = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), pack_for)

    def __call__(self, x: Tensor, gelu: str | None = None) -> Tensor:
        if self._in_onednn:
            return _onednn_product(x.contiguous(), self._matrix, self._bias, gelu)
        product = torch.nn.functional.linear(x, self._matrix, self._bias)
        return torch.nn.functional.gelu(product, approximate=gelu) if gelu else product


def are_heads(left: Any, right: Any) -> bool:
    """Whether `head_products` takes these."""
    return all(
        type(side) is Tensor and side.ndim == 4 and side.is_cpu and side.dtype == torch.float32
        for side in (left, right)
    ) and (left.shape[:2] == right.shape[:2] and not torch.is_grad_enabled())


def head_products(left: Tensor, right: Tensor) -> Tensor:
    """(row, head, i, k) @ (row, head, k, j)."""
    (rows, heads, height, inner), width = left.shape, right.shape[3]
    if height * inner * width >= _LARGE_HEAD and _onednn_takes(left):
        result = left.new_empty(rows, heads, height, width)
        for places, lefts, rights in zip(result, left, right.mT, strict=True):
            for place, a, b in zip(places, lefts.contiguous(), rights.contiguous(), strict=True):
                place.copy_(_onednn_product(a, b))
        return result
    if torch.get_num_threads() == 1:  # numpy takes a head after another, but reads them where they lie
        with np.errstate(all="ignore"):  # what is not finite is reported later, with its row
            return torch.from_numpy(np.matmul(left.numpy(), right.numpy(), order="C"))
    return left @ right


def _onednn_product(x: Tensor, matrix: Tensor, bias: Tensor | None = None, gelu: str | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, matrix, bias, "gelu" if gelu else "none", [], gelu)
    return result


def _onednn_takes(matrix: Tensor) -> bool:
    if not (matrix.is_cpu and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    if matrix.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return matrix.dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
