"""Everything about an export that can be known, and checked, before the weights are read."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tb_export.base.arrays import Flags, Ints, first_identical
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_sample, sentence_groups
from tb_export.base.wording import size_text
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError, ExportError, ModelError
from tb_export.exporting.checkpoints import find_checkpoints
from tb_export.exporting.excerpts import Excerpt
from tb_export.exporting.predictor import Predictor, plan_predictor
from tb_export.exporting.process_group import ALONE, ProcessGroup
from tb_export.exporting.stack_inputs import StackInput, stack_inputs
from tb_export.model.architecture import Architecture
from tb_export.model.devices import check_precision, choose_device, default_batch_tokens
from tb_export.model.loading.source import Source, find_model
from tb_export.model.memory import free_memory
from tb_export.options.export import ExportOptions
from tb_export.projector.views import View, plan_views
from tb_export.schema.columns import PREDICTION_COLUMNS
from tb_export.schema.layers import Layer, level
from tb_export.store.layout import CROSS, EMBEDDINGS, GRADIENTS, LOGITS
from tb_export.store.manifest import EmbeddingFacts
from tb_export.store.norms import text_tokens
from tb_export.store.writer import Extra, StoragePlan
from tb_export.tokens.tokenize import Tokenized

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Plan:
    corpus: Excerpt
    options: ExportOptions
    source: Source
    architecture: Architecture
    device: "torch.device"
    batch_tokens: int
    layers: list[Layer]
    blocks: int  # the blocks that have to run
    tokenized: Tokenized
    sources: Tokenized | None  # for a decoder, what the encoder reads, row for row
    predictor: Predictor | None
    embedding: EmbeddingFacts | None
    storage: StoragePlan
    notes: list[str]

    def where(self, row: int) -> str:
        return self.corpus.where(int(self.tokenized.source_rows[row]))

    @property
    def lengths(self) -> Ints:
        """The pieces that the model reads for each row."""
        return np.diff(self.tokenized.input_offsets + (self.sources.input_offsets if self.sources else 0))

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
        tokens, widths = self.tokenized.tokens, self.storage.widths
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
    device, whole = choose_device(options.device, processes.local_rank), Excerpt.of(corpus)
    steps = {options.step: (model, tokenizer)}
    if checkpoints := find_checkpoints(model):
        if options.step is not None:
            raise ExportError(f"The checkpoints in {checkpoints.folder} have steps of their own. Leave out --step.")
        steps = {step: (path, tokenizer or checkpoints.tokenizer_for(step)) for step, path in checkpoints.steps.items()}
    plans = []
    for step, (weights, words) in steps.items():
        source, own = (
            find_model(weights, words, options.trust_remote_code, two_stacks=True, revision=options.revision),
            replace(options, step=step),
        )
        source = replace(source, name=checkpoints.folder.name) if checkpoints else source
        predicts = options.predictions and not source.config.is_encoder_decoder and source.classifies
        if not predicts and (options.gradients or options.label_column or options.label_map):
            raise ModelError(
                "--gradients, --label-column and --label-map need the predictions of a classification head on one "
                f"stack of layers, and {source.name} gives none. Choose a fine-tuned classifier or tagger."
            )
        progress("Tokenising", 0, 0)
        for reading in stack_inputs(
            source, whole.without_columns(PREDICTION_COLUMNS) if predicts else whole, own, bool(predicts)
        ):
            predictor = plan_predictor(source.config, predicts, reading, own) if predicts else None
            plans.append(_plan(source, reading, predictor, own, device))
    return plans


def _storage(
    reading: StackInput,
    blocks: int,
    predictor: Predictor | None,
    embedding: EmbeddingFacts | None,
    options: ExportOptions,
) -> StoragePlan:
    tokenized, sources = reading.tokenized, reading.sources
    original = first_identical(tokenized.inputs, tokenized.input_offsets)
    if sources:
        both = np.stack([original, first_identical(sources.inputs, sources.input_offsets)], 1)
        original = first_identical(both, np.arange(len(both) + 1))
    lengths, numbers = np.diff(tokenized.token_offsets), np.arange(len(original))
    queries = blocks * reading.architecture.heads * lengths
    extras = {CROSS: Extra("float16", queries * np.diff(sources.token_offsets))} if sources else {}
    if options.gradients:
        extras[GRADIENTS] = Extra("float32", queries * lengths)
    cost = 2 * queries * lengths + sum(extra.sizes * np.dtype(extra.dtype).itemsize for extra in extras.values())
    sample = even_sample(sentence_groups(tokenized.rows), cost, options.sizes.attention_budget * 1e9)
    kept = np.isin(numbers, original[sample])
    extras = {name: Extra(extra.dtype, extra.sizes * kept) for name, extra in extras.items()}
    if predictor:
        extras[LOGITS] = Extra("float32", predictor.counts * len(predictor.facts.labels) * (original == numbers))
    if embedding:
        extras[EMBEDDINGS] = Extra("float32", embedding.width * (original == numbers))
    return StoragePlan(
        reading.widths, options.store, tokenized.token_offsets, original, queries * lengths * kept, extras
    )


def _plan(
    source: Source, reading: StackInput, predictor: Predictor | None, options: ExportOptions, device: "torch.device"
) -> Plan:
    architecture, tokenized, layers = reading.architecture, reading.tokenized, list(reading.widths)
    _check_fit(source, architecture, tokenized)
    blocks = max(1, level(layers[-1]))
    embedding = None
    if head := source.sentence_head:
        embedding = EmbeddingFacts(head.embedding_width(architecture.depth, architecture.last_width), head.description)
    plan = Plan(
        corpus=reading.corpus,
        options=options,
        source=source,
        architecture=architecture,
        device=device,
        batch_tokens=options.batch_tokens or default_batch_tokens(device, architecture.width, len(tokenized.inputs)),
        layers=layers,
        blocks=blocks,
        tokenized=tokenized,
        sources=reading.sources,
        predictor=predictor,
        embedding=embedding,
        storage=_storage(reading, blocks, predictor, embedding, options),
        notes=[*reading.corpus.notes, *tokenized.notes, *(predictor.notes if predictor else ())],
    )
    lengths = plan.lengths
    check_precision(options.precision, device)
    # The part that grows with the square of the length. A model too large in itself fails when it loads.
    if plan.memory_for(int(lengths.max())) - lengths.max() * plan.memory_for(1) > free_memory(device):
        raise plan.too_long(int(lengths.argmax()))
    return plan


def _check_fit(source: Source, architecture: Architecture, tokenized: Tokenized) -> None:
    if (largest := tokenized.inputs["id"].max()) >= architecture.vocabulary_size:
        raise ModelError(
            f"The tokenizer gives token {largest}, but {source.name} has only {architecture.vocabulary_size:,} "
            "embeddings. Use the tokenizer that the model was trained with."
        )
