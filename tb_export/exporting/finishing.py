"""The last stage of an export: tables, manifest, first measures and projector files, and then the commit."""

import contextlib
import dataclasses
import shutil
import uuid

import msgspec
import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.syntax import syntax_table
from tb_export.analysis.comparing.training import headline
from tb_export.analysis.contextuality import curves as contextuality
from tb_export.analysis.predictions.labels import label_map
from tb_export.base.progress import Progress
from tb_export.errors import NotApplicableError
from tb_export.exporting.plan import Plan
from tb_export.exporting.surprisal import with_surprisal
from tb_export.model.devices import device_name
from tb_export.projector.checkpoint import CheckpointError, CheckpointWriter
from tb_export.projector.events import scalars_file, write_scalars
from tb_export.projector.files import write_events, write_projector
from tb_export.projector.views import View
from tb_export.store import manifest
from tb_export.store.files import write_json, write_table
from tb_export.store.layout import ATTENTION, LOGITS, NEXT_TOKENS, Layout
from tb_export.store.norms import find_outliers
from tb_export.store.provenance import library_versions, recorded_options
from tb_export.store.reader import Store
from tb_export.store.staging import Staging, tidy


def finish(
    plan: Plan,
    staging: Staging,
    notes: list[str],
    command: manifest.CommandFacts | None,
    checkpoint: CheckpointWriter | None,
    progress: Progress,
) -> None:
    progress("Measuring contextuality", 0, 0)
    layout = staging.layout
    tokens = write_tables(plan, layout)
    outliers = find_outliers(tokens, plan.layers, lambda layer: np.load(layout.vectors(layer), mmap_mode="r"))
    np.save(layout.outliers, outliers)
    views, view_notes = plan.views(outliers)
    facts = msgspec.structs.replace(describe(plan, [*notes, *view_notes], views), command=command)
    if plan.options.step is not None:
        series = staging.logdir.relative_to(plan.options.logdir.expanduser()).as_posix()
        facts = msgspec.structs.replace(facts, snapshot=manifest.SnapshotFacts(series, plan.options.step))
    write_json(layout.manifest, facts)
    shutil.rmtree(layout.cache, ignore_errors=True)  # an interrupted export's
    store = Store(layout.root.absolute())
    # Fill the cache with what the panels show first.
    contextuality.measure(store, contextuality.Settings())
    scalars = headline(store) if facts.snapshot else {}
    if not facts.snapshot:
        with contextlib.suppress(NotApplicableError):
            syntax_table(store)  # while a treebank's maps are still in memory, so that its panel opens at once

    progress("Writing the projector's files", 0, 0)
    try:
        write_projector(store, views, checkpoint if plan.options.sizes.checkpoint else None)
    except CheckpointError as error:
        write_projector(store, views, None)
        note = f"TensorFlow {error}, so the tensors have no checkpoint index. The projector opens them anyway."
        write_json(layout.manifest, msgspec.structs.replace(facts, notes=[*facts.notes, note]))
    write_events(layout, ["projector", "transformer"])
    staging.commit()
    if plan.options.step is not None:
        write_scalars(staging.logdir, plan.options.step, scalars)


def complete_commit(staging: Staging, step: int | None) -> None:
    """Take the steps after a run's rename, in case its export stopped among them."""
    tidy(staging)
    if step is not None and not scalars_file(staging.logdir, step).exists():
        write_scalars(staging.logdir, step, headline(Store(staging.destination)))


def write_tables(plan: Plan, layout: Layout) -> pa.Table:
    """Once the model has run, since its predictions are among their columns. Gives the tokens."""
    rows, tokens = plan.tokenized.rows, plan.tokenized.tokens
    if plan.predictor:
        rows, tokens = plan.predictor.tables(np.load(layout.extra(LOGITS)), plan.storage.original)
    if plan.surprisal:
        stored = np.load(layout.extra(NEXT_TOKENS))
        rows, tokens = with_surprisal(plan.tokenized, plan.source.tokenizer, stored, plan.storage.original)
    write_table(layout.rows, rows)
    write_table(layout.tokens, tokens)
    if plan.sources:
        write_table(layout.source_tokens, plan.sources.tokens)
    np.save(layout.corpus_rows, plan.corpus_rows)
    return tokens


def describe(plan: Plan, notes: list[str], views: list[View]) -> manifest.Manifest:
    source, architecture = plan.source, plan.architecture
    corpus = plan.corpus
    options = recorded_options(plan.options) | dataclasses.asdict(plan.options.sizes)
    options |= {"layers": ",".join(map(str, plan.layers)), "label_map": label_map(plan.options.label_map) or None}
    return manifest.Manifest(
        format=manifest.FORMAT,
        model=manifest.ModelFacts(
            source.name,
            source.config.model_type,
            source.revision,
            architecture.depth,
            architecture.heads,
            architecture.stack,
        ),
        corpus=manifest.CorpusFacts(corpus.name, corpus.description, corpus.sha256, corpus.sampled_from),
        rows=len(plan.tokenized.rows),
        tokens=len(plan.tokenized.tokens),
        widths={str(layer): width for layer, width in plan.widths.items()},
        attention_layers=plan.settings.blocks,
        options=options,
        device=device_name(plan.device),
        versions=library_versions(),
        notes=[*plan.notes, *notes],
        tensors=[manifest.TensorFacts(view.name, view.shape[0], len(view.rows), view.sampled) for view in views],
        predictions=plan.predictor.facts if plan.predictor else None,
        extras=[name for name in plan.storage.ragged if name != ATTENTION],
        embedding=plan.embedding,
        id=uuid.uuid4().hex,
        value_norms_problem=plan.value_norms_problem,
    )
