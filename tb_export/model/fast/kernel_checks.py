"""Hold the device's kernels and ours to numpy, on random numbers in the shapes of long rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import erf, softmax
from torch import Tensor

from tb_export.errors import ExportError
from tb_export.model.devices import to_device
from tb_export.model.fast.half_weights import dtype_of
from tb_export.model.fast.kernels import WeightMatmul, head_kernels
from tb_export.model.host_copier import HostCopier
from tb_export.model.memory import is_out_of_memory
from tb_export.model.reduction import SumAttention, ToDevice, kept_maps, sum_attention, sum_attention_in_numpy
from tb_export.options.export import Precision
from tb_export.schema.kinds import Kind
from tb_export.tokens.batches import Batch

# The relative error allowed in one operation: about ten times the most that rounding gives in pretrained models.
TOLERANCES: dict[Precision, float] = {"float32": 5e-5, "tf32": 8e-3, "float16": 8e-3, "bfloat16": 6e-2}
_LENGTH = 150


class MismatchError(Exception):
    """The message says what was wrong, as a clause."""


def relative_errors(found: Any, expected: Any) -> NDArray[Any]:
    """For each vector along the last axis, its error over its length. A vector shorter than 1 counts as that long."""
    found, expected = (side.cpu().numpy() if isinstance(side, Tensor) else side for side in (found, expected))
    if found.shape != expected.shape:
        return np.array([np.inf])
    with np.errstate(all="ignore"):
        errors: NDArray[Any] = np.linalg.norm(found - expected, axis=-1) / np.linalg.norm(expected, axis=-1).clip(1)
    return errors


def expect_close(what: str, found: Any, expected: Any, tolerance: float) -> None:
    error = relative_errors(found, expected).max(initial=0)
    if not error <= tolerance:
        raise MismatchError(f"{what} had a relative error of {error:.2g}")


def failure_of(check: Callable[[], None]) -> str | None:
    """Why a check failed, if it did. Private operators can go missing or change in any way, so any error counts."""
    try:
        check()
    except MismatchError as mismatch:
        return str(mismatch)
    except Exception as error:
        if isinstance(error, ExportError) or is_out_of_memory(error):
            raise
        detail = str(error).strip().partition("\n")[0][:200].rstrip(".")
        return f"{type(error).__name__}: {detail}"
    return None


def require(check: Callable[[], None], device: torch.device) -> None:
    """For a check that leaves nothing to fall back on."""
    if failure := failure_of(check):
        remedy = "Install another release of torch" + ("" if device.type == "cpu" else ", or use --device cpu")
        raise ExportError(
            f"torch {torch.__version__} does not compute correctly on {device} ({failure}), so the results would be "
            f"wrong. {remedy}."
        )


def check_torch(device: torch.device, precision: Precision) -> None:
    """The operations that transformers' plain forward pass rests on."""
    tolerance = TOLERANCES["tf32" if precision == "tf32" else "float32"]
    tensor = partial(to_device, device)
    x, matrix, bias = _linear_operands()
    found = torch.nn.functional.linear(tensor(x), tensor(matrix), tensor(bias))
    expect_close("its linear layer", found, x @ matrix.T + bias, tolerance)
    _check_heads(torch.matmul, tensor, tolerance)
    expect_close("its softmax", tensor(x).softmax(-1), softmax(x, -1), tolerance)


def check_fast_kernels(device: torch.device, precision: Precision, pack_for: int | None) -> None:
    """Including those that a short batch would not reach."""
    tensor = partial(to_device, device)
    dtype = dtype_of(precision)
    x, matrix, bias = _linear_operands()
    linear = x @ matrix.T + bias
    expected = {
        None: linear,
        "none": linear * (1 + erf(linear / np.sqrt(2))) / 2,
        "tanh": linear * (1 + np.tanh(np.sqrt(2 / np.pi) * (linear + 0.044715 * linear * linear * linear))) / 2,
    }
    kernel = WeightMatmul(tensor(matrix).to(dtype), pack_for)
    for gelu, answer in expected.items():
        found = kernel(tensor(x).to(dtype), tensor(bias).to(dtype), gelu).float()
        expect_close("a multiplication by a weight", found, answer, TOLERANCES[precision])
    for head_kernel in head_kernels(tensor(x)):
        _check_heads(head_kernel, tensor, TOLERANCES["float32"])


def choose_attention_sums(device: torch.device, copier: HostCopier) -> tuple[SumAttention, list[str]]:
    """The way to sum attention that is right on this device, and a note if it is the slow one."""
    random = np.random.default_rng(0)
    tensor = partial(to_device, device)
    lengths = np.array([_LENGTH, _LENGTH - 9])
    mask = np.arange(_LENGTH) < lengths[:, None]
    segment = np.stack([np.arange(_LENGTH) // 80, np.zeros(_LENGTH, int)])  # a pair, and a single sentence
    kind, token_id = (random.integers(count, size=mask.shape) for count in (len(Kind), 40))
    batch = Batch(np.arange(2), np.empty(0, np.void), mask, mask, kind, segment, token_id)
    copies = np.array([1, 2])
    maps = random.random((2, 2, 3, _LENGTH, _LENGTH), np.float32) * np.float32(2 / _LENGTH)  # (layer, row, head, …)
    on_device = list(map(tensor, maps))

    def check_maps() -> None:
        found = copier.run(lambda: kept_maps(on_device, mask, mask, np.ones(2, bool), torch.float32), mask.shape)
        expected = [maps[:, row, :, :length, :length].ravel() for row, length in enumerate(lengths)]
        if not np.array_equal(found, np.concatenate(expected)):
            raise MismatchError("attention maps changed as they were copied")

    def check_sums() -> None:
        found = copier.run(lambda: sum_attention(on_device, batch, copies, tensor), mask.shape)
        expected = sum_attention_in_numpy(list(torch.from_numpy(maps)), batch, copies, tensor)
        for sums, answer in zip(found, expected, strict=True):
            expect_close("a sum", sums, answer, TOLERANCES["float32"])

    require(check_maps, device)
    if failure := failure_of(check_sums):
        note = f"Summing attention on {device} failed its check ({failure}), so numpy gave the head statistics."
        return sum_attention_in_numpy, [note]
    return sum_attention, []


def _check_heads(kernel: Callable[[Tensor, Tensor], Tensor], tensor: ToDevice, tolerance: float) -> None:
    """Attention's two multiplications, on operands that are strided as a model's are."""
    both = np.random.default_rng(0).standard_normal((2, 2, _LENGTH, 2, 64))
    queries, keys = tensor(both).transpose(2, 3)
    scores = both[0].swapaxes(1, 2) @ both[1].transpose(0, 2, 3, 1)
    expect_close("a multiplication of queries and keys", kernel(queries, keys.mT), scores, tolerance)
    expected = scores @ both[1].swapaxes(1, 2)
    expect_close("a multiplication of attention and values", kernel(tensor(scores), keys), expected, tolerance)


def _linear_operands() -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    random = np.random.default_rng(0)
    return random.standard_normal((2, _LENGTH, 128)), random.normal(0, 0.1, (96, 128)), random.standard_normal(96)
