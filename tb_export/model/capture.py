"""Run batches through the model, and keep their vectors and attention without the padding."""

import hashlib
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.arrays import Flags, Ints
from tb_export.attention_sums import AttentionSums
from tb_export.errors import ModelError
from tb_export.layers import LOOKUP
from tb_export.model.devices import Courier
from tb_export.model.products import FastProducts
from tb_export.model.reduction import reduce_attention
from tb_export.model.shortcuts import take_shortcuts
from tb_export.model.source import load_weights
from tb_export.store.writer import Captured
from tb_export.tokens.batches import Batch

if TYPE_CHECKING:
    from tb_export.plan import Plan

_PROBE_TOKENS = 8


class OutOfMemoryError(Exception):
    pass


class Capture:
    """Several threads may run batches at once."""

    def __init__(self, plan: "Plan") -> None:
        self._plan = plan
        try:
            self._model = load_weights(plan.source, plan.device)
        except torch.OutOfMemoryError as error:
            raise ModelError(f"{plan.source.name} does not fit on {plan.device}. Use --device cpu.") from error
        self._products = FastProducts(plan.options.precision, plan.batch_tokens)
        self._courier = Courier(plan.device)
        inputs, offsets = plan.tokenized.inputs, plan.tokenized.input_offsets
        longest = np.diff(offsets).argmax()
        probe = inputs[offsets[longest] : offsets[longest + 1]][:_PROBE_TOKENS]
        with torch.inference_mode(), torch.autocast(plan.device.type, enabled=False):
            self.may_pad = take_shortcuts(self._model, lambda *row: self._forward(*row)[0], probe, plan.blocks)

    def fingerprint(self) -> str:
        """A checksum of the configuration, and of the weights that the corpus meets."""
        table, ids = self._model.get_input_embeddings().weight, np.unique(self._plan.tokenized.inputs["id"])
        used = (table[self._tensor(ids)] if weight is table else weight for weight in self._model.parameters())
        sums = [int(weight.detach().contiguous().view(torch.int32).sum(dtype=torch.int32)) for weight in used]
        return hashlib.sha256(f"{self._model.config.to_json_string()}{sums}".encode()).hexdigest()

    def run(self, batch: Batch, copies: Ints, keep_maps: Flags) -> Captured:
        """Capture a batch, each of whose rows stands for `copies` identical rows of the corpus."""
        try:
            with self._courier.turn, torch.inference_mode():
                parcel = self._courier.send(self._compute(batch, copies, keep_maps))
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error):  # MPS has no class for it
                raise OutOfMemoryError from None
            raise
        *vectors, finite, maps, mass, cells, entropy = parcel.open()
        sizes = batch.token_mask.sum(1)[keep_maps]
        flat = np.split(maps, np.cumsum(sizes**2)[:-1], axis=2)
        own_maps = [part.reshape(*maps.shape[:2], size, size) for part, size in zip(flat, sizes, strict=False)]
        return Captured(batch.rows, vectors, own_maps, AttentionSums(mass, cells, entropy), bool(finite))

    def _compute(self, batch: Batch, copies: Ints, keep_maps: Flags) -> list[Tensor]:
        plan = self._plan
        with self._products:
            states, attentions = self._forward(batch.inputs, batch.mask)
        lookup = self._model.get_input_embeddings()(self._tensor(batch.inputs["id"]))
        vectors = [lookup if layer == LOOKUP else states[layer] for layer in plan.layers]
        attentions = attentions[: plan.blocks]
        if plan.options.unit == "word":
            units = torch.arange(batch.token_mask.shape[1], device=plan.device)[:, None]
            member = (self._tensor(batch.inputs["unit"])[:, None] == units) & self._tensor(batch.mask)[:, None]
            pool = member * self._tensor(batch.inputs["weight"])[:, None]  # (row, word, piece)
            vectors = [pool @ layer for layer in vectors]
            # Clark et al. 2019: sum over the key's pieces, and average over the query's.
            mean = member / member.sum(-1, keepdim=True).clamp_min(1)
            attentions = [mean[:, None] @ layer @ member.float().mT[:, None] for layer in attentions]

        real, stored = self._tensor(np.flatnonzero(batch.token_mask)), getattr(torch, plan.shelves.dtype)
        vectors = [layer.flatten(0, 1).index_select(0, real).to(stored) for layer in vectors]
        finite = torch.stack([layer.sum(dtype=torch.float32) for layer in vectors]).isfinite().all()
        return [*vectors, finite, *reduce_attention(attentions, batch, copies, keep_maps, self._tensor)]

    def _forward(self, inputs: NDArray[np.void], mask: Flags) -> tuple[list[Tensor], list[Tensor]]:
        source, architecture = self._plan.source, self._plan.architecture
        arguments: dict[str, Any] = {
            "input_ids": np.where(mask, inputs["id"], source.tokenizer.pad_token_id or 0),
            "attention_mask": mask * 1,
        }
        if architecture.token_types > 1:
            arguments["token_type_ids"] = inputs["type"]
        arguments = {name: self._tensor(value) for name, value in arguments.items()}
        output = self._model(
            **arguments, **architecture.settings, output_hidden_states=True, output_attentions=True, return_dict=True
        )
        states, attentions = list(output.hidden_states or ()), list(output.attentions or ())
        rows, length = mask.shape
        if (
            len(attentions) < self._plan.blocks
            or len(states) != len(attentions) + 1
            or any(state.shape != (rows, length, architecture.width) for state in states)
            or any(layer.shape != (rows, architecture.heads, length, length) for layer in attentions)
        ):
            raise ModelError(
                f"{source.name} does not give one vector a token and one full attention map a head at every layer, "
                "so it cannot be exported. Choose a model such as BERT, XLNet or GPT-2."
            )
        return states, attentions

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        array = array.astype(np.int64) if array.dtype.kind == "i" else array.copy()
        return torch.from_numpy(array).to(self._plan.device)
