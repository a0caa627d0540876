"""Run batches through the model, and keep their vectors and attention without the padding."""

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.base.arrays import Flags, Ints, members
from tb_export.errors import ModelError
from tb_export.model.devices import computing_on
from tb_export.model.fast.half_weights import widened
from tb_export.model.fast.kernel_checks import choose_attention_sums
from tb_export.model.fast.shortcuts import take_shortcuts
from tb_export.model.fast.verification import CALIBRATION_TOKENS, calibration_batch, choose_matmul
from tb_export.model.forward import Forward, Output, Padded
from tb_export.model.gradients import weighted_attention
from tb_export.model.host_copier import HostCopier
from tb_export.model.loading.weights import load_weights
from tb_export.model.reduction import kept_maps
from tb_export.schema.attention_sums import AttentionSums
from tb_export.schema.layers import LOOKUP
from tb_export.store.layout import CROSS, EMBEDDINGS, GRADIENTS, LOGITS
from tb_export.store.writer import Captured
from tb_export.tokens.batches import Batch, assemble, padded
from tb_export.tokens.tokenize import Tokenized

if TYPE_CHECKING:
    from tb_export.exporting.plan import Plan
    from tb_export.exporting.predictor import Predictor

# Packing the weights takes as long as it saves in about this many batches, and a second copy of them.
_BATCHES_WORTH_PACKING = 16


class Capture:
    """Several threads may run batches at once."""

    def __init__(self, plan: "Plan") -> None:
        self._plan = plan
        with torch.no_grad(), computing_on(plan.device):
            model = load_weights(plan.source, plan.device, plan.predictor is not None, plan.options.precision)
            self._forward = Forward(model.requires_grad_(False), plan)
            self._tensor = self._forward.tensor
            self._sentence_head = plan.source.sentence_head and plan.source.sentence_head.on(plan.device)
            self._copier = HostCopier(plan.device)
            self._warm_up(model)

    def _warm_up(self, model: Any) -> None:
        """Find, on a few tokens, which shortcuts and fast paths hold for this model and machine."""
        plan = self._plan
        row = _calibration_row(plan.tokenized)
        source = _calibration_row(plan.sources) if plan.sources else None

        def forward() -> list[Tensor]:
            output = self._forward(calibration_batch(row), None if source is None else calibration_batch(source))
            logits = [] if output.logits is None else [output.logits]
            return [*output.states, *output.attentions, *output.cross, *logits]

        sources = None if source is None else _first(source, len(source))
        try:
            self.may_pad = self._take_shortcuts(row, sources)
        except (TypeError, ValueError, AttributeError) as error:  # it wants an image, a layout or a language, say
            reason = " ".join(str(error).split())[:300].rstrip(".")
            raise ModelError(
                f"{plan.source.name} does not run on tokens alone: {reason}. Choose a model such as BERT or GPT-2."
            ) from error
        is_long = plan.lengths.sum() > _BATCHES_WORTH_PACKING * plan.batch_tokens
        pack_for = plan.batch_tokens if is_long else None
        self._products, product_notes = choose_matmul(model, forward, plan.options.precision, pack_for)
        self._sum_attention, sum_notes = choose_attention_sums(plan.device, self._copier)
        self.notes = product_notes + sum_notes

    def _check_attention(self, output: Output) -> None:
        """A query's shares may add up to less than 1, as with attention sinks."""
        if any((maps < 0).any() or (maps.sum(-1) > 1.01).any() for maps in output.attentions):
            raise ModelError(
                f"{self._plan.source.name} reports attention scores that are not probabilities, so its maps and head "
                "statistics would be wrong. Choose a model such as BERT, XLNet or GPT-2."
            )

    def _take_shortcuts(self, row: NDArray[np.void], sources: Padded | None) -> bool:
        plan = self._plan

        def states(inputs: NDArray[np.void], mask: Flags) -> list[Tensor]:
            output = self._forward((inputs, mask), sources)
            self._check_attention(output)
            return output.states

        blocks = plan.architecture.depth if plan.predictor or plan.sources or plan.embedding else plan.blocks
        may_pad = take_shortcuts(self._forward.model, states, row, blocks)
        if may_pad and plan.predictor and plan.predictor.unit == "row":
            # XLNet's head reads the last position, and so does GPT-2's unless it knows the padding token.
            inputs, mask = _first(row, len(row))
            mask[:, -1] = False
            alone = self._forward(_first(row, len(row) - 1)).logits
            in_batch = self._forward((inputs, mask)).logits
            return bool((alone - in_batch).abs().max() <= 1e-4 * alone.abs().max())
        return may_pad

    def fingerprint(self) -> str:
        """A checksum of the configuration, and of the weights that the corpus meets."""
        model, table, plan = self._forward.model, self._forward.lookup.weight, self._plan
        ids = np.unique(np.concatenate([side.inputs["id"] for side in (plan.tokenized, plan.sources) if side]))
        head = self._sentence_head.modules.parameters() if self._sentence_head else ()
        digest = hashlib.sha256(f"{model.config.to_json_string()}{plan.embedding}".encode())
        with computing_on(plan.device):
            for weight in (*model.parameters(), *head):
                used = table[self._tensor(ids)] if weight is table else widened(weight)
                bits = used.detach().contiguous().view(torch.int32)
                # Sums along both axes, so that weights which have only changed places differ too.
                for part in [bits] if bits.ndim < 2 else [bits.sum(axis, dtype=torch.int32) for axis in (0, -1)]:
                    digest.update(part.cpu().numpy().tobytes())
        return digest.hexdigest()

    def run(self, rows: Ints, copies: Ints, keep_maps: Flags) -> Captured:
        """Capture a batch, each of whose rows stands for `copies` identical rows of the corpus."""
        plan = self._plan
        batch, sources = assemble(plan.tokenized, rows), assemble(plan.sources, rows) if plan.sources else None

        def compute() -> list[Tensor]:
            with torch.inference_mode():
                with self._products:
                    output = self._forward(
                        (batch.inputs, batch.mask), (sources.inputs, sources.mask) if sources else None
                    )
                tensors = self._reduce(output, batch, copies, keep_maps)
                extras = self._extras(output, batch, sources, keep_maps)
            if GRADIENTS in plan.storage.extras:
                logits = output.logits
                del output  # the second pass needs its memory
                extras[GRADIENTS] = self._gradients(logits, batch, keep_maps)
            return [*tensors, *(extras[name] for name in plan.storage.extras)]

        arrays = self._copier.run(compute, batch.mask.shape)
        vectors = arrays[: len(plan.layers)]
        finite, maps, mass, cells, entropy, *extras = arrays[len(plan.layers) :]
        return Captured(batch.rows, vectors, [maps, *extras], AttentionSums(mass, cells, entropy), bool(finite))

    def _reduce(self, output: Output, batch: Batch, copies: Ints, keep_maps: Flags) -> list[Tensor]:
        plan = self._plan
        lookup = self._forward.lookup(self._tensor(batch.inputs["id"]))
        vectors = [lookup if layer == LOOKUP else output.states[layer] for layer in plan.layers]
        if plan.options.unit == "word":
            pool = self._membership(batch) * self._tensor(batch.inputs["weight"])[:, None]
            vectors = [pool @ layer for layer in vectors]
        attentions = list(map(self._by_unit(batch, batch), output.attentions[: plan.blocks]))

        real, stored = self._tensor(np.flatnonzero(batch.token_mask)), getattr(torch, plan.storage.dtype)
        vectors = [layer.flatten(0, 1).index_select(0, real).to(stored) for layer in vectors]
        finite = torch.stack([layer.sum(dtype=torch.float32) for layer in vectors]).isfinite().all()
        maps = kept_maps(attentions, batch.token_mask, batch.token_mask, keep_maps, torch.float16)
        return [*vectors, finite, maps, *self._sum_attention(attentions, batch, copies, self._tensor)]

    def _extras(self, output: Output, batch: Batch, sources: Batch | None, keep_maps: Flags) -> dict[str, Tensor]:
        if sources:
            maps = list(map(self._by_unit(batch, sources), output.cross[: self._plan.blocks]))
            return {CROSS: kept_maps(maps, batch.token_mask, sources.token_mask, keep_maps, torch.float16)}
        if self._plan.predictor:
            return {LOGITS: self._decisions(self._plan.predictor, output, batch).flatten()}
        if self._sentence_head:
            ids, mask = self._tensor(batch.inputs["id"]), self._tensor(batch.mask * 1)
            return {EMBEDDINGS: self._sentence_head.embed(output.states, ids, mask).flatten()}
        return {}

    def _gradients(self, logits: Tensor, batch: Batch, keep_maps: Flags) -> Tensor:
        """A second pass, in float32 and over the rows that keep their maps: the packed products have no backward."""
        if not keep_maps.any():
            return logits.new_empty(0)
        assert self._plan.predictor
        kept, deciding = batch.take(keep_maps), _deciding(self._plan.predictor, batch)
        classes = logits.argmax(-1)[self._tensor(keep_maps)].clone()
        maps = weighted_attention(
            self._forward, (kept.inputs, kept.mask), classes, None if deciding is None else deciding[keep_maps]
        )
        maps = list(map(self._by_unit(kept, kept), maps[: self._plan.blocks]))
        return kept_maps(maps, kept.token_mask, kept.token_mask, keep_maps[keep_maps], torch.float32)

    def classify(self, predictor: "Predictor", rows: Ints) -> NDArray[np.float32]:
        """The (decision, label) logits of rows that are not stored."""
        batch = assemble(predictor.tokenized, rows)

        @torch.inference_mode()
        def compute() -> list[Tensor]:
            with self._products:
                output = self._forward((batch.inputs, batch.mask))
            return [self._decisions(predictor, output, batch)]

        return self._copier.run(compute, batch.mask.shape)[0]

    def _decisions(self, predictor: "Predictor", output: Output, batch: Batch) -> Tensor:
        deciding = _deciding(predictor, batch)
        logits: Tensor = output.logits if deciding is None else output.logits[self._tensor(deciding)]
        return logits

    def _membership(self, batch: Batch) -> Tensor:
        """(row, word, piece)."""
        units = torch.arange(batch.token_mask.shape[1], device=self._plan.device)[:, None]
        return ((self._tensor(batch.inputs["unit"])[:, None] == units) & self._tensor(batch.mask)[:, None]).float()

    def _by_unit(self, queries: Batch, keys: Batch) -> Callable[[Tensor], Tensor]:
        """Under --unit word, sum over the key's pieces and average over the query's (Clark et al. 2019)."""
        if self._plan.options.unit != "word":
            return lambda maps: maps
        mean, total = self._membership(queries), self._membership(keys).mT[:, None]
        mean = (mean / mean.sum(-1, keepdim=True).clamp_min(1))[:, None]
        return lambda maps: mean @ maps @ total


def _deciding(predictor: "Predictor", batch: Batch) -> Flags | None:
    """For a tagger, the pieces whose logits give their words' labels."""
    if predictor.deciding is None:
        return None
    return padded(predictor.deciding[members(predictor.tokenized.input_offsets, batch.rows)], batch.mask)


def _calibration_row(tokenized: Tokenized) -> NDArray[np.void]:
    longest = np.diff(tokenized.input_offsets).argmax()
    return tokenized.inputs[slice(*tokenized.input_offsets[longest : longest + 2])][:CALIBRATION_TOKENS]


def _first(row: NDArray[Any], length: int) -> Padded:
    """A batch of one row's first pieces."""
    return row[None, :length], np.ones((1, len(row[:length])), bool)
