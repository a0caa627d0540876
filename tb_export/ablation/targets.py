"""Run a model over damaged contexts, and measure the target tokens: their loss, and how far their vectors move."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from tb_export.base.arrays import Floats, Ints
from tb_export.errors import ModelError
from tb_export.model.devices import count_workers, start_workers
from tb_export.model.forward import Forward, Inputs
from tb_export.model.memory import BatchSplitter, is_out_of_memory
from tb_export.options.export import Precision
from tb_export.tokens.batches import plan_batches

_ACCELERATOR_TOKENS = 8192
# Tokens whose scores over the whole vocabulary are reduced at a time, while they are in the processor's cache.
_LOSS_BLOCK = 16
# A cosine distance below this is rounding.
_LEAST_DISTANCE = 1e-9


class TargetMeter:
    def __init__(self, forward: Forward, targets: slice, precision: Precision) -> None:
        """`targets` is where they lie in every input."""
        self._forward = forward
        self._targets = targets
        self._count = targets.stop - targets.start
        self._tf32 = precision == "tf32"
        self._on_cpu = forward.device.type == "cpu"
        self._splitter = BatchSplitter()

    def measure(self, inputs: Inputs, advance: Callable[[int], None]) -> tuple[Floats, Floats]:
        """From (window, input, position) inputs. `advance` is given the tokens of the windows that are finished.

        Gives the (window, input, range) loss, which is 0 without a language-model head, and the
        (window, input, layer, range) distance from each window's first input.
        """
        results: list[tuple[Floats, Floats]] = []
        windows = [inputs[window] for window in range(len(inputs.ids))]
        tokens = np.cumsum(inputs.mask.sum((1, 2)))
        workers = count_workers(self._forward.device, len(windows) if self._on_cpu else 1)
        advance(0)
        while len(results) < len(windows):
            try:
                with start_workers(self._forward.device, workers, self._tf32) as pool:
                    for result in pool.map(self._window, windows[len(results) :]):
                        advance(int(tokens[len(results)]))
                        results.append(result)
            except Exception as error:
                if workers == 1 or not is_out_of_memory(error):
                    raise
                workers = 1  # a CPU's batch is one input, so only running fewer at once saves memory
        loss, distance = (np.stack(part) for part in zip(*results, strict=True))
        if not (np.isfinite(distance).all() and np.isfinite(loss).all()):
            raise ModelError(
                "The model gave numbers that are not finite. Use --precision float32, or a lower --learning-rate."
            )
        return loss, np.where(distance < _LEAST_DISTANCE, 0, distance)

    @torch.inference_mode()
    def _window(self, inputs: Inputs) -> tuple[Floats, Floats]:
        count, length = inputs.ids.shape
        loss = np.zeros((count, 2))
        distance = np.zeros((count, self._forward.architecture.depth + 1, 2))
        half = self._count // 2
        untouched: list[Tensor] = []

        def run(rows: Ints) -> None:
            output = self._forward(inputs[rows], last_logits=self._count)
            vectors = [normalize(state[:, self._targets], dim=-1) for state in output.states]
            if not untouched:
                untouched.extend([layer[:1].clone() for layer in vectors])
            # For unit vectors this is 1 - cosine, without the cancellation.
            moved = [(now - then).square_().sum(-1) / 2 for now, then in zip(vectors, untouched, strict=True)]
            distance[rows] = _halves(torch.stack(moved, 1), half)
            if output.logits is not None:
                for row, logits in zip(rows, output.logits, strict=True):
                    loss[row] = _halves(self._losses(logits, inputs.ids[row]), half - 1)

        for rows in plan_batches(np.arange(count), np.full(count, length), 1 if self._on_cpu else _ACCELERATOR_TOKENS):
            self._splitter.run(run, rows)
        return loss, distance

    def _losses(self, logits: Tensor, ids: Ints) -> Tensor:
        """Of every target but the first, in one row."""
        size = _LOSS_BLOCK if self._on_cpu else self._count
        answers = self._forward.tensor(ids[1 - self._count :])
        blocks = zip(logits[-self._count : -1].split(size), answers.split(size), strict=True)
        return torch.cat([cross_entropy(*block, reduction="none") for block in blocks])


def _halves(values: Tensor, cut: int) -> Floats:
    """(..., range): the means before and after the cut."""
    return np.stack([part.mean(-1) for part in np.split(values.cpu().numpy().astype(np.float64), [cut], -1)], -1)
