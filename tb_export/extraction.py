"""The model stage: run every shard that is not yet in the store."""

import hashlib
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from functools import partial, reduce

import numpy as np
import pyarrow.parquet as pq

from tb_export.arrays import Ints, members, offsets_of
from tb_export.attention_sums import AttentionSums
from tb_export.errors import ExportError, ModelError, RunError
from tb_export.model.capture import Capture, OutOfMemoryError
from tb_export.model.devices import count_workers, free_memory, start_workers
from tb_export.plan import Plan
from tb_export.progress import MODEL_STAGE, Progress
from tb_export.store.shards import ShardLog
from tb_export.store.staging import Staging
from tb_export.store.writer import Captured, StoreWriter
from tb_export.team import Team
from tb_export.tokens.batches import SHARD_BATCHES, plan_batches

# A batch's checksum and attention sums.
Outcome = tuple[int, AttentionSums]


def extract(plan: Plan, staging: Staging, team: Team, progress: Progress) -> list[str]:
    """Fill the store with vectors and attention, and return any notes for the summary."""
    progress("Loading the model", 0, 0)
    stage = team.privately(lambda: _ModelStage(plan, staging))
    if len(set(team.each(lambda: stage.fingerprint))) > 1:
        raise ExportError("The processes have different models, corpora or options. Give each machine the same ones.")
    waiting = team.lead(stage.prepare)
    team.each(lambda: stage.run(waiting[team.rank :: team.size], progress))
    team.lead(lambda: stage.finish(waiting if team.size > 1 else []))
    team.lead(lambda: stage.classify_unstored(progress))
    resumed = stage.tokens_in(set(range(len(stage.shards))) - set(waiting))
    return [f"Resumed an interrupted export, which had finished {resumed:,} tokens."] * bool(resumed)


class _ModelStage:
    def __init__(self, plan: Plan, staging: Staging) -> None:
        self._plan, self._staging, self._capture = plan, staging, Capture(plan)
        self._writer, self._log = StoreWriter(staging.layout, plan.shelves), ShardLog(staging.shards)
        self._tokens = np.diff(plan.shelves.token_offsets) * self._writer.copies
        self._lengths = plan.lengths
        originals = np.flatnonzero(self._writer.copies)
        batches = plan_batches(originals, self._lengths, plan.batch_tokens, self._capture.may_pad)
        self.shards = [batches[start : start + SHARD_BATCHES] for start in range(0, len(batches), SHARD_BATCHES)]
        # Bytes that one batch may take. Batches past it run in halves, and it falls whenever memory runs out.
        self._room = free_memory(plan.device) // 2

        # It changes with anything that changes what this stage writes, or where.
        digest, shelves = hashlib.sha256(self._capture.fingerprint().encode()), plan.shelves
        digest.update(repr((shelves.widths, shelves.dtype, plan.options.precision, plan.options.unit)).encode())
        digest.update(repr(list(shelves.extras)).encode() + (plan.sources.inputs.tobytes() if plan.sources else b""))
        for array in (plan.tokenized.inputs, self._lengths, shelves.map_sizes, np.array(list(map(len, batches)))):
            digest.update(array.tobytes())
        self.fingerprint = digest.hexdigest()

    def prepare(self) -> list[int]:
        """Take up what an interrupted export of the same job left, or start afresh. Gives the shards still to run."""
        if not (self._log.belongs_to(self.fingerprint) and self._writer.exists()):
            self._log.clear()
            self._staging.clear()
            self._writer.create()
            self._log.begin(self.fingerprint)
        return [shard for shard in range(len(self.shards)) if not self._is_done(shard)]

    def tokens_in(self, shards: list[int] | set[int]) -> int:
        return sum(int(self._tokens[batch].sum()) for shard in shards for batch in self.shards[shard])

    def run(self, shards: list[int], progress: Progress) -> None:
        if not self._log.belongs_to(self.fingerprint):
            raise RunError(f"This machine does not see the files in {self._staging.folder}. Use a shared --logdir.")
        done, total = 0, self.tokens_in(shards)
        progress(MODEL_STAGE, done, total)
        outcomes = self._run_batches([batch for shard in shards for batch in self.shards[shard]])
        try:
            for shard in shards:
                finished = None
                for rows in self.shards[shard]:
                    finished = _together(finished, next(outcomes))
                    done += int(self._tokens[rows].sum())
                    if rows is self.shards[shard][-1]:
                        self._log.record(shard, finished[0], finished[1].in_float32())
                    progress(MODEL_STAGE, done, total)
        finally:
            outcomes.close()

    def finish(self, shards_to_check: list[int]) -> None:
        if not all(map(self._is_done, shards_to_check)):
            raise RunError(f"Some of what the other processes wrote is missing from {self._staging.folder}. Try again.")
        sums = reduce(AttentionSums.merge, map(self._log.sums, range(len(self.shards))))
        np.savez(self._staging.layout.attention_sums, **vars(sums.in_float32()))

    def classify_unstored(self, progress: Progress) -> None:
        """Predict the rows that a classifier is scored on, beyond the sample whose vectors are stored."""
        plan, path = self._plan, self._staging.layout.unstored_decisions
        path.unlink(missing_ok=True)  # an interrupted export's
        if not (predictor := plan.predictor and plan.predictor.unstored):
            return
        lengths, offsets = np.diff(predictor.tokenized.input_offsets), offsets_of(predictor.counts)
        longest = int(lengths.max())
        budget = min(plan.batch_tokens, longest * self._room // plan.memory_for(longest))
        batches = plan_batches(np.arange(len(lengths)), lengths, budget, self._capture.may_pad)
        logits = np.empty((offsets[-1], len(predictor.facts.labels)), np.float32)
        count = count_workers(plan.device, len(batches))
        with start_workers(plan.device, count, plan.options.precision == "tf32") as pool:
            for done, found in enumerate(pool.map(partial(self._capture.classify, predictor), batches)):
                logits[members(offsets, batches[done])] = found
                progress("Predicting the other rows", done + 1, len(batches))
        with path.open("wb") as file:
            pq.write_table(predictor.decisions(logits), file)

    def _is_done(self, shard: int) -> bool:
        checksum = self._log.checksum(shard)
        return checksum is not None and checksum == self._writer.checksum(np.concatenate(self.shards[shard]))

    def _run_batches(self, batches: list[Ints]) -> Generator[Outcome, None, None]:
        """Outcomes in order, so that sums do not depend on which worker was quicker."""
        plan = self._plan
        count = count_workers(plan.device, min(len(batches), self._room // self._memory_for(batches[0][:1])))
        self._room //= count
        with start_workers(plan.device, count, plan.options.precision == "tf32") as pool:
            pending: deque[Future[Outcome]] = deque()
            for rows in batches:
                pending.append(pool.submit(self._run_batch, rows))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _memory_for(self, rows: Ints) -> int:
        return len(rows) * self._plan.memory_for(int(self._lengths[rows].max()))

    def _run_batch(self, rows: Ints) -> Outcome:
        plan, writer = self._plan, self._writer
        if len(rows) == 1 or self._memory_for(rows) <= self._room:
            try:
                captured = self._capture.run(rows, writer.copies[rows], writer.keeps_maps(rows))
            except OutOfMemoryError:
                if len(rows) == 1:
                    raise plan.too_long(int(rows[0])) from None
                self._room = min(self._room, self._memory_for(rows) // 2)
            else:
                if not captured.finite:
                    raise _not_finite(plan, captured)
                return writer.write(captured), captured.sums
        first, second = np.array_split(rows, 2)
        return _together(self._run_batch(first), self._run_batch(second))


def _together(first: Outcome | None, second: Outcome) -> Outcome:
    return second if first is None else (first[0] + second[0], first[1].merge(second[1]))


def _not_finite(plan: Plan, captured: Captured) -> ModelError:
    owners = np.repeat(captured.rows, np.diff(plan.shelves.token_offsets)[captured.rows])
    bad = [~np.isfinite(vectors).all(1) for vectors in captured.vectors]
    first = int(np.argmax([tokens.any() for tokens in bad]))
    place = f"at layer {plan.layers[first]} for {plan.where(int(owners[bad[first].argmax()]))}"
    if plan.options.store == "float16" and not np.isnan(captured.vectors[first]).any():
        return ModelError(f"{plan.source.name} gives values past float16's 65,504 {place}. Use --store float32.")
    remedy = "Check the model's weights: training may have diverged."
    if plan.options.precision == "float16":
        remedy = "Use --precision float32 or bfloat16."
    return ModelError(f"{plan.source.name} gives NaN or infinite vectors {place}. {remedy}")
