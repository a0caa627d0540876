"""Run a model over damaged contexts, and measure the target tokens: their loss, and how far their vectors move."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from tb_export.base.arrays import Floats, Ints
from tb_export.errors import ModelError
from tb_export.model.devices import count_workers, start_workers
from tb_export.model.forward import Forward, Inputs
from tb_export.model.memory import BatchSplitter, is_out_of_memory
from tb_export.tokens.batches import plan_batches

_ACCELERATOR_TOKENS = 8192
# Tokens whose scores over the whole vocabulary are reduced at a time, while they are in the processor's cache.
_LOSS_BLOCK = 16
# A cosine distance below this is rounding.
_LEAST_DISTANCE = 1e-9


def measure_targets(
    forward: Forward, inputs: Inputs, targets: slice, tf32: bool, advance: Callable[[int, int], None]
) -> tuple[Floats, Floats]:
    """From (window, input, position) inputs. `advance` is given the finished windows' tokens, and all tokens.

    Gives the (window, input, range) loss, which is 0 without a language-model head, and the
    (window, input, layer, range) distance from each window's first input.
    """
    results: list[tuple[Floats, Floats]] = []
    windows = [inputs[window] for window in range(len(inputs.ids))]
    tokens = np.cumsum(inputs.mask.sum((1, 2))).tolist()
    workers = count_workers(forward.device, len(windows) if forward.device.type == "cpu" else 1)
    measure = partial(_measure_window, forward, targets, BatchSplitter())
    advance(0, tokens[-1])
    while len(results) < len(windows):
        try:
            with start_workers(forward.device, workers, tf32) as pool:
                for result in pool.map(measure, windows[len(results) :]):
                    advance(tokens[len(results)], tokens[-1])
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
def _measure_window(forward: Forward, targets: slice, splitter: BatchSplitter, inputs: Inputs) -> tuple[Floats, Floats]:
    count, length = inputs.ids.shape
    loss = np.zeros((count, 2))
    distance = np.zeros((count, forward.architecture.depth + 1, 2))
    size = targets.stop - targets.start
    on_cpu = forward.device.type == "cpu"
    block = _LOSS_BLOCK if on_cpu else size
    untouched: list[Tensor] = []

    def run(rows: Ints) -> None:
        output = forward(inputs[rows], last_logits=size)
        vectors = [normalize(state[:, targets], dim=-1) for state in output.states]
        if not untouched:
            untouched.extend([layer[:1].clone() for layer in vectors])
        # For unit vectors this is 1 - cosine, without the cancellation.
        moved = [(now - then).square_().sum(-1) / 2 for now, then in zip(vectors, untouched, strict=True)]
        distance[rows] = _halves(torch.stack(moved, 1), size // 2)
        if output.logits is not None:
            for row, logits in zip(rows, output.logits, strict=True):
                answers = forward.tensor(inputs.ids[row, 1 - size :])  # every target but the first
                pairs = zip(logits[-size:-1].split(block), answers.split(block), strict=True)
                losses = torch.cat([cross_entropy(*pair, reduction="none") for pair in pairs])
                loss[row] = _halves(losses, size // 2 - 1)

    for rows in plan_batches(np.arange(count), np.full(count, length), 1 if on_cpu else _ACCELERATOR_TOKENS):
        splitter.run(run, rows)
    return loss, distance


def _halves(values: Tensor, cut: int) -> Floats:
    """(..., range): the means before and after the cut."""
    return np.stack([part.mean(-1) for part in np.split(values.cpu().numpy().astype(np.float64), [cut], -1)], -1)
