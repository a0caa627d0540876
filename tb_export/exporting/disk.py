"""The disk that an export needs at its peak, just before the commit: never less, and at most a quarter more."""

import math
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tb_export.analysis.contextuality.mev import VARIANTS
from tb_export.analysis.contextuality.occurrences import MIN_CONTEXTS
from tb_export.base.arrays import Floats, Ints, members, offsets_of, positions_in
from tb_export.base.wording import size_text
from tb_export.errors import RunError
from tb_export.exporting.answer_spans import LONGEST_ANSWER
from tb_export.exporting.plan import Plan
from tb_export.exporting.predictor import Predictor
from tb_export.exporting.surprisal import with_surprisal
from tb_export.projector.files import view_metadata
from tb_export.projector.views import View
from tb_export.schema.attention_sums import bin_shape
from tb_export.schema.kinds import Kind
from tb_export.store.norms import text_tokens
from tb_export.store.reader import Store
from tb_export.store.staging import leftovers_in
from tb_export.store.writer import HEADER
from tb_export.tokens.batches import plan_batches, plan_shards

# Bytes of what is too small to work out.
_RUN = 4500  # the manifest, the event files and the checkpoint's state
_ARRAY = 270  # an array's header and its entries in an .npz file
_TENSOR = 400  # a tensor's entries in the manifest, the projector's config and the checkpoint's index
_BOOKMARK = 680
_BOOKMARKED_POINT = 44  # its three coordinates
_DECISION = 16  # what a confidence may take beyond the stand-in that is measured
_NEXT_TOKEN = 16  # likewise, a predicted token and a perplexity


def free_disk(logdir: Path) -> int:
    return shutil.disk_usage(next(folder for folder in (logdir, *logdir.absolute().parents) if folder.exists())).free


def check_disk(logdir: Path, needed: int) -> None:
    if needed <= (free := free_disk(logdir)):
        return
    message = (
        f"This export needs about {size_text(needed)} of disk, and {logdir} has {size_text(free)} free. Choose "
        "another --logdir, or keep less with --layers, --limit, --max-points or --attention-budget."
    )
    unfinished = [staging for staging in leftovers_in(logdir) if staging.has_shards()]
    if unfinished:
        listed = ", ".join(f"{size_text(staging.disk_used())} in {staging.folder}" for staging in unfinished)
        message += f" Unfinished exports hold {listed}."
    raise RunError(message)


def parquet_bytes(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return sink.getvalue()


def disk_needed(plan: Plan, shared_page: int | None = None) -> int:
    """Bytes. `shared_page` is the size of a page, if several processes write the run."""
    store = _PlannedStore(plan)
    arrays = plan.storage.size(shared_page) + 2 * HEADER + 8 * len(store.rows) + len(store.tokens)
    measures = _sums_size(plan) + _records_size(plan) + _cache_size(plan)
    notes = sum(len(note.encode()) for note in (*plan.notes, plan.corpus.description))
    return _RUN + notes + arrays + measures + _tables_size(plan, store) + _projector_size(plan, store)


class _PlannedStore(Store):
    """The tables that the run will have, with stand-ins for the columns that come from the model. It has no files."""

    def __init__(self, plan: Plan) -> None:
        self.rows, tokens = plan.tokenized.rows, plan.tokenized.tokens
        if predictor := plan.predictor:
            self.rows, tokens = predictor.tables(_stand_in_logits(predictor), np.arange(len(self.rows)))
        if plan.surprisal:
            ids = plan.tokenized.inputs["id"]
            stand_in = np.stack([np.random.default_rng(0).uniform(10, 20, len(ids)), ids], 1)
            original = np.arange(len(self.rows))
            self.rows, tokens = with_surprisal(plan.tokenized, plan.source.tokenizer, stand_in, original)
        self._stored_tokens = tokens
        self.outliers = np.zeros(len(tokens), bool)


def _stand_in_logits(predictor: Predictor) -> Floats:
    shape = int(predictor.counts.sum()), len(predictor.facts.labels)
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _decision_slack(predictor: Predictor | None) -> int:
    """Bytes by which a real decision may be longer than its stand-in, as text."""
    if predictor is None:
        return 0
    if predictor.facts.unit == "answer":
        return _DECISION + 8 * LONGEST_ANSWER  # a piece seldom has more bytes
    if predictor.facts.scores == "value":
        return _DECISION * len(predictor.facts.labels)
    sizes = [len(label.encode()) for label in predictor.facts.labels]
    return _DECISION + max(sizes) - min(sizes)


def _tables_size(plan: Plan, store: _PlannedStore) -> int:
    tables = [store.rows, store._stored_tokens]
    slack = _NEXT_TOKEN * len(store.tokens) if plan.surprisal else 0
    if plan.sources:
        tables.append(plan.sources.tokens)
    if predictor := plan.predictor:
        decisions = int(predictor.counts.sum())
        if unstored := predictor.unstored:
            tables.append(unstored.decisions(_stand_in_logits(unstored)))
            decisions += int(unstored.counts.sum())
        # Parquet holds each label once, and so does the manifest.
        slack = 4 * decisions + 4 * sum(len(label.encode()) + 8 for label in predictor.facts.labels)
    return slack + sum(parquet_bytes(table).size for table in tables)


def _sums_size(plan: Plan) -> int:
    longest = int(np.diff(plan.tokenized.token_offsets).max())
    return 5 * _ARRAY + 4 * ((plan.all_heads + 1) * math.prod(bin_shape(longest)) + 3 * plan.all_heads)


def _records_size(plan: Plan) -> int:
    """Whether the model allows padding, and so where its shards end, is not known yet."""
    rows = np.unique(plan.storage.original)
    ways = (
        plan_shards(plan_batches(rows, plan.lengths, plan.batch_tokens, pad), plan.lengths) for pad in (True, False)
    )
    tokens = plan.tokenized.tokens.select(["kind", "segment"]).combine_chunks()
    return max(sum(_record_size(plan, np.concatenate(shard), tokens) for shard in shards) for shards in ways)


def _record_size(plan: Plan, rows: Ints, tokens: pa.Table) -> int:
    """It holds the bins of the attention sums that the shard's tokens reach as keys."""
    lengths = plan.tokenized.token_offsets[rows + 1] - plan.tokenized.token_offsets[rows]
    kind, segment = (column.to_numpy() for column in tokens.take(members(plan.tokenized.token_offsets, rows)).columns)
    before = positions_in(lengths)
    after = np.repeat(lengths - 1, lengths) - before
    paired = np.repeat(np.maximum.reduceat(segment, offsets_of(lengths)[:-1]) > 0, lengths)
    # Keys share their bins if they agree in kind, in being first and in standing in a pair.
    groups = np.ravel_multi_index((kind, before == 0, paired), (len(Kind), 2, 2))
    bins = 0
    for group in np.unique(groups):
        keys = groups == group
        offsets = int(before[keys].max() + after[keys].max()) + 1
        bins += 2 * offsets if paired[keys][0] else offsets  # within the sentence, and from the other one
    return 9 * _ARRAY + 8 * len(rows) + 4 * (plan.all_heads * (bins + 3) + math.prod(bin_shape(int(lengths.max()))))


def _cache_size(plan: Plan) -> int:
    """The measures that an export leaves in the cache: contextuality, and a treebank's syntax scores."""
    tokens = plan.tokenized.tokens
    widths = plan.widths
    counts = np.unique(tokens["token_id"].to_numpy()[text_tokens(tokens)], return_counts=True)[1]
    types = int(np.sum(counts >= MIN_CONTEXTS))
    layer = 200 + 4 * types * (1 + len(VARIANTS)) + 8 * max(widths.values())
    size = 9 * _ARRAY + 24 * types + len(widths) * layer
    if "deprel" in tokens.column_names:
        relations = [str(name) for name in tokens["deprel"].unique().to_pylist()]
        relation = 36 + 4 * max(map(len, relations)) + 16 * plan.all_heads
        size += 5 * _ARRAY + (1 + len(relations)) * relation
    return size


def _projector_size(plan: Plan, store: Store) -> int:
    views = plan.views()[0]
    # The layers' tensors share their points.
    distinct = {(view.points, view.rows.tobytes()): view for view in views}
    metadata = {points: _metadata_size(plan, store, view) for points, view in distinct.items()}
    special = store.tokens["special"].to_numpy()
    size = 0
    for view in views:
        points, width = view.shape
        size += _TENSOR + 4 * points * width + len(view.layers) * metadata[view.points, view.rows.tobytes()]
        size += _BOOKMARK * (3 if len(view.layers) > 1 else 2)
        shown = ~special[members(store.token_offsets, view.rows)]
        if view.points == "tokens" and not shown.all() and shown.sum() * len(view.layers) > 2:
            size += _BOOKMARK + _BOOKMARKED_POINT * points
    return size


def _metadata_size(plan: Plan, store: Store, view: View) -> int:
    """For one layer. The file is made and measured, because a column that every token repeats can outweigh all else."""
    content = view_metadata(store, view).content([max(plan.layers, key=lambda layer: len(str(layer)))])
    points = view.shape[0] // len(view.layers)
    return len(content) + points * (_NEXT_TOKEN if plan.surprisal else _decision_slack(plan.predictor))
