"""Take batches from the model to the store, in worker threads and within the device's memory."""

import contextlib
import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from functools import partial, reduce

import numpy as np

from tb_export.base.arrays import Floats, Ints, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.errors import CorpusError, ModelError
from tb_export.exporting.plan import Plan
from tb_export.exporting.predictor import Predictor
from tb_export.model.capture import Capture
from tb_export.model.devices import count_workers, start_workers
from tb_export.model.memory import BatchSplitter, free_host_memory, free_memory, memory_explained
from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.writer import Captured, StoreWriter
from tb_export.tokens.batches import plan_batches

# A batch's checksum and attention sums.
Outcome = tuple[int, AttentionSums]

# The rest of a GPU's free memory is for the previous batch's results, which are on their way to the host.
_GPU_SHARE = 0.8
# A host that runs out swaps or kills the process, where a GPU raises an error that we can act on.
_HOST_SHARE = 0.5


class BatchRunner:
    def __init__(self, plan: Plan, writer: StoreWriter) -> None:
        self._plan = plan
        self._writer = writer
        with self._memory_explained("loading"):
            self._capture = Capture(plan)
        self.notes = self._capture.notes
        """For the summary."""

    def fingerprint(self) -> str:
        with self._memory_explained("loading"):
            return self._capture.fingerprint()

    def batches(self, rows: Ints) -> list[Ints]:
        """They depend on the plan and the model alone, so that an export can resume on another machine."""
        return plan_batches(rows, self._plan.lengths, self._plan.batch_tokens, self._capture.may_pad)

    def classify(self, predictor: Predictor, progress: Progress) -> Floats:
        """The (decision, label) logits of rows that are not stored."""
        plan = self._plan
        lengths, offsets = np.diff(predictor.tokenized.input_offsets), offsets_of(predictor.counts)
        batches = plan_batches(np.arange(len(lengths)), lengths, plan.batch_tokens, self._capture.may_pad)
        count, splitter = self._divide_memory(batches, lengths, np.zeros_like(lengths))

        def too_long(row: int) -> CorpusError:
            return CorpusError(
                f"A row of {lengths[row]:,} tokens, which is predicted but not stored, needs more memory than is free "
                f"on {plan.device}. Use a smaller --max-length, or --no-predictions."
            )

        classify = partial(splitter.run, partial(self._capture.classify, predictor), too_long=too_long)
        with self._memory_explained("running"), start_workers(plan.device, count, self._tf32) as pool:
            logits = np.empty((offsets[-1], len(predictor.facts.labels)), np.float32)
            for done, parts in enumerate(pool.map(classify, batches)):
                logits[members(offsets, batches[done])] = np.concatenate(parts)
                progress("Predicting the other rows", done + 1, len(batches))
        return logits

    def run(self, batches: list[Ints]) -> Generator[Outcome, None, None]:
        """Outcomes in order, so that sums do not depend on which worker was quicker."""
        plan = self._plan
        count, splitter = self._divide_memory(batches, plan.lengths, self._result_sizes())

        def run_batch(rows: Ints) -> Outcome:
            return reduce(together, splitter.run(self._store, rows, plan.too_long))

        with self._memory_explained("running"), start_workers(plan.device, count, self._tf32) as pool:
            pending: deque[Future[Outcome]] = deque()
            for rows in batches:
                pending.append(pool.submit(run_batch, rows))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    @property
    def _tf32(self) -> bool:
        return self._plan.options.precision == "tf32"

    def _memory_explained(self, activity: str) -> contextlib.AbstractContextManager[None]:
        plan = self._plan
        halves = plan.options.precision in ("bfloat16", "float16")
        remedies = "choose a smaller model" if halves else "halve the weights' size with --precision bfloat16"
        return memory_explained(f"{activity} {plan.source.name}", plan.device, remedies)

    def _result_sizes(self) -> Ints:
        """The bytes that each row brings to the host."""
        storage = self._plan.storage
        token_size = sum(storage.widths.values()) * np.dtype(storage.dtype).itemsize
        extras = sum(extra.sizes * np.dtype(extra.dtype).itemsize for extra in storage.extras.values())
        sizes: Ints = np.diff(storage.token_offsets) * token_size + 2 * storage.map_sizes + extras
        return sizes

    def _divide_memory(self, batches: list[Ints], lengths: Ints, result_sizes: Ints) -> tuple[int, BatchSplitter]:
        """The number of workers, and what keeps the batches of each within its share of the memory."""
        plan = self._plan
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # torchrun's, on this machine
        host_room = max(1, int(_HOST_SHARE * free_host_memory() / processes))

        def work_size(rows: Ints) -> int:
            return len(rows) * plan.memory_for(int(lengths[rows].max()))

        longest = batches[0][:1]
        if plan.device.type == "cpu":
            count = count_workers(plan.device, min(len(batches), host_room // work_size(longest)))
            return count, BatchSplitter(work_size, host_room / count)

        # Workers take turns on an accelerator, so each has all of its room. They hold their results at the same time.
        count = count_workers(plan.device, min(len(batches), host_room // max(1, int(result_sizes[longest].sum()))))
        device_room = max(1, (_HOST_SHARE if plan.device.type == "mps" else _GPU_SHARE) * free_memory(plan.device))

        def share_taken(rows: Ints) -> float:
            return max(work_size(rows) / device_room, int(result_sizes[rows].sum()) * count / host_room)

        return count, BatchSplitter(share_taken, 1)

    def _store(self, rows: Ints) -> Outcome:
        captured = self._capture.run(rows, self._writer.copies[rows], self._writer.keeps_maps(rows))
        if not captured.finite:
            raise _not_finite(self._plan, captured)
        return self._writer.write(captured), captured.sums


def together(first: Outcome | None, second: Outcome) -> Outcome:
    return second if first is None else (first[0] + second[0], first[1].merge(second[1]))


def _not_finite(plan: Plan, captured: Captured) -> ModelError:
    owners = np.repeat(captured.rows, np.diff(plan.storage.token_offsets)[captured.rows])
    bad = [~np.isfinite(vectors).all(1) for vectors in captured.vectors]
    first = int(np.argmax([tokens.any() for tokens in bad]))
    place = f"at layer {plan.layers[first]} for {plan.where(int(owners[bad[first].argmax()]))}"
    if plan.options.store == "float16" and not np.isnan(captured.vectors[first]).any():
        return ModelError(f"{plan.source.name} gives values past float16's 65,504 {place}. Use --store float32.")
    remedy = "Check the model's weights: training may have diverged."
    if plan.options.precision == "float16":
        remedy = "Use --precision float32 or bfloat16."
    return ModelError(f"{plan.source.name} gives NaN or infinite vectors {place}. {remedy}")
