"""Run a model over damaged contexts, and measure the target tokens: their loss, and how far their vectors move."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.errors import ModelError
from tb_export.model.architecture import Architecture
from tb_export.model.devices import count_workers, start_workers
from tb_export.model.fast.shortcuts import take_shortcuts
from tb_export.model.fast.verification import CALIBRATION_TOKENS, calibration_batch, choose_matmul
from tb_export.model.memory import BatchSplitter, is_out_of_memory
from tb_export.options.export import Precision
from tb_export.tokens.batches import plan_batches
from tb_export.tokens.table import INPUT

_ACCELERATOR_TOKENS = 8192
# Tokens whose scores over the whole vocabulary are reduced at a time, while they are in the processor's cache.
_LOSS_BLOCK = 16
# A cosine distance below this is rounding.
_STILL = 1e-9


@dataclass(frozen=True)
class Slots:
    """Where the targets lie in every input, and each slot's token type."""

    targets: slice
    types: Ints


@dataclass(frozen=True)
class Measures:
    loss: Floats  # (window, input, range); NaN without a language-model head
    distance: Floats  # (window, input, layer, range): from the window's first input


class TargetMeter:
    def __init__(
        self, model: Any, architecture: Architecture, slots: Slots, scores: bool, precision: Precision
    ) -> None:
        self._model, self._architecture, self._slots, self._scores = model, architecture, slots, scores
        self._device, self._precision = model.device, precision
        self._arguments = inspect.signature(model.forward).parameters
        self._splitter = BatchSplitter()

    @torch.inference_mode()
    def prepare(self, ids: Ints) -> list[str]:
        """Take the export's shortcuts and fast path, which are tried on a few of this input's tokens. Gives notes."""
        targets = ids[self._slots.targets][:CALIBRATION_TOKENS]
        row = np.zeros(len(targets), INPUT)
        row["id"] = targets

        def states(inputs: NDArray[np.void], seen: Flags) -> list[Tensor]:
            return list(self._call(self._model.base_model, inputs["id"], seen).hidden_states)

        def outputs() -> list[Tensor]:
            output = self._call(self._model, *calibration_batch(row["id"]))
            return [*output.hidden_states, output.logits] if self._scores else list(output.hidden_states)

        take_shortcuts(self._model, states, row, self._architecture.depth)
        self._products, notes = choose_matmul(self._model, outputs, self._precision, len(self._slots.types))
        return notes

    def measure(self, ids: Ints, masks: Flags, advance: Callable[[int], None]) -> Measures:
        """Both arrays are (window, input, slot). `advance` is given the tokens of each finished window."""
        results: list[tuple[Floats, Floats]] = []
        workers = self._workers(len(ids))
        while (done := len(results)) < len(ids):
            try:
                with start_workers(self._device, workers, self._precision == "tf32") as pool:
                    for result in pool.map(self._window, ids[done:], masks[done:]):
                        advance(int(masks[len(results)].sum()))
                        results.append(result)
            except Exception as error:
                if workers == 1 or not is_out_of_memory(error):
                    raise
                workers = 1  # a CPU's batch is one input, so only running fewer at once saves memory
        measures = Measures(*(np.stack(part) for part in zip(*results, strict=True)))
        if not np.isfinite(measures.distance).all() or (self._scores and not np.isfinite(measures.loss).all()):
            raise ModelError(
                "The model gave numbers that are not finite. Use --precision float32, or a lower --learning-rate."
            )
        return measures

    def _workers(self, windows: int) -> int:
        return count_workers(self._device, windows if self._device.type == "cpu" else 1)

    @torch.inference_mode()
    def _window(self, ids: Ints, masks: Flags) -> tuple[Floats, Floats]:
        loss, distance = np.full((len(ids), 2), np.nan), np.zeros((len(ids), self._architecture.depth + 1, 2))
        lengths, half = np.full(len(ids), ids.shape[1]), (self._slots.targets.stop - self._slots.targets.start) // 2
        budget = 1 if self._device.type == "cpu" else _ACCELERATOR_TOKENS
        untouched: list[Tensor] = []

        def run(rows: Ints) -> None:
            vectors, losses = self._targets(ids[rows], masks[rows])
            if not untouched:
                untouched.extend([layer[:1].clone() for layer in vectors])
            # For unit vectors this is 1 - cosine, without the cancellation.
            moved = torch.stack(
                [(now - then).square_().sum(-1) / 2 for now, then in zip(vectors, untouched, strict=True)], 1
            )
            distance[rows] = _halves(moved, half)
            if losses is not None:
                loss[rows] = _halves(losses, half - 1)

        for rows in plan_batches(np.arange(len(ids)), lengths, budget):
            self._splitter.run(run, rows)
        return loss, np.where(distance < _STILL, 0, distance)

    def _targets(self, ids: Ints, mask: Flags) -> tuple[list[Tensor], Tensor | None]:
        """Each layer's (row, target, dim) unit vectors, and the loss of every target but the first."""
        place = self._slots.targets
        count = place.stop - place.start
        kept = {"logits_to_keep": count} if self._scores and "logits_to_keep" in self._arguments else {}
        with self._products:
            output = self._call(self._model, ids, mask, **kept)
        vectors = [torch.nn.functional.normalize(state[:, place], dim=-1) for state in output.hidden_states]
        if not self._scores:
            return vectors, None
        logits, answers = output.logits[:, -count:-1], self._tensor(ids[:, 1 - count :])
        block = _LOSS_BLOCK if self._device.type == "cpu" else count
        return vectors, torch.stack(
            [
                _losses(zip(*(part.split(block) for part in row), strict=True))
                for row in zip(logits, answers, strict=True)
            ]
        )

    def _call(self, model: Any, ids: Ints, mask: Flags, **more: Any) -> Any:
        inputs: dict[str, Any] = {"input_ids": ids, "attention_mask": mask}
        if self._architecture.token_types > 1:
            inputs["token_type_ids"] = np.broadcast_to(self._slots.types[: ids.shape[1]], ids.shape)
        tensors = {name: self._tensor(values) for name, values in inputs.items()}
        return model(**tensors, **self._architecture.settings, **more, output_hidden_states=True, return_dict=True)

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values.astype(np.int64)).to(self._device)


def _losses(blocks: Iterable[tuple[Tensor, ...]]) -> Tensor:
    return torch.cat(
        [torch.nn.functional.cross_entropy(logits, answers, reduction="none") for logits, answers in blocks]
    )


def _halves(values: Tensor, cut: int) -> Floats:
    """(..., range): the means before and after the cut."""
    return np.stack([part.mean(-1) for part in np.split(values.cpu().numpy().astype(np.float64), [cut], -1)], -1)
