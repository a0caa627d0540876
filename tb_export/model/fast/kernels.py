"""The quickest way that this machine has to multiply by a weight, and to multiply each head's matrices.

The choice follows from the processor's instruction set and never from a timing, so an export repeats bit for bit.
torch's default on x86 is MKL, which leaves AVX-512 unused on AMD processors. oneDNN and numpy's OpenBLAS use it.
With only AVX2, oneDNN is ahead of MKL only on weights that it has packed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

# From this many multiplications a head, a call for each head costs less than it gains.
_LARGE_HEAD = 128 * 128 * 64


class WeightMatmul:
    """x @ matrix.T + bias, and then a GELU if one is named: "none" for the exact one, or "tanh"."""

    def __init__(self, matrix: Tensor, pack_for: int | None = None) -> None:
        """With `pack_for`, oneDNN lays the matrix out once for batches of that many tokens, and not in every call."""
        is_half = matrix.dtype != torch.float32
        packs = pack_for is not None and not is_half  # in 16 bits, a second copy gains only a few per cent
        self._in_onednn = _onednn_is_quicker(matrix, packs)
        # Without instructions for 16 bits, torch multiplies them at a quarter of float32's speed.
        on_x86 = matrix.is_cpu and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        self._widens = is_half and on_x86 and not _onednn_multiplies(matrix.dtype)
        if self._in_onednn and (packs or not matrix.is_contiguous()):
            self._matrix = torch.ops.mkldnn._reorder_linear_weight(matrix.contiguous(), pack_for)
        else:  # in 16 bits, MPS misreads a weight that is not contiguous (pytorch#197796)
            self._matrix = matrix.contiguous() if is_half else matrix

    def __call__(self, x: Tensor, bias: Tensor | None = None, gelu: str | None = None) -> Tensor:
        if self._in_onednn:
            return _onednn_matmul(x.contiguous(), self._matrix, bias, gelu)
        rows = x.reshape(-1, x.shape[-1])  # in 16 bits, MPS is wrong on more than two axes (pytorch#180776)
        if self._widens:
            bias = None if bias is None else bias.float()
            result = torch.nn.functional.linear(rows.float(), self._matrix.float(), bias)
        else:
            result = torch.nn.functional.linear(rows, self._matrix, bias)
        result = result.view(*x.shape[:-1], len(self._matrix))
        return torch.nn.functional.gelu(result, approximate=gelu) if gelu else result


def are_heads(left: Any, right: Any) -> bool:
    """Whether `head_matmul` takes these."""
    for side in (left, right):
        if not (type(side) is Tensor and side.ndim == 4 and side.is_cpu and side.dtype == torch.float32):
            return False
    return left.shape[:2] == right.shape[:2] and not torch.is_grad_enabled()


def head_matmul(left: Tensor, right: Tensor) -> Tensor:
    """(row, head, i, k) @ (row, head, k, j)."""
    if torch.get_num_threads() == 1:  # numpy's BLAS has one thread in a worker, and then it is the quickest
        return _heads_in_numpy(left, right)
    if left.shape[2] * left.shape[3] * right.shape[3] >= _LARGE_HEAD and _onednn_is_quicker(left, packed=False):
        return _heads_in_onednn(left, right)
    return left @ right


def head_kernels(like: Tensor) -> list[Callable[[Tensor, Tensor], Tensor]]:
    """Every kernel of ours that `head_matmul` may choose here, for rows of any length and any number of threads."""
    if not like.is_cpu:
        return []
    return [_heads_in_numpy, _heads_in_onednn] if _onednn_is_quicker(like, packed=False) else [_heads_in_numpy]


def _heads_in_onednn(left: Tensor, right: Tensor) -> Tensor:
    result = left.new_empty(*left.shape[:3], right.shape[3])
    for places, lefts, rights in zip(result, left, right.mT, strict=True):
        for place, a, b in zip(places, lefts.contiguous(), rights.contiguous(), strict=True):
            place.copy_(_onednn_matmul(a, b))
    return result


def _heads_in_numpy(left: Tensor, right: Tensor) -> Tensor:
    """numpy takes one head after another, but reads them where they lie."""
    with np.errstate(all="ignore"):  # what is not finite is reported later, with its row
        return torch.from_numpy(np.matmul(left.numpy(), right.numpy(), order="C"))


def _onednn_matmul(x: Tensor, matrix: Tensor, bias: Tensor | None = None, gelu: str | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, matrix, bias, "gelu" if gelu else "none", [], gelu)
    return result


def _onednn_multiplies(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_fp16_supported())


def _onednn_is_quicker(matrix: Tensor, packed: bool) -> bool:
    if not matrix.is_cpu or matrix.dtype == torch.float16 or not _onednn_multiplies(matrix.dtype):
        return False
    instructions = torch.backends.cpu.get_cpu_capability()
    return matrix.dtype == torch.bfloat16 or instructions == "AVX512" or (instructions == "AVX2" and packed)
