"""Take batches from the model to the store, in worker threads and within the device's memory."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from functools import partial

import numpy as np

from tb_export.arrays import Floats, Ints, members, offsets_of
from tb_export.attention_sums import AttentionSums
from tb_export.errors import ModelError
from tb_export.model.capture import Capture, OutOfMemoryError
from tb_export.model.devices import count_workers, free_memory, start_workers
from tb_export.plan import Plan
from tb_export.predictor import Predictor
from tb_export.progress import Progress
from tb_export.store.writer import Captured, StoreWriter
from tb_export.tokens.batches import plan_batches

# A batch's checksum and attention sums.
Outcome = tuple[int, AttentionSums]


class BatchRunner:
    def __init__(self, plan: Plan, writer: StoreWriter) -> None:
        self._plan, self._writer, self._lengths = plan, writer, plan.lengths
        self._capture = Capture(plan)
        # Bytes that one batch may take. Batches past it run in halves, and it falls whenever memory runs out.
        self._room = free_memory(plan.device) // 2
        self.notes: list[str] = []
        """For the summary."""

    def fingerprint(self) -> str:
        return self._capture.fingerprint()

    def batches(self, rows: Ints) -> list[Ints]:
        """They depend on the plan and the model alone, so that an export can resume on another machine."""
        return plan_batches(rows, self._lengths, self._plan.batch_tokens, self._capture.may_pad)

    def classify(self, predictor: Predictor, progress: Progress) -> Floats:
        """The (decision, label) logits of rows that are not stored."""
        plan = self._plan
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
        return logits

    def run(self, batches: list[Ints]) -> Generator[Outcome, None, None]:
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
        return together(self._run_batch(first), self._run_batch(second))


def together(first: Outcome | None, second: Outcome) -> Outcome:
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
