"""Run a model over damaged contexts, and measure the target tokens: their loss, and how far their vectors move."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.arrays import Flags, Floats, Ints
from tb_export.errors import ModelError
from tb_export.model.architecture import Architecture
from tb_export.model.devices import count_workers, start_workers
from tb_export.model.products import FastProducts
from tb_export.model.shortcuts import take_shortcuts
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
        self._products = FastProducts(precision, len(slots.types))

    @torch.inference_mode()
    def prepare(self, ids: Ints) -> None:
        """Take the export's shortcuts, which are tried on a few of this input's tokens."""

        def forward(inputs: NDArray[np.void], seen: Flags) -> list[Tensor]:
            return list(self._call(self._model.base_model, inputs["id"], seen).hidden_states)

        probe = np.zeros(4, INPUT)
        probe["id"] = ids[self._slots.targets][:4]
        take_shortcuts(self._model, forward, probe, self._architecture.depth)
        self._products.rehearse(self._model, lambda: forward(probe[None], np.ones((1, 4), bool)))

    def measure(self, ids: Ints, masks: Flags, advance: Callable[[int], None]) -> Measures:
        """Both arrays are (window, input, slot). `advance` is given the tokens of each finished window."""
        results = []
        with start_workers(self._device, self._workers(len(ids)), self._precision == "tf32") as pool:
            for mask, result in zip(masks, pool.map(self._window, ids, masks), strict=True):
                results.append(result)
                advance(int(mask.sum()))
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
        for rows in plan_batches(np.arange(len(ids)), lengths, budget):
            vectors, losses = self._targets(ids[rows], masks[rows])
            untouched = untouched or [layer[:1] for layer in vectors]
            # For unit vectors this is 1 - cosine, without the cancellation.
            moved = torch.stack(
                [(now - then).square_().sum(-1) / 2 for now, then in zip(vectors, untouched, strict=True)], 1
            )
            distance[rows] = _halves(moved, half)
            if losses is not None:
                loss[rows] = _halves(losses, half - 1)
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
