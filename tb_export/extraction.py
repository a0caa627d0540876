"""The model stage: run every shard that is not yet in the store, writing one batch while the next is computed."""

import hashlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce

import numpy as np

from tb_export.arrays import Ints
from tb_export.attention_sums import AttentionSums
from tb_export.errors import ModelError
from tb_export.model.capture import Capture
from tb_export.plan import Plan
from tb_export.progress import MODEL_STAGE, Progress
from tb_export.store.shards import ShardLog
from tb_export.store.staging import Staging
from tb_export.store.writer import Captured, StoreWriter
from tb_export.tokens.batches import SHARD_BATCHES, assemble, plan_batches

# Batches that may wait for the disk, which bounds the memory.
_BACKLOG = 2


def extract(plan: Plan, staging: Staging, progress: Progress) -> list[str]:
    """Fill the store with vectors and attention, and return any notes for the summary."""
    progress("Loading the model", 0, 0)
    capture = Capture(
        plan.source, plan.architecture, plan.device, plan.layers, plan.blocks, plan.batch_tokens, plan.options
    )
    writer, log = StoreWriter(staging.layout, plan.shelves), ShardLog(staging.shards)
    shards = _plan_shards(plan, capture, writer)
    fingerprint = _fingerprint(plan, capture, shards)
    if not (log.belongs_to(fingerprint) and writer.exists()):
        log.clear()
        staging.clear()
        writer.create()
        log.begin(fingerprint)

    tokens = np.diff(plan.shelves.token_offsets) * writer.copies
    waiting = [index for index, shard in enumerate(shards) if not _is_done(index, shard, log, writer)]
    total = sum(int(tokens[batch].sum()) for index in waiting for batch in shards[index])
    done = 0
    progress(MODEL_STAGE, done, total)
    with ThreadPoolExecutor(1, "tb-export-writer") as pool:
        backlog: deque[Future[None]] = deque()
        for index in waiting:
            shard = _ShardWriter(index, len(shards[index]), writer, log)
            for rows in shards[index]:
                captured = capture.run(assemble(plan.tokenized, rows), writer.copies[rows], writer.keeps_maps(rows))
                if not captured.finite:
                    raise _not_finite(plan, captured)
                backlog.append(pool.submit(shard.write, captured))
                if len(backlog) > _BACKLOG:
                    backlog.popleft().result()
                done += int(tokens[rows].sum())
                progress(MODEL_STAGE, done, total)
        for future in backlog:
            future.result()

    sums = reduce(AttentionSums.merge, map(log.sums, range(len(shards))))
    np.savez(staging.layout.attention_sums, **vars(sums.in_float32()))
    resumed = int(tokens.sum()) - total
    return [f"Resumed an interrupted export, which had finished {resumed:,} tokens."] * bool(resumed)


class _ShardWriter:
    def __init__(self, index: int, batches: int, writer: StoreWriter, log: ShardLog) -> None:
        self._index, self._left, self._writer, self._log = index, batches, writer, log
        self._checksum = 0
        self._sums: AttentionSums | None = None

    def write(self, captured: Captured) -> None:
        self._checksum += self._writer.write(captured)
        self._sums = self._sums.merge(captured.sums) if self._sums else captured.sums
        self._left -= 1
        if not self._left:
            self._log.record(self._index, self._checksum, self._sums.in_float32())


def _plan_shards(plan: Plan, capture: Capture, writer: StoreWriter) -> list[list[Ints]]:
    inputs, offsets = plan.tokenized.inputs, plan.tokenized.input_offsets
    lengths = np.diff(offsets)
    probe = inputs[offsets[lengths.argmax()] :][: min(8, lengths.max())]
    pad = len(probe) > 2 and capture.ignores_padding(probe)
    batches = plan_batches(np.flatnonzero(writer.copies), lengths, plan.batch_tokens, pad)
    return [batches[start : start + SHARD_BATCHES] for start in range(0, len(batches), SHARD_BATCHES)]


def _fingerprint(plan: Plan, capture: Capture, shards: list[list[Ints]]) -> str:
    """Changes with anything that changes what the model stage writes, or where."""
    tokenized, shelves = plan.tokenized, plan.shelves
    digest = hashlib.sha256(capture.fingerprint(np.unique(tokenized.inputs["id"])).encode())
    digest.update(repr((shelves.widths, shelves.dtype, plan.options.precision, plan.options.unit)).encode())
    sizes = np.array([len(batch) for shard in shards for batch in shard])
    for array in (tokenized.inputs, tokenized.input_offsets, shelves.map_sizes, sizes):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _is_done(index: int, shard: list[Ints], log: ShardLog, writer: StoreWriter) -> bool:
    checksum = log.checksum(index)
    return checksum is not None and checksum == writer.checksum(np.concatenate(shard))


def _not_finite(plan: Plan, captured: Captured) -> ModelError:
    owners = np.repeat(captured.rows, np.diff(plan.shelves.token_offsets)[captured.rows])
    bad = [~np.isfinite(vectors).all(1) for vectors in captured.vectors]
    first = int(np.argmax([tokens.any() for tokens in bad]))
    where = plan.corpus.where(int(plan.tokenized.source_rows[owners[bad[first].argmax()]]))
    remedy = "Check the model's weights: training may have diverged."
    if plan.options.precision != "float32":
        remedy = f"Use --precision float32 instead of {plan.options.precision}."
    return ModelError(
        f"{plan.source.name} gives NaN or infinite vectors at layer {plan.layers[first]} for {where}. {remedy}"
    )
