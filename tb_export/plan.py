"""Everything about an export that can be known, and checked, before the weights are read."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tb_export.arrays import first_identical
from tb_export.attention_sums import bin_shape
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError, ExportError, ModelError, RunError
from tb_export.layers import Layer, level, select_layers
from tb_export.model.architecture import Architecture, describe
from tb_export.model.devices import choose_device, free_memory
from tb_export.model.source import Source, find_model
from tb_export.options.export import ExportOptions
from tb_export.progress import Progress, ignore_progress
from tb_export.projector.views import View, plan_views
from tb_export.sampling import even_sample, sentence_groups
from tb_export.store.writer import Shelves
from tb_export.summary import size_text
from tb_export.team import ALONE, Team
from tb_export.tokens.batches import SHARD_BATCHES
from tb_export.tokens.tokenize import Tokenized, tokenize

if TYPE_CHECKING:
    import torch

# A point's line of metadata and its place in the bookmarks, generously.
_BYTES_A_POINT = 300


@dataclass(frozen=True)
class Plan:
    corpus: Corpus
    options: ExportOptions
    source: Source
    architecture: Architecture
    device: "torch.device"
    batch_tokens: int
    layers: list[Layer]
    blocks: int  # the blocks that have to run
    tokenized: Tokenized
    shelves: Shelves
    views: list[View]
    notes: list[str]

    def where(self, row: int) -> str:
        return self.corpus.where(int(self.tokenized.source_rows[row]))

    def too_long(self, row: int) -> CorpusError:
        length = int(np.diff(self.tokenized.input_offsets)[row])
        return CorpusError(
            f"The row at {self.where(row)} has {length:,} tokens and needs about "
            f"{size_text(self.architecture.memory_for(length))} of memory, more than is free on {self.device}. "
            "Split long rows with a smaller --max-length."
        )

    @property
    def disk_needed(self) -> int:
        """Bytes, at the peak."""
        projector = [view.shape[0] * (4 * view.shape[1] + _BYTES_A_POINT) for view in self.views]
        tables = self.tokenized.rows.nbytes + self.tokenized.tokens.nbytes
        lengths = np.diff(self.shelves.token_offsets)
        shards = 2 + len(self.tokenized.inputs) // (SHARD_BATCHES * self.batch_tokens)
        typical = int(np.average(lengths, weights=lengths))
        sums = 4 * self.blocks * self.architecture.heads * math.prod(bin_shape(typical)) * shards
        return int(self.shelves.size + sum(projector) + tables + sums)


def plan_export(
    model: Any,
    tokenizer: Any,
    corpus: Corpus,
    options: ExportOptions,
    team: Team = ALONE,
    progress: Progress = ignore_progress,
) -> Plan:
    device = choose_device(options.device, team.local_rank)
    source = find_model(model, tokenizer, options.trust_remote_code)
    architecture = describe(source)
    layers = select_layers(options.layers, architecture.depth)
    blocks = max(1, level(layers[-1]))
    progress("Tokenising", 0, 0)
    tokenized = tokenize(corpus, source.tokenizer, architecture.row_limit(options.max_length), options)
    _check_fit(source, architecture, tokenized)

    widths = {layer: architecture.width_of(layer) for layer in layers}
    original = first_identical(tokenized.inputs, tokenized.input_offsets)
    map_sizes = blocks * architecture.heads * np.diff(tokenized.token_offsets) ** 2
    kept = original[even_sample(sentence_groups(tokenized.rows), 2 * map_sizes, options.attention_budget * 1e9)]
    map_sizes[~np.isin(np.arange(len(map_sizes)), kept)] = 0
    views, view_notes = plan_views(tokenized.rows, tokenized.tokens, widths, options.max_points)
    plan = Plan(
        corpus=corpus,
        options=options,
        source=source,
        architecture=architecture,
        device=device,
        batch_tokens=options.batch_tokens or _batch_tokens(device, len(tokenized.inputs)),
        layers=layers,
        blocks=blocks,
        tokenized=tokenized,
        shelves=Shelves(widths, options.store, tokenized.token_offsets, original, map_sizes),
        views=views,
        notes=[*corpus.notes, *tokenized.notes, *view_notes],
    )
    lengths = np.diff(tokenized.input_offsets)
    if options.precision == "tf32" and device.type != "cuda":
        raise ExportError(f"--precision tf32 needs an NVIDIA GPU, and the device is {device}. Use float32 or bfloat16.")
    # The part that grows with the square of the length. A model too large in itself fails when it loads.
    if architecture.memory_for(int(lengths.max())) - lengths.max() * architecture.memory_for(1) > free_memory(device):
        raise plan.too_long(int(lengths.argmax()))
    return plan


def _batch_tokens(device: "torch.device", tokens: int) -> int:
    # On a CPU, a small corpus is cut finer, so that every worker has something to do until the end.
    return min(768, max(128, tokens // 8)) if device.type == "cpu" else 16_384


def free_disk(logdir: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (logdir, *logdir.absolute().parents) if folder.exists())).free


def check_disk(logdir: Path, needed: int) -> None:
    if needed > (free := free_disk(logdir)):
        raise RunError(
            f"This export needs about {size_text(needed)} of disk, and {logdir} has {size_text(free)} free. Choose "
            "another --logdir, or keep less with --layers, --limit, --max-points or --attention-budget."
        )


def _check_fit(source: Source, architecture: Architecture, tokenized: Tokenized) -> None:
    if (largest := tokenized.inputs["id"].max()) >= architecture.vocabulary_size:
        raise ModelError(
            f"The tokenizer gives token {largest}, but {source.name} has only {architecture.vocabulary_size:,} "
            "embeddings. Use the tokenizer that the model was trained with."
        )
