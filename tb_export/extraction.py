"""The model stage: run every shard that is not yet in the store."""

import hashlib
from functools import reduce

import numpy as np
import pyarrow.parquet as pq

from tb_export.attention_sums import AttentionSums
from tb_export.batch_runner import BatchRunner, together
from tb_export.errors import ExportError, RunError
from tb_export.plan import Plan
from tb_export.progress import MODEL_STAGE, Progress
from tb_export.store.shards import ShardLog
from tb_export.store.staging import Staging
from tb_export.store.writer import StoreWriter
from tb_export.team import Team
from tb_export.tokens.batches import SHARD_BATCHES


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
    if not resumed:
        return stage.runner.notes
    return [*stage.runner.notes, f"Resumed an interrupted export, which had finished {resumed:,} tokens."]


class _ModelStage:
    def __init__(self, plan: Plan, staging: Staging) -> None:
        self._plan, self._staging = plan, staging
        self._writer, self._log = StoreWriter(staging.layout, plan.shelves), ShardLog(staging.shards)
        self.runner = BatchRunner(plan, self._writer)
        self._tokens = np.diff(plan.shelves.token_offsets) * self._writer.copies
        batches = self.runner.batches(np.flatnonzero(self._writer.copies))
        self.shards = [batches[start : start + SHARD_BATCHES] for start in range(0, len(batches), SHARD_BATCHES)]
        # It changes with anything that changes what this stage writes, or where.
        digest, shelves = hashlib.sha256(self.runner.fingerprint().encode()), plan.shelves
        digest.update(repr((shelves.widths, shelves.dtype, plan.options.precision, plan.options.unit)).encode())
        digest.update(repr(list(shelves.extras)).encode() + (plan.sources.inputs.tobytes() if plan.sources else b""))
        for array in (plan.tokenized.inputs, plan.lengths, shelves.map_sizes, np.array(list(map(len, batches)))):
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
        outcomes = self.runner.run([batch for shard in shards for batch in self.shards[shard]])
        try:
            for shard in shards:
                finished = None
                for rows in self.shards[shard]:
                    finished = together(finished, next(outcomes))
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
        logits = self.runner.classify(predictor, progress)
        with path.open("wb") as file:
            pq.write_table(predictor.decisions(logits), file)

    def _is_done(self, shard: int) -> bool:
        checksum = self._log.checksum(shard)
        return checksum is not None and checksum == self._writer.checksum(np.concatenate(self.shards[shard]))
