"""Everything about an export that can be known, and checked, before the weights are read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from tb_export.base.arrays import Flags, Ints, first_identical, offsets_of
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_sample, sentence_groups
from tb_export.base.wording import size_text
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError, ExportError, ModelError
from tb_export.exporting.checkpoints import checkpoint_notes, find_checkpoints, tokenizer_of
from tb_export.exporting.excerpts import Excerpt
from tb_export.exporting.predictor import Predictor, plan_predictor
from tb_export.exporting.process_group import ALONE, ProcessGroup
from tb_export.exporting.stack_inputs import StackInput, stack_inputs
from tb_export.model.capture import Capture, CaptureSettings
from tb_export.model.devices import check_precision, choose_device, default_batch_tokens
from tb_export.model.loading.source import Source, find_model
from tb_export.model.memory import free_memory
from tb_export.options.export import ExportOptions
from tb_export.projector.views import View, plan_views
from tb_export.schema.columns import PREDICTION_COLUMNS, SURPRISAL_COLUMNS
from tb_export.schema.layers import Layer
from tb_export.store.layout import (
    ATTENTION,
    CROSS,
    CROSS_VALUE_NORMS,
    EMBEDDINGS,
    GRADIENTS,
    LOGITS,
    NEXT_TOKENS,
    VALUE_NORMS,
)
from tb_export.store.manifest import EmbeddingFacts
from tb_export.store.norms import text_tokens
from tb_export.store.writer import Array, StoragePlan


@dataclass(frozen=True, kw_only=True)
class Plan(StackInput):
    """One run: what a stack of the model reads, how it is run, and what is kept."""

    options: ExportOptions
    source: Source
    device: torch.device
    predictor: Predictor | None
    surprisal: bool
    value_norms_problem: str = ""  # known only once the weights are read: see `for_loaded`

    def __post_init__(self) -> None:
        self.architecture.check_ids(self.tokenized.inputs["id"])
        check_precision(self.options.precision, self.device)
        # The part that grows with the square of the length. A model too large in itself fails when it loads.
        longest = int(self.lengths.max())
        if self.memory_for(longest) - longest * self.memory_for(1) > free_memory(self.device):
            raise self.too_long(int(self.lengths.argmax()))

    def for_loaded(self, capture: Capture) -> "Plan":
        """This plan, less what the loaded model has turned out not to give."""
        return replace(self, value_norms_problem=capture.value_norms_problem) if capture.value_norms_problem else self

    @property
    def layers(self) -> list[Layer]:
        return list(self.widths)

    @property
    def settings(self) -> CaptureSettings:
        options = self.options
        by_word = options.unit == "word"
        predicts = self.predictor is not None
        settings = CaptureSettings(self.layers, options.precision, options.store, by_word, predicts, options.gradients)
        return replace(settings, language_head=self.surprisal, surprisal=self.surprisal)

    @property
    def all_heads(self) -> int:
        """Of the blocks whose attention is kept."""
        return self.settings.blocks * self.architecture.heads

    @property
    def batch_tokens(self) -> int:
        default = default_batch_tokens(self.device, self.architecture.width, len(self.tokenized.inputs))
        return self.options.batch_tokens or default

    @property
    def notes(self) -> list[str]:
        notes = [*self.corpus.notes, *self.tokenized.notes, *(self.predictor.notes if self.predictor else ())]
        if self.value_norms_problem:
            notes.append(f"The run has no value-weighted attention, because {self.value_norms_problem}.")
        return notes

    @cached_property
    def lengths(self) -> Ints:
        """The pieces that the model reads for each row."""
        return np.diff(self.tokenized.input_offsets + (self.sources.input_offsets if self.sources else 0))

    @cached_property
    def embedding(self) -> EmbeddingFacts | None:
        if not (head := self.source.sentence_head):
            return None
        width = head.embedding_width(self.architecture.depth, self.architecture.last_width)
        return EmbeddingFacts(width, head.description)

    @cached_property
    def storage(self) -> StoragePlan:
        tokenized, sources = self.tokenized, self.sources
        original = first_identical(tokenized.inputs, tokenized.input_offsets)
        lengths = np.diff(tokenized.token_offsets)
        # For each kind of map, its type and the keys of each row.
        maps = {ATTENTION: ("float16", lengths)}
        if sources:
            both = np.stack([original, first_identical(sources.inputs, sources.input_offsets)], 1)
            original = first_identical(both, np.arange(len(both) + 1))
            maps[CROSS] = "float16", np.diff(sources.token_offsets)
        if self.options.gradients:
            maps[GRADIENTS] = "float32", lengths
        queries = self.all_heads * lengths
        cost = queries * sum(keys * np.dtype(dtype).itemsize for dtype, keys in maps.values())
        sample = even_sample(sentence_groups(tokenized.rows), cost, self.options.sizes.attention_budget * 1e9)
        rows = np.arange(len(original))
        kept = np.isin(rows, original[sample])
        ragged = {name: Array(dtype, offsets_of(queries * keys * kept)) for name, (dtype, keys) in maps.items()}
        if not (self.settings.by_word or self.value_norms_problem):
            for name, weighted in ((VALUE_NORMS, ATTENTION), (CROSS_VALUE_NORMS, CROSS)):
                if weighted in maps:
                    _, keys = maps[weighted]
                    ragged[name] = Array("float32", offsets_of(self.all_heads * keys * kept))
        if self.predictor:
            logits = self.predictor.counts * len(self.predictor.facts.labels)
            ragged[LOGITS] = Array("float32", offsets_of(logits * (original == rows)))
        if self.surprisal:
            ragged[NEXT_TOKENS] = Array("float32", offsets_of(2 * self.lengths * (original == rows)))
        if self.embedding:
            ragged[EMBEDDINGS] = Array("float32", offsets_of(self.embedding.width * (original == rows)))
        dtype = self.options.store
        vectors = {layer: Array(dtype, tokenized.token_offsets, width) for layer, width in self.widths.items()}
        return StoragePlan(vectors, ragged, original)

    def where(self, row: int) -> str:
        return self.corpus.where(int(self.tokenized.source_rows[row]))

    def memory_for(self, length: int) -> int:
        """Gradients need what each block computed on the way, and a gradient beside each map."""
        return self.architecture.memory_for(length) * (4 if self.options.gradients else 1)

    def too_long(self, row: int) -> CorpusError:
        length = int(self.lengths[row])
        return CorpusError(
            f"The row at {self.where(row)} has {length:,} tokens and needs about "
            f"{size_text(self.memory_for(length))} of memory, more than is free on {self.device}. "
            "Split long rows with a smaller --max-length."
        )

    def views(self, outliers: Flags | None = None) -> tuple[list[View], list[str]]:
        """The projector's tensors, and notes on them. Until the model has run, no token is known to be an outlier."""
        tokens = self.tokenized.tokens
        widths = self.widths
        if self.options.step is not None:  # the projector reads every tensor of every run when it starts
            widths = {self.layers[-1]: widths[self.layers[-1]]}
        ordinary = text_tokens(tokens) if outliers is None else text_tokens(tokens) & ~outliers
        own: dict[Layer, int] = {self.architecture.depth: self.embedding.width} if self.embedding else {}
        return plan_views(
            self.tokenized.rows, tokens["row"].to_numpy(), ordinary, widths, own, self.options.sizes.max_points
        )


def plan_export(
    model: Any,
    tokenizer: Any,
    corpus: Corpus,
    options: ExportOptions,
    processes: ProcessGroup = ALONE,
    progress: Progress = ignore_progress,
) -> list[Plan]:
    """A plan for each run that the model gives: one for each of its stacks, at each of a folder's checkpoints."""
    device = choose_device(options.device, processes.local_rank)
    whole = Excerpt.of(corpus)
    steps = {options.step: (model, tokenizer)}
    if checkpoints := find_checkpoints(model):
        folder = min(checkpoints.values()).parent.resolve()
        if options.step is not None:
            raise ExportError(f"The checkpoints in {folder} have steps of their own. Leave out --step.")
        steps = {step: (path, tokenizer or tokenizer_of(path)) for step, path in checkpoints.items()}
    plans: list[Plan] = []
    for step, (model, tokenizer) in steps.items():
        options = replace(options, step=step)
        source = find_model(model, tokenizer, options.trust_remote_code, two_stacks=True, revision=options.revision)
        if checkpoints:
            source = replace(source, name=folder.name)
        progress("Tokenising", 0, 0)
        plans += plan_stacks(source, whole.noted(*checkpoint_notes(model)), options, device)
    return plans


def plan_stacks(source: Source, corpus: Excerpt, options: ExportOptions, device: torch.device) -> list[Plan]:
    unit = source.classifies if options.predictions and not source.config.is_encoder_decoder else None
    if unit == "answer" and corpus.rows["text_pair"].null_count == len(corpus.rows):
        unit = None
        corpus = corpus.noted(
            "This model answers questions, but no row has a context, so nothing is predicted. Name the columns "
            "'question' and 'context', or choose them with --text-column and --pair-column."
        )
    if not unit and (options.gradients or options.label_column or options.label_map):
        raise ModelError(
            "--gradients, --label-column and --label-map need the predictions of a classification head on one "
            f"stack of layers, and {source.name} gives none. Choose a fine-tuned classifier or tagger."
        )
    surprisal = options.predictions and source.language == "causal"
    if unit or surprisal:
        corpus = corpus.without_columns(PREDICTION_COLUMNS if unit else SURPRISAL_COLUMNS)
    plans = []
    for stack in stack_inputs(source, corpus, options, bool(unit)):
        predictor = plan_predictor(source.config, unit, stack, options) if unit else None
        plans.append(
            Plan(**vars(stack), options=options, source=source, device=device, predictor=predictor, surprisal=surprisal)
        )
    return plans
