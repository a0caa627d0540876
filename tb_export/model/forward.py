"""One call of the model through its public outputs: a whole model, one with a head, or half an encoder-decoder."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.base.arrays import Flags
from tb_export.errors import ModelError

if TYPE_CHECKING:
    from tb_export.exporting.plan import Plan

# (row, piece) inputs with the fields of INPUT, and their mask.
Padded = tuple[NDArray[np.void], Flags]


@dataclass(frozen=True)
class Output:
    states: list[Tensor]  # (row, piece, dim) for each layer
    attentions: list[Tensor]  # (row, head, query, key) for each block
    cross: list[Tensor]  # a decoder's attention to its source
    logits: Any  # (row, label) or (row, piece, label), from a classification head


class Forward:
    def __init__(self, model: Any, plan: "Plan") -> None:
        self._plan = plan
        stack = plan.architecture.stack
        self.model = model.get_encoder() if stack == "encoder" else model
        self.lookup = (model.get_decoder() if stack == "decoder" else self.model).get_input_embeddings()

    def __call__(self, rows: Padded, sources: Padded | None = None) -> Output:
        source, architecture = self._plan.source, self._plan.architecture
        arguments = self._arguments(rows)
        if sources is not None:
            arguments = self._arguments(sources) | {f"decoder_{name}": value for name, value in arguments.items()}
        output = self.model(
            **arguments, **architecture.settings, output_hidden_states=True, output_attentions=True, return_dict=True
        )
        prefix = "" if sources is None else "decoder_"
        names = (f"{prefix}hidden_states", f"{prefix}attentions", "cross_attentions")
        states, attentions, cross = (list(output.get(name) or ()) for name in names)
        if problem := self._problem(states, attentions, cross, rows[1].shape, sources is not None):
            raise ModelError(
                f"{source.name} {problem}, and an export needs a vector for each token and a full attention map for "
                "each head at every layer. Choose a model such as BERT, XLNet or GPT-2."
            )
        return Output(states, attentions, cross, output.get("logits"))

    def _problem(
        self, states: list[Tensor], maps: list[Tensor], cross: list[Tensor], shape: tuple[int, ...], is_decoder: bool
    ) -> str | None:
        architecture, (count, length) = self._plan.architecture, shape
        if len(maps) < self._plan.blocks or len(states) != len(maps) + 1:
            return f"gives {len(maps)} attention maps and {len(states)} hidden states for {architecture.depth} blocks"
        if len(cross) != (len(maps) if is_decoder else 0):
            return f"gives cross-attention in {len(cross)} of its {len(maps)} blocks"
        widths = [*[architecture.width] * len(maps), architecture.last_width]
        for layer, (state, width) in enumerate(zip(states, widths, strict=True)):
            if (found := tuple(state.shape)) != (count, length, width):
                return f"gives hidden states of shape {found[1:]} at layer {layer} for {length} tokens of width {width}"
        for layer, attention in enumerate(maps, 1):
            if (found := tuple(attention.shape)) != (count, architecture.heads, length, length):
                expected = f"{architecture.heads} heads and {length} tokens"
                return f"gives attention of shape {found[1:]} at layer {layer} for {expected}"
        return None

    def _arguments(self, padded: Padded) -> dict[str, Tensor]:
        inputs, mask = padded
        arguments: dict[str, Any] = {
            "input_ids": np.where(mask, inputs["id"], self._plan.source.tokenizer.pad_token_id or 0),
            "attention_mask": mask * 1,
        }
        if self._plan.architecture.token_types > 1:
            arguments["token_type_ids"] = inputs["type"]
        return {name: self.tensor(value) for name, value in arguments.items()}

    def tensor(self, array: NDArray[Any]) -> Tensor:
        array = array.astype(np.int64) if array.dtype.kind == "i" else array.copy()
        return torch.from_numpy(array).to(self._plan.device)
