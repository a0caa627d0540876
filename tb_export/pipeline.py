"""The export: plan, run, commit."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from tb_export.analysis import contextuality
from tb_export.corpus import CorpusSource, read_corpus
from tb_export.errors import ExportError, RunError
from tb_export.options.export import ExportOptions
from tb_export.progress import Progress, ignore_progress
from tb_export.projector.checkpoint import CheckpointWriter, start_tensorflow
from tb_export.run import Run
from tb_export.store import manifest
from tb_export.store.reader import Store
from tb_export.store.staging import Staging, check_destination, claim, default_name
from tb_export.summary import unknown_warning
from tb_export.team import ALONE, Team

if TYPE_CHECKING:
    from tb_export.plan import Plan


def export(
    model: Any,
    corpus: CorpusSource,
    logdir: str | os.PathLike[str] = ExportOptions.logdir,
    name: str | None = ExportOptions.name,
    tokenizer: Any = None,
    *,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Run:
    """Run a model over a corpus, and write a run that TensorBoard opens.

    Args:
        model: A Hugging Face name, a folder or a loaded model, which is left as it was.
        corpus: A path, several paths, a list of strings or dicts, a data frame or a dataset.
        logdir: The folder that receives the run.
        name: The run's name. Default: MODEL-CORPUS, with a number if that is taken.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the model's own.
        progress: Called with a stage's name, and how much of its total is done.
        options: Any other option of the command line, such as `layers="0,12"` or `max_points=5000`.

    Raises:
        ExportError: With the cause and the remedy. No run is left half-written.
    """
    known = [field.name for field in dataclasses.fields(ExportOptions)]
    if unknown := sorted(options.keys() - known):
        raise ExportError(f"export() has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    (run,) = export_each([model], corpus, tokenizer, ExportOptions(logdir=Path(logdir), name=name, **options), progress)
    if warning := unknown_warning(run.rows, run.tokens):
        warnings.warn(warning, stacklevel=2)
    return run


def export_each(
    models: Sequence[Any],
    source: CorpusSource,
    tokenizer: Any,
    options: ExportOptions,
    progress: Progress,
    team: Team = ALONE,
) -> Iterator[Run]:
    """One run for each model, given to the team's leader. All of them are checked before the first one runs."""
    logdir = options.logdir.expanduser()
    try:
        team.lead(lambda: check_destination(logdir, options.name if len(models) == 1 else None))
        progress("Reading the corpus", 0, 0)
        corpus = team.privately(lambda: read_corpus(source, options))
        with start_tensorflow(options.checkpoint and team.leads) as checkpoint:
            progress("Finding the model", 0, 0)
            from tb_export.plan import plan_export  # torch loads here, beside TensorFlow

            plans = team.privately(
                lambda: [plan_export(model, tokenizer, corpus, options, team, progress) for model in models]
            )
            names = [_name(plan, several=len(plans) > 1) for plan in plans]
            team.lead(lambda: [check_destination(logdir, name) for name in names if options.name])
            for index, name in enumerate(names):
                number_if_taken = options.name is None or name in names[:index]
                staging = _export_first(plans[index:], logdir, name, number_if_taken, checkpoint, team, progress)
                if team.leads:
                    yield Run(staging.destination)
    except OSError as error:
        raise RunError(
            f"Cannot write the run in {logdir}: {error.strerror or error}. Nothing of it was kept. "
            "Check the free space and the permissions there, or choose another --logdir."
        ) from error


def _export_first(
    plans: list["Plan"],
    logdir: Path,
    name: str,
    number_if_taken: bool,
    checkpoint: CheckpointWriter | None,
    team: Team,
    progress: Progress,
) -> Staging:
    from tb_export.extraction import extract
    from tb_export.plan import check_disk

    with contextlib.ExitStack() as claims:

        def claim_with_room() -> str:
            own = claims.enter_context(claim(logdir, name, number_if_taken))
            check_disk(logdir, sum(plan.disk_needed for plan in plans) - own.disk_used())
            return own.name

        staging = Staging(logdir, team.lead(claim_with_room))
        notes = extract(plans[0], staging, team, progress)
        team.lead(lambda: _finish(plans[0], staging, notes, checkpoint, progress))
    return staging


def _name(plan: "Plan", several: bool) -> str:
    name = plan.options.name
    return name if name and not several else default_name(plan.source.name, name or plan.corpus.name)


def _finish(
    plan: "Plan", staging: Staging, notes: list[str], checkpoint: CheckpointWriter | None, progress: Progress
) -> None:
    from tb_export.projector.files import write_events, write_projector

    layout, notes = staging.layout, [*plan.notes, *notes]
    if plan.options.checkpoint and not (checkpoint and checkpoint.works()):
        reason = "is installed but cannot be imported" if checkpoint else "is not installed"
        notes.append(f"TensorFlow {reason}, so the tensors have no checkpoint index. The projector opens them anyway.")
        checkpoint = None
    for path, table in ((layout.rows, plan.tokenized.rows), (layout.tokens, plan.tokenized.tokens)):
        with path.open("wb") as file:
            pq.write_table(table, file)
    manifest.write_manifest(layout, _describe(plan, notes))
    shutil.rmtree(layout.cache, ignore_errors=True)  # an interrupted export's
    store = Store(layout.root.absolute())
    progress("Measuring contextuality", 0, 0)
    contextuality.measure(store, contextuality.Settings())
    progress("Writing the projector's files", 0, 0)
    write_projector(store, plan.views, checkpoint)
    write_events(layout, ["projector", "transformer"])
    staging.commit()


def _describe(plan: "Plan", notes: list[str]) -> manifest.Manifest:
    from tb_export.model.devices import device_name

    source, architecture, corpus = plan.source, plan.architecture, plan.corpus
    options = dataclasses.asdict(plan.options) | {"layers": ",".join(map(str, plan.layers))}
    return manifest.Manifest(
        format=manifest.FORMAT,
        model=manifest.ModelFacts(
            source.name, source.config.model_type, source.revision, architecture.depth, architecture.heads
        ),
        corpus=manifest.CorpusFacts(corpus.name, corpus.description, _text_hash(corpus.rows)),
        rows=len(plan.tokenized.rows),
        tokens=len(plan.tokenized.tokens),
        widths={str(layer): width for layer, width in plan.shelves.widths.items()},
        attention_layers=plan.blocks,
        options={name: value for name, value in options.items() if name not in ("logdir", "name")},
        device=device_name(plan.device),
        versions={name: importlib.metadata.version(name) for name in ("tb-export", "torch", "transformers")},
        notes=notes,
        tensors=[manifest.TensorFacts(view.name, view.shape[0], len(view.rows), view.sampled) for view in plan.views],
    )


def _text_hash(rows: pa.Table) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(rows), 10_000):
        digest.update(msgspec.json.encode(rows.select(["text", "text_pair"]).slice(start, 10_000).to_pydict()))
    return digest.hexdigest()
