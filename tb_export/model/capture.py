"""Run batches through the model, and keep their vectors and attention without the padding."""

import hashlib
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.arrays import Flags, Ints
from tb_export.attention_sums import AttentionSums, bin_shape, cell_bins
from tb_export.errors import ModelError
from tb_export.layers import LOOKUP, Layer
from tb_export.model.architecture import Architecture
from tb_export.model.products import FastProducts
from tb_export.model.source import Source, load_weights
from tb_export.options.export import ExportOptions
from tb_export.store.writer import Captured
from tb_export.tokens.batches import Batch


class Capture:
    def __init__(
        self,
        source: Source,
        architecture: Architecture,
        device: torch.device,
        layers: list[Layer],
        blocks: int,
        batch_tokens: int,
        options: ExportOptions,
    ) -> None:
        self._name, self._architecture, self._device = source.name, architecture, device
        self._layers, self._blocks, self._pooled = layers, blocks, options.unit == "word"
        self._pad_id = source.tokenizer.pad_token_id or 0
        self._model = load_weights(source, device)
        self._products = FastProducts(options.precision, batch_tokens)
        self._tolerance = 1e-4 if options.precision == "float32" else 5e-2

    def fingerprint(self, token_ids: Ints) -> str:
        """A checksum of the configuration and of the weights that these tokens meet."""
        table = self._model.get_input_embeddings().weight
        used = (table[self._tensor(token_ids)] if weight is table else weight for weight in self._model.parameters())
        sums = [int(weight.detach().contiguous().view(torch.int32).sum(dtype=torch.int32)) for weight in used]
        return hashlib.sha256(f"{self._model.config.to_json_string()}{sums}".encode()).hexdigest()

    @torch.inference_mode()
    def ignores_padding(self, inputs: NDArray[np.void]) -> bool:
        """Whether a row's vectors stay the same when it is padded. MobileBERT's, for one, do not."""
        length = len(inputs) - 2
        alone = self._forward(inputs[None, :length], np.ones((1, length), bool))[0][-1]
        padded = self._forward(inputs[None], np.arange(len(inputs))[None] < length)[0][-1][:, :length]
        return bool((alone - padded).abs().max() <= self._tolerance * alone.abs().max())

    @torch.inference_mode()
    def run(self, batch: Batch, copies: Ints, keep_maps: Flags) -> Captured:
        """Capture a batch, each of whose rows stands for `copies` identical rows of the corpus."""
        states, attentions = self._forward(batch.inputs, batch.mask)
        lookup = self._model.get_input_embeddings()(self._tensor(batch.inputs["id"]))
        vectors = [lookup if layer == LOOKUP else states[layer] for layer in self._layers]
        attentions = attentions[: self._blocks]
        if self._pooled:
            units = torch.arange(batch.token_mask.shape[1], device=self._device)[:, None]
            member = (
                (self._tensor(batch.inputs["unit"])[:, None] == units) & self._tensor(batch.mask)[:, None]
            ).float()
            pool = member * self._tensor(batch.inputs["weight"])[:, None]  # (row, word, piece)
            vectors = [pool @ layer for layer in vectors]
            # Clark et al. 2019: sum over the key's pieces, and average over the query's.
            mean = member / member.sum(-1, keepdim=True).clamp_min(1)
            attentions = [mean[:, None] @ layer @ member.mT[:, None] for layer in attentions]

        real = self._tensor(np.flatnonzero(batch.token_mask))
        vectors = [layer.flatten(0, 1).index_select(0, real) for layer in vectors]
        finite = torch.stack([layer.sum() for layer in vectors]).isfinite().all()
        maps, sums = self._reduce_attention(attentions, batch, copies, keep_maps)
        return Captured(batch.rows, [layer.cpu().numpy() for layer in vectors], maps, sums, bool(finite))

    def _forward(self, inputs: NDArray[np.void], mask: Flags) -> tuple[list[Tensor], list[Tensor]]:
        arguments: dict[str, Any] = {
            "input_ids": np.where(mask, inputs["id"], self._pad_id),
            "attention_mask": mask * 1,
        }
        if self._architecture.token_types > 1:
            arguments["token_type_ids"] = inputs["type"]
        arguments = {name: self._tensor(value) for name, value in arguments.items()}
        with self._products:
            output = self._model(
                **arguments,
                **self._architecture.settings,
                output_hidden_states=True,
                output_attentions=True,
                return_dict=True,
            )
        states, attentions = list(output.hidden_states or ()), list(output.attentions or ())
        rows, length = mask.shape
        if (
            len(attentions) < self._blocks
            or len(states) != len(attentions) + 1
            or any(state.shape != (rows, length, self._architecture.width) for state in states)
            or any(layer.shape != (rows, self._architecture.heads, length, length) for layer in attentions)
        ):
            raise ModelError(
                f"{self._name} does not give one vector a token and one full attention map a head at every layer, "
                "so it cannot be exported. Choose a model such as BERT, XLNet or GPT-2."
            )
        return states, attentions

    def _reduce_attention(
        self, attentions: list[Tensor], batch: Batch, copies: Ints, keep_maps: Flags
    ) -> tuple[list[NDArray[np.float16]], AttentionSums]:
        """The kept rows' (layer, head, query, key) maps, and the sums over all rows."""
        rows, length = batch.token_mask.shape
        shape, heads = bin_shape(length), self._architecture.heads
        mask = self._tensor(batch.token_mask)
        real = (mask[:, :, None] & mask[:, None, :]).flatten().nonzero()[:, 0]
        position = torch.arange(length, device=self._device)[None]
        bins = cell_bins(position, self._tensor(batch.segment), self._tensor(batch.kind), length).flatten()[real]
        lengths = batch.token_mask.sum(1)
        weight = self._tensor(copies).float()[real // length**2]
        kept = self._tensor(keep_maps)[real // length**2].nonzero()[:, 0]

        def zeros(*size: int) -> Tensor:
            return torch.zeros(size, device=self._device)

        mass, entropy = zeros(len(attentions), heads, math.prod(shape)), zeros(len(attentions), heads)
        maps = torch.empty((len(attentions), heads, len(kept)), dtype=torch.float16, device=self._device)
        for layer, attention in enumerate(attentions):
            cells = attention.transpose(0, 1).reshape(heads, -1)  # (head, row × query × key)
            if len(real) < rows * length**2:
                cells = cells.gather(1, real.expand(heads, -1))
            maps[layer] = cells if keep_maps.all() else cells.gather(1, kept.expand(heads, -1))
            weighted = cells * weight if copies.max() > 1 else cells
            mass[layer].scatter_add_(1, bins.expand(heads, -1), weighted)
            entropy[layer] = -cells.clamp_min(1e-30).log_().mul_(weighted).sum(1)
        counts = zeros(math.prod(shape)).scatter_add_(0, bins, weight)

        sizes = lengths[keep_maps]
        flat = np.split(maps.cpu().numpy(), np.cumsum(sizes**2)[:-1], axis=2)
        sums = mass.unflatten(-1, shape), counts.view(shape), entropy
        return (
            [cells.reshape(*maps.shape[:2], size, size) for cells, size in zip(flat, sizes, strict=False)],
            AttentionSums(*(tensor.cpu().numpy() for tensor in sums)),
        )

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        array = array.astype(np.int64) if array.dtype.kind == "i" else np.ascontiguousarray(array)
        return torch.from_numpy(array).to(self._device)
