"""Take batches from the model to the store, in worker threads and within the device's memory."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np

from tb_export.base.arrays import Floats, Ints, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.errors import CorpusError, ModelError
from tb_export.exporting.plan import Plan
from tb_export.model.capture import Capture, CaptureSettings
from tb_export.model.devices import count_workers, start_workers
from tb_export.model.forward import Inputs
from tb_export.model.memory import BatchSplitter, Result, free_host_memory, free_memory, memory_explained
from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.files import write_table
from tb_export.store.layout import ATTENTION
from tb_export.store.writer import Captured, StoreWriter
from tb_export.tokens.batches import assemble, plan_batches

# A batch's checksum and attention sums.
Outcome = tuple[int, AttentionSums]

# The rest of a GPU's free memory is for the previous batch's results, which are on their way to the host.
_GPU_SHARE = 0.8
# A host that runs out swaps or kills the process, where a GPU raises an error that we can act on.
_HOST_SHARE = 0.5
# Packing the weights takes as long as it saves in about this many batches, and a second copy of them.
_BATCHES_WORTH_PACKING = 16


class BatchRunner:
    """Making one loads the weights."""

    def __init__(self, plan: Plan) -> None:
        is_long = plan.lengths.sum() > _BATCHES_WORTH_PACKING * plan.batch_tokens
        ids = np.concatenate([side.inputs["id"] for side in (plan.tokenized, plan.sources) if side])
        self._capture = load_capture(plan, plan.settings, plan.batch_tokens if is_long else None)
        self.plan = plan.for_loaded(self._capture)
        with memory_advice(plan, "loading"):
            self.fingerprint = self._capture.fingerprint(np.unique(ids))
        self.notes = self._capture.notes

    def batches(self, rows: Ints, lengths: Ints) -> list[Ints]:
        """They depend on the plan and the model alone, so that an export can resume on another machine."""
        return plan_batches(rows, lengths, self.plan.batch_tokens, self._capture.forward.may_pad)

    def classify_unstored(self, path: Path, progress: Progress) -> None:
        """Predict the rows that a classifier is scored on, beyond the sample whose vectors are stored."""
        path.unlink(missing_ok=True)  # an interrupted export's
        if not (predictor := self.plan.predictor and self.plan.predictor.unstored):
            return
        lengths = np.diff(predictor.tokenized.input_offsets)
        batches = self.batches(np.arange(len(lengths)), lengths)

        def classify(rows: Ints) -> Floats:
            batch = assemble(predictor.tokenized, rows)
            return self._capture.classify(batch, predictor.deciding_in(batch))

        def too_long(row: int) -> CorpusError:
            return CorpusError(
                f"A row of {lengths[row]:,} tokens, which is predicted but not stored, needs more memory than is free "
                f"on {self.plan.device}. Use a smaller --max-length, or --no-predictions."
            )

        offsets = offsets_of(predictor.counts)
        logits = np.empty((offsets[-1], len(predictor.facts.labels)), np.float32)
        with contextlib.closing(self._map(classify, batches, lengths, np.zeros_like(lengths), too_long)) as results:
            for done, parts in enumerate(results):
                logits[members(offsets, batches[done])] = np.concatenate(parts)
                progress("Predicting the other rows", done + 1, len(batches))
        write_table(path, predictor.decisions(logits))

    def run(self, batches: list[Ints], writer: StoreWriter) -> Generator[list[Outcome], None, None]:
        """For each batch, the outcomes of the parts that it ran in."""
        plan = self.plan
        result_sizes = np.sum([array.stride * array.sizes for array in plan.storage.ragged.values()], axis=0)
        result_sizes += np.diff(plan.tokenized.token_offsets) * sum(a.stride for a in plan.storage.vectors.values())
        store = partial(store_batch, plan, self._capture, writer)
        return self._map(store, batches, plan.lengths, result_sizes, plan.too_long)

    def _map(
        self,
        step: Callable[[Ints], Result],
        batches: list[Ints],
        lengths: Ints,
        result_sizes: Ints,
        too_long: Callable[[int], CorpusError],
    ) -> Generator[list[Result], None, None]:
        """Results in order, so that sums do not depend on which worker was quicker. Sizes are in bytes for each row."""
        plan = self.plan
        count, splitter = self._divide_memory(batches, lengths, result_sizes)
        tf32 = plan.options.precision == "tf32"
        with memory_advice(plan, "running"), start_workers(plan.device, count, tf32) as pool:
            pending: deque[Future[list[Result]]] = deque()
            for rows in batches:
                pending.append(pool.submit(splitter.run, step, rows, too_long))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _divide_memory(self, batches: list[Ints], lengths: Ints, result_sizes: Ints) -> tuple[int, BatchSplitter]:
        """The number of workers, and what keeps the batches of each within its share of the memory."""
        plan = self.plan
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


def load_capture(plan: Plan, settings: CaptureSettings, pack_for: int | None) -> Capture:
    with memory_advice(plan, "loading"):
        capture = Capture(plan.source, plan.architecture, plan.device, settings)
        source = Inputs.longest_row(plan.sources) if plan.sources else None
        capture.warm_up(Inputs.longest_row(plan.tokenized), source, pack_for)
    return capture


def store_batch(plan: Plan, capture: Capture, writer: StoreWriter, rows: Ints) -> Outcome:
    batch = assemble(plan.tokenized, rows)
    sources = assemble(plan.sources, rows) if plan.sources else None
    deciding = plan.predictor.deciding_in(batch) if plan.predictor else None
    maps = plan.storage.ragged[ATTENTION].offsets
    captured = capture.run(batch, plan.storage.copies[rows], maps[rows + 1] > maps[rows], sources, deciding)
    if not captured.finite:
        raise _not_finite(plan, captured)
    return writer.write(captured), captured.sums


def memory_advice(plan: Plan, activity: str) -> contextlib.AbstractContextManager[None]:
    is_half = plan.options.precision in ("bfloat16", "float16")
    remedies = "choose a smaller model" if is_half else "halve the weights' size with --precision bfloat16"
    return memory_explained(f"{activity} {plan.source.name}", plan.device, remedies)


def _not_finite(plan: Plan, captured: Captured) -> ModelError:
    owners = np.repeat(captured.rows, np.diff(plan.tokenized.token_offsets)[captured.rows])
    bad = [~np.isfinite(vectors).all(1) for vectors in captured.vectors]
    first = int(np.argmax([tokens.any() for tokens in bad]))
    place = f"at layer {plan.layers[first]} for {plan.where(int(owners[bad[first].argmax()]))}"
    if plan.options.store == "float16" and not np.isnan(captured.vectors[first]).any():
        return ModelError(f"{plan.source.name} gives values past float16's 65,504 {place}. Use --store float32.")
    remedy = "Check the model's weights: training may have diverged."
    if plan.options.precision == "float16":
        remedy = "Use --precision float32 or bfloat16."
    return ModelError(f"{plan.source.name} gives NaN or infinite vectors {place}. {remedy}")
