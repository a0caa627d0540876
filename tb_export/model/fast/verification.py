"""Check `FastMatmul` on the user's machine and model before the first batch, or fall back on plain torch."""

import contextlib
from collections.abc import Callable, Container
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tb_export.model.devices import computing_on
from tb_export.model.fast.half_weights import dtype_of, stored
from tb_export.model.fast.kernel_checks import (
    TOLERANCES,
    MismatchError,
    check_fast_kernels,
    check_torch,
    expect_close,
    failure_of,
    relative_errors,
    require,
)
from tb_export.model.fast.matmul import STAND_INS, FastMatmul
from tb_export.model.memory import free_host_memory
from tb_export.options.export import Precision

# Runs the calibration batch through the model, and gives every output that will be used.
Pass = Callable[[], list[Tensor]]
# Given a call's function, arguments and plain result, gives the result that the pass goes on with.
Step = Callable[[Any, Any, dict[str, Any], Tensor], Tensor]

# Most pretrained models stay under 2% in bfloat16.
_NOTABLE_ERROR = 0.1
_GELU = torch.nn.functional.gelu


def choose_matmul(
    model: Any, forward: Pass, precision: Precision, pack_for: int | None
) -> tuple[contextlib.AbstractContextManager[Any], list[str]]:
    """The context to run the model in, and a note if that is plain torch or the precision is too low for this model.

    With `pack_for`, there is enough work to repay packing the weights for batches of that many tokens,
    and the extra pass that shows whether each GELU can be fused with the multiplication before it.

    Raises:
        ExportError: If plain torch is wrong too.
    """
    device = next(model.parameters()).device
    is_long = pack_for is not None
    if 2 * sum(stored(weight).nbytes for weight in model.parameters()) > free_host_memory():
        pack_for = None  # packed weights are a second copy
    matmul = FastMatmul(model, precision, pack_for)
    is_half = dtype_of(precision) != torch.float32
    check = _ModelCheck(matmul, forward, precision if is_half else "float32")
    with torch.inference_mode():
        with computing_on(device, precision == "tf32"):
            require(lambda: check_torch(device, precision), device)
            failure = failure_of(lambda: check_fast_kernels(device, precision, pack_for))
        with computing_on(device):  # TF32 changes the kernels, and nothing that the model's check is about
            failure = failure or failure_of(lambda: check.run(fuse_gelus=is_long))
    if failure:
        instead = f"plain torch ran, in float32 and not {precision}" if is_half else "plain torch ran"
        note = f"The fast matrix multiplications failed their check on {device} ({failure}), so {instead}."
        return contextlib.nullcontext(), [note]
    if check.error > _NOTABLE_ERROR:
        note = (
            f"This model amplifies rounding: {precision} moved one of its layers' outputs by {check.error:.0%} on a "
            "short batch. Use --precision float32."
        )
        return matmul, [note]
    return matmul, []


class AfterCalls(TorchFunctionMode):
    """Plain torch, with a step after each call of these functions."""

    def __init__(self, functions: Container[Any], step: Step) -> None:
        super().__init__()
        self._functions = functions
        self._step = step

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return self._step(func, args, kwargs or {}, result) if func in self._functions else result


class _ModelCheck:
    """Compares single operations closely, since no error has built up in them, and then the whole pass."""

    def __init__(self, matmul: FastMatmul, forward: Pass, precision: Precision) -> None:
        self.error = 0.0
        """Of the whole pass, once it has been accepted."""
        self._matmul = matmul
        self._forward = forward
        self._tolerance = TOLERANCES[precision]
        self._is_float16 = precision == "float16"
        self._compared: set[Any] = set()
        self._gelus: dict[Tensor, str] = {}
        self._latest_weight: Tensor | None = None

    def run(self, fuse_gelus: bool) -> None:
        plain = self._plain_pass(self._compare)
        if not all(output.isfinite().all() for output in plain):
            return  # the model's own fault, which is reported later with its row
        if fuse_gelus and self._gelus:
            early = self._plain_pass(self._apply_gelu_early)
            if all(map(torch.equal, early, plain)):  # not in ModernBERT, where half of the result is a gate
                self._matmul.gelus = self._gelus
        with self._matmul:
            fast = self._forward()
        error = _pass_error(fast, plain)
        if error <= self._tolerance or self._overflows(error):
            return
        # Some models, such as Pythia, amplify rounding a hundredfold. Measure how much this one does.
        if not error <= 2 * _pass_error(self._plain_pass(self._disturb), plain):
            raise MismatchError(f"the model's outputs had a relative error of {error:.2g}")
        self.error = error

    def _plain_pass(self, step: Step) -> list[Tensor]:
        self._latest_weight = None
        with AfterCalls(STAND_INS, step):
            return self._forward()

    def _overflows(self, error: float) -> bool:
        """float16's range is the user's choice and no fault of a kernel. It is reported later, with its remedy."""
        return self._is_float16 and not np.isfinite(error)

    def _compare(self, func: Any, args: Any, kwargs: dict[str, Any], plain: Tensor) -> Tensor:
        """Also notes each GELU that follows a multiplication by a weight."""
        weight, self._latest_weight = self._latest_weight, _weight_among(args)
        if func is _GELU:
            if weight is not None:
                self._gelus[weight] = kwargs.get("approximate", "none")
            return plain
        kind = (func, *(operand.shape if isinstance(operand, Tensor) else str(operand) for operand in args))
        if kind not in self._compared:  # every block makes the same calls
            self._compared.add(kind)
            fast = self._matmul.stand_in(func, args, kwargs)
            if fast is not None and plain.isfinite().all() and not self._overflows(float(fast.sum())):
                expect_close(f"the model's {func.__name__}", fast, plain, self._tolerance)
        return plain

    def _apply_gelu_early(self, func: Any, args: Any, kwargs: dict[str, Any], plain: Tensor) -> Tensor:
        weight, self._latest_weight = self._latest_weight, _weight_among(args)
        if func is _GELU:
            return args[0] if weight in self._gelus else plain
        if self._latest_weight in self._gelus:
            return _GELU(plain, approximate=self._gelus[self._latest_weight])
        return plain

    def _disturb(self, func: Any, args: Any, kwargs: dict[str, Any], plain: Tensor) -> Tensor:
        """Adds as much noise to each multiplication by a weight as the comparison of single operations allows."""
        if _weight_among(args) is None:
            return plain
        noise = torch.rand(plain.shape, generator=torch.Generator().manual_seed(0), device="cpu") * 2 - 1
        return plain * (1 + self._tolerance * noise.to(plain.device))


def _weight_among(operands: Any) -> Tensor | None:
    """The matrix of weights that a call multiplies by, directly or as a view."""
    for operand in map(stored, operands):
        for candidate in (operand, getattr(operand, "_base", None)):
            if isinstance(candidate, torch.nn.Parameter) and candidate.ndim > 1:
                return candidate
    return None


def _pass_error(found: list[Tensor], expected: list[Tensor]) -> float:
    """The mean over tokens, in the worst output."""
    return float(np.max([relative_errors(*pair).mean() for pair in zip(found, expected, strict=True)]))
