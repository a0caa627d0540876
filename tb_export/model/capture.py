"""Run batches through the model, and keep their vectors and attention without the padding."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.errors import ModelError
from tb_export.model.architecture import Architecture
from tb_export.model.devices import computing_on
from tb_export.model.fast.half_weights import widened
from tb_export.model.fast.kernel_checks import MismatchError, choose_attention_sums, failure_of
from tb_export.model.fast.verification import AfterCalls
from tb_export.model.forward import CALIBRATION_TOKENS, Forward, Inputs, Output
from tb_export.model.host_copier import HostCopier
from tb_export.model.language_head import LanguageHead
from tb_export.model.loading.source import Source
from tb_export.model.loading.weights import load_weights
from tb_export.model.projections import SOFTMAXES
from tb_export.model.reduction import kept_maps
from tb_export.model.value_norms import ValueNorms
from tb_export.options.export import Precision
from tb_export.schema.attention_sums import AttentionSums
from tb_export.schema.layers import LOOKUP, Layer, level
from tb_export.store.layout import ATTENTION, CROSS, CROSS_VALUE_NORMS, EMBEDDINGS, GRADIENTS, LOGITS, NEXT_TOKENS
from tb_export.store.writer import Captured
from tb_export.tokens.batches import Batch


@dataclass(frozen=True)
class CaptureSettings:
    """What to take from every batch."""

    layers: list[Layer]
    precision: Precision = "float32"
    dtype: str = "float32"  # of the vectors that are kept
    by_word: bool = False
    logits: bool = False  # of the model's classification head
    gradients: bool = False  # they need the logits
    language_head: bool = False  # whether to load it, and so to run every block
    surprisal: bool = False  # it needs the language head

    @property
    def blocks(self) -> int:
        """How many blocks' attention is kept."""
        return max(1, level(self.layers[-1]))


class Capture:
    """Making one loads the weights. After `warm_up`, several threads may run batches at once."""

    def __init__(
        self, source: Source, architecture: Architecture, device: torch.device, settings: CaptureSettings
    ) -> None:
        self._settings = settings
        with torch.no_grad(), computing_on(device):
            with_head = settings.logits or settings.language_head
            model = load_weights(source, device, with_head, settings.precision).requires_grad_(False)
            self._sentence_head = source.sentence_head and source.sentence_head.on(device)
            self._copier = HostCopier(device)
            self._sum_attention, self.notes = choose_attention_sums(device, self._copier)
        self.language_head: LanguageHead | None = None
        """After `warm_up`, unless `head_problem` says why not."""
        self.head_problem = "the weights of its language head are not there"
        self.value_norms: ValueNorms | None = None
        """After `warm_up`, unless vectors are pooled into words or `value_norms_problem` says why not."""
        self.value_norms_problem = ""
        self._language_model = model if settings.language_head and model is not model.base_model else None
        self.forward = Forward(model.base_model if self._language_model else model, architecture, with_attention=True)
        self._tensor = self.forward.tensor
        stack = model.get_decoder() if architecture.stack == "decoder" else self.forward.model
        self._lookup = stack.get_input_embeddings()

    def warm_up(self, row: Inputs, source: Inputs | None, pack_for: int | None) -> None:
        """As `Forward.warm_up`."""
        settings = self._settings
        runs_all = settings.logits or settings.language_head or source or self._sentence_head
        blocks = None if runs_all else settings.blocks
        self.notes = self.forward.warm_up(row, settings.precision, pack_for, source, blocks) + self.notes
        row = row[:, :CALIBRATION_TOKENS]
        if not settings.by_word:  # a word's pieces differ in their norms, so no one number could weight a merged map
            self.value_norms_problem = failure_of(lambda: self._find_values(row, source)) or ""
        if self._language_model:
            self.head_problem = failure_of(lambda: self._find_language_head(row, pack_for)) or ""
        if settings.surprisal and not self.language_head:
            self.notes.append(f"The run has no surprisal, because {self.head_problem}.")

    def _find_values(self, row: Inputs, source: Inputs | None) -> None:
        source = source and source[:, :CALIBRATION_TOKENS]
        with torch.inference_mode(), computing_on(self.forward.device):
            self.value_norms = ValueNorms(self.forward, row, source, self._settings.blocks)

    def _find_language_head(self, row: Inputs, pack_for: int | None) -> None:
        if self._settings.surprisal:
            with computing_on(self.forward.device):
                if any(maps.triu(1).any() for maps in self.forward(row).attentions):
                    raise MismatchError("the model attends to the tokens that it would predict")
        self.language_head = LanguageHead(self._language_model, self.forward.architecture, row, pack_for)
        self.notes += self.language_head.notes

    def fingerprint(self, ids: Ints) -> str:
        """A checksum of the configuration, and of the weights that these token ids meet."""
        model = self._language_model or self.forward.model
        head = self._sentence_head
        digest = hashlib.sha256(f"{model.config.to_json_string()}{head and head.description}".encode())
        with computing_on(self.forward.device):
            for weight in (*model.parameters(), *(head.modules.parameters() if head else ())):
                is_table = weight is self._lookup.weight and not self._language_model  # a head multiplies by all of it
                used = weight[self._tensor(ids)] if is_table else widened(weight)
                bits = used.detach().contiguous().view(torch.int32)
                # Sums along both axes, so that weights which have only changed places differ too.
                for part in [bits] if bits.ndim < 2 else [bits.sum(axis, dtype=torch.int32) for axis in (0, -1)]:
                    digest.update(part.cpu().numpy().tobytes())
        return digest.hexdigest()

    def run(
        self, batch: Batch, copies: Ints, keep_maps: Flags, sources: Batch | None = None, deciding: Flags | None = None
    ) -> Captured:
        """Capture a batch, each of whose rows stands for `copies` identical rows.

        A decoder takes its `sources`, and a tagger the (row, piece) mask of the pieces `deciding` their words' labels.
        """

        def compute() -> tuple[list[Tensor], Tensor, list[Tensor], dict[str, Tensor]]:
            with torch.inference_mode():
                output, ragged = self._forward_with_norms(batch, keep_maps, sources)
                vectors = self._vectors(output, batch)
                finite = torch.stack([layer.sum(dtype=torch.float32) for layer in vectors]).isfinite().all()
                maps = self._by_unit(output.attentions, batch, batch)
                ragged[ATTENTION] = kept_maps(maps, batch.token_mask, batch.token_mask, keep_maps, torch.float16)
                sums = self._sum_attention(maps, batch, copies, self._tensor)
                if sources:
                    maps = self._by_unit(output.cross, batch, sources)
                    ragged[CROSS] = kept_maps(maps, batch.token_mask, sources.token_mask, keep_maps, torch.float16)
                elif self._settings.logits:
                    ragged[LOGITS] = self._decisions(output, deciding).flatten()
                elif self._settings.surprisal:
                    ragged[NEXT_TOKENS] = self._next_tokens(output, batch).flatten()
                elif self._sentence_head:
                    ids, mask = map(self._tensor, (batch.inputs["id"], batch.mask.astype(np.int64)))
                    ragged[EMBEDDINGS] = self._sentence_head.embed(output.states, ids, mask).flatten()
            if self._settings.gradients:
                logits = output.logits
                del output, maps  # the second pass needs their memory
                ragged[GRADIENTS] = self._gradients(logits, batch, keep_maps, deciding)
            return vectors, finite, sums, ragged

        vectors, finite, sums, ragged = self._copier.run(compute, batch.mask.shape)
        return Captured(batch.rows, vectors, ragged, AttentionSums(*sums), bool(finite))

    def classify(self, batch: Batch, deciding: Flags | None) -> Floats:
        """Only the (decision, label) logits."""
        logits: Floats = self._copier.run(
            lambda: self._decisions(self.forward(Inputs.of(batch)), deciding), batch.mask.shape
        )
        return logits

    def _forward_with_norms(
        self, batch: Batch, keep_maps: Flags, sources: Batch | None
    ) -> tuple[Output, dict[str, Tensor]]:
        """The model's output, and the ragged arrays of value norms for the rows that keep their maps."""
        run = partial(self.forward, Inputs.of(batch), Inputs.of(sources) if sources else None)
        if not self.value_norms:
            return run(), {}
        watch, norms = self.value_norms.collector()
        if not keep_maps.any():
            return run(), dict.fromkeys(norms, torch.empty(0, dtype=torch.float32, device="cpu"))
        output = run(watch=watch)
        one_query = np.ones((len(keep_maps), 1), bool)
        ragged = {}
        for name, layers in norms.items():
            keys = sources if sources and name == CROSS_VALUE_NORMS else batch
            as_maps = [layer[:, :, None] for layer in layers]
            ragged[name] = kept_maps(as_maps, one_query, keys.mask, keep_maps, torch.float32)
        return output, ragged

    def _vectors(self, output: Output, batch: Batch) -> list[Tensor]:
        """(token, dim) for each layer."""
        settings = self._settings
        lookup = self._lookup(self._tensor(batch.inputs["id"]))
        vectors = [lookup if layer == LOOKUP else output.states[layer] for layer in settings.layers]
        if settings.by_word:
            pool = self._membership(batch) * self._tensor(batch.inputs["weight"])[:, None]
            vectors = [pool @ layer for layer in vectors]
        real = self._tensor(np.flatnonzero(batch.token_mask))
        return [layer.flatten(0, 1).index_select(0, real).to(getattr(torch, settings.dtype)) for layer in vectors]

    def _gradients(self, logits: Tensor, batch: Batch, keep_maps: Flags, deciding: Flags | None) -> Tensor:
        """Attention times the gradient of the predicted class's logit, which a tagger sums over the `deciding` pieces.

        To first order, a cell is how much that logit would fall if the link were cut and nothing took its place.
        It takes a second pass, in plain torch and over the rows that keep their maps.
        """
        if not keep_maps.any():
            return logits.new_empty(0)
        kept = batch.take(keep_maps)
        classes = logits.argmax(-1)[self._tensor(keep_maps)].clone()
        maps: list[Tensor] = []

        def collect(func: Any, args: Any, kwargs: Any, result: Tensor) -> Tensor:
            """What XLNet returns is a copy, on which the logits do not depend, so maps are taken as they are made."""
            if result.ndim == 4:
                maps.append(result.requires_grad_())  # the weights are frozen, so the graph starts here
            return result

        with torch.enable_grad():
            with AfterCalls(SOFTMAXES, collect):
                output = self.forward.plain(Inputs.of(kept))
            if [layer.shape for layer in maps] != [layer.shape for layer in output.attentions]:
                raise ModelError("--gradients cannot find where this model computes its attention. Leave it out.")
            scores = output.logits.gather(-1, classes[..., None])[..., 0]
            total = (scores if deciding is None else scores * self._tensor(deciding[keep_maps])).sum()
            gradients = torch.autograd.grad(total, maps)
        weighted = [layer.detach() * gradient for layer, gradient in zip(maps, gradients, strict=True)]
        weighted = self._by_unit(weighted, kept, kept)
        return kept_maps(weighted, kept.token_mask, kept.token_mask, keep_maps[keep_maps], torch.float32)

    def _next_tokens(self, output: Output, batch: Batch) -> Tensor:
        """As `LanguageHead.next_tokens`, for each piece. What follows a row's last piece is arbitrary."""
        vectors = output.states[-1].flatten(0, 1).index_select(0, self._tensor(np.flatnonzero(batch.mask)))
        if not self.language_head:
            return vectors.new_full((len(vectors), 2), torch.nan)
        return self.language_head.next_tokens(vectors, self._tensor(np.roll(batch.inputs["id"][batch.mask], -1)))

    def _decisions(self, output: Output, deciding: Flags | None) -> Tensor:
        logits: Tensor = output.logits if deciding is None else output.logits[self._tensor(deciding)]
        return logits

    def _membership(self, batch: Batch) -> Tensor:
        """(row, word, piece)."""
        units = torch.arange(batch.token_mask.shape[1], device=self.forward.device)[:, None]
        return ((self._tensor(batch.inputs["unit"])[:, None] == units) & self._tensor(batch.mask)[:, None]).float()

    def _by_unit(self, maps: list[Tensor], queries: Batch, keys: Batch) -> list[Tensor]:
        """The kept blocks' maps. By word, sum over a key's pieces and average over a query's (Clark et al. 2019)."""
        maps = maps[: self._settings.blocks]
        if not self._settings.by_word:
            return maps
        pieces = self._membership(queries)
        mean = (pieces / pieces.sum(-1, keepdim=True).clamp_min(1))[:, None]
        total = self._membership(keys).mT[:, None]
        return [mean @ layer @ total for layer in maps]
