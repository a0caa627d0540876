"""The model stage: run every row that is not yet in the store."""

import contextlib
import hashlib
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.base.arrays import Ints
from tb_export.base.progress import MODEL_STAGE, Progress
from tb_export.errors import RunError
from tb_export.exporting.batch_runner import BatchRunner
from tb_export.exporting.plan import Plan
from tb_export.exporting.process_group import ProcessGroup
from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.flushing import Flusher
from tb_export.store.shards import Record
from tb_export.store.staging import Staging
from tb_export.store.sums import write_sums
from tb_export.store.writer import StoreWriter
from tb_export.tokens.batches import plan_shards, share_out

# Its batches.
Shard = list[Ints]


class ModelStage:
    """Making one loads the weights, and `extract` frees them."""

    def __init__(self, plan: Plan) -> None:
        self._runner = BatchRunner(plan)
        self.plan = plan = self._runner.plan
        """Of what this stage really writes."""
        self._tokens = np.diff(plan.tokenized.token_offsets) * plan.storage.copies
        # Each row's place in the order of running, the longest first. A shard is known by its first row's place.
        self._places = np.argsort(np.argsort(-plan.lengths, kind="stable"))
        self.fingerprint = _fingerprint(plan, self._runner.fingerprint)
        """It changes with anything that changes what this stage writes, or where."""

    def extract(self, staging: Staging, processes: ProcessGroup, page: int | None, progress: Progress) -> list[str]:
        """Fill the store with vectors and attention, and return any notes for the summary."""
        self._writer = StoreWriter(self.plan.storage, staging.layout, page)
        finished, shares = processes.lead(lambda: self._prepare(staging, processes.size))
        processes.each(lambda: self._run(staging, shares[processes.rank], progress))
        added = [shard for share in shares for shard in share]
        processes.lead(lambda: self._gather(staging, finished, list(map(self._number, added)), processes.size > 1))
        processes.lead(lambda: self._runner.classify_unstored(staging.layout.unstored_decisions, progress))
        notes = list(dict.fromkeys(note for own in processes.each(lambda: self._runner.notes) for note in own))
        del self._runner
        if resumed := int(self._tokens.sum()) - self._tokens_in(added):
            notes.append(f"Resumed an interrupted export, which had finished {resumed:,} tokens.")
        return notes

    def _prepare(self, staging: Staging, processes: int) -> tuple[list[int], list[list[Shard]]]:
        """Take up what an interrupted export of the same job left, or start afresh.

        Gives the numbers of the finished shards, and each process's share of the rest.
        """
        log = staging.log
        if not (log.belongs_to(self.fingerprint) and self._writer.exists()):
            staging.clear()
            self._writer.create()
            log.begin(self.fingerprint)
        self._writer.write_indices()  # even when resuming, since no checksum covers them
        waiting = self.plan.storage.copies > 0
        finished = []
        for shard in log.shards():
            if record := self._settle(log.read(shard)):
                waiting[record.rows] = False
                finished.append(shard)
            else:
                log.forget(shard)
        shards = plan_shards(self._runner.batches(np.flatnonzero(waiting), self.plan.lengths), self.plan.lengths)
        return finished, share_out(shards, self.plan.lengths, processes)

    def _settle(self, record: Record | None) -> Record | None:
        """Put a shard's fragments in their places. Gives its record if the store then holds all of the shard."""
        if record is None:
            return None
        self._writer.write_fragments(record.fragments)
        return record if record.checksum == self._writer.checksum(record.rows) else None

    def _number(self, shard: Shard) -> int:
        return int(self._places[np.concatenate(shard)].min())

    def _tokens_in(self, shards: list[Shard]) -> int:
        return sum(int(self._tokens[batch].sum()) for shard in shards for batch in shard)

    def _run(self, staging: Staging, shards: list[Shard], progress: Progress) -> None:
        if not staging.log.belongs_to(self.fingerprint):
            raise RunError(f"This machine does not see the files in {staging.folder}. Use a shared --logdir.")
        done = 0
        total = self._tokens_in(shards)
        progress(MODEL_STAGE, done, total)
        outcomes = self._runner.run([batch for shard in shards for batch in shard], self._writer)
        with Flusher() as flusher, contextlib.closing(outcomes):
            for shard in shards:
                checksum = 0
                sums: list[AttentionSums] = []
                for rows in shard:
                    checksums, parts = zip(*next(outcomes), strict=True)
                    checksum += sum(checksums)
                    sums = [reduce(AttentionSums.merge, [*sums, *parts])]
                    done += int(self._tokens[rows].sum())
                    flusher.add(self._writer.bulky_files, evict=True)
                    if rows is shard[-1]:
                        self._record(staging, shard, checksum, sums[0], flusher)
                    progress(MODEL_STAGE, done, total)

    def _record(self, staging: Staging, shard: Shard, checksum: int, sums: AttentionSums, flusher: Flusher) -> None:
        flusher.check()
        number = self._number(shard)
        rows = np.concatenate(shard)
        staging.log.write(number, Record(rows, checksum, sums, self._writer.take_fragments(rows)))
        # What failed to reach the disk may still be read back from memory, so a checksum would not find it.
        flusher.add([*self._writer.files, *staging.log.files(number)], on_failure=partial(staging.log.forget, number))

    def _gather(self, staging: Staging, finished: list[int], added: list[int], shared: bool) -> None:
        """Complete what several processes wrote, and add up the shards' attention sums."""
        unsettled = set(added) if shared else set()

        def sums_of(shard: int) -> AttentionSums:
            record = staging.log.read(shard)
            if shard in unsettled:
                record = self._settle(record)
            if record is None:
                raise RunError(f"Some of what was written is missing from {staging.folder}. Try again.")
            return record.sums

        sums = reduce(AttentionSums.merge, map(sums_of, sorted([*finished, *added])))
        write_sums(staging.layout, sums)


def _fingerprint(plan: Plan, weights: str) -> str:
    """The device and the batches are no part of it, so a smaller --batch-tokens or another machine can resume."""
    arrays: list[NDArray[Any]] = [array.offsets for array in plan.storage.ragged.values()]
    for side in filter(None, (plan.tokenized, plan.sources)):
        arrays += [side.inputs, side.input_offsets, side.token_offsets]
        arrays += [side.tokens[name].to_numpy() for name in ("kind", "segment", "token_id")]
    if plan.predictor and plan.predictor.deciding is not None:
        arrays.append(plan.predictor.deciding)
    facts = weights, plan.settings, plan.widths, list(plan.storage.ragged), plan.architecture.stack
    digest = hashlib.sha256(repr((facts, list(map(len, arrays)))).encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()
