"""The export: plan, run, commit."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

from tb_export.analysis.summary import corpus_facts, layout_facts, model_title, unknown_warning
from tb_export.base.notebook import default_progress
from tb_export.base.progress import Progress
from tb_export.base.wording import size_text, visible
from tb_export.corpus import Corpus, CorpusSource, read_corpus
from tb_export.exporting.checkpoints import find_checkpoints
from tb_export.exporting.process_group import ALONE, ProcessGroup
from tb_export.options.export import ExportOptions
from tb_export.projector.checkpoint import start_tensorflow
from tb_export.run import Run
from tb_export.store.files import write_errors_explained
from tb_export.store.layout import Layout
from tb_export.store.provenance import options_from
from tb_export.store.staging import check_destination

_ROWS_SHOWN = 5
_TOKENS_SHOWN = 60


@overload
def export(model: Any, corpus: CorpusSource, *place: Any, step: None = ..., **options: Any) -> Run: ...
@overload
def export(model: Any, corpus: CorpusSource, *place: Any, step: int, **options: Any) -> Run | None: ...
def export(  # type: ignore[misc]
    model: Any,
    corpus: CorpusSource,
    logdir: str | os.PathLike[str] = ExportOptions.logdir,
    name: str | None = ExportOptions.name,
    tokenizer: Any = None,
    *,
    step: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Run | None:
    """Run a model over a corpus, and write a run that TensorBoard opens.

    Args:
        model: A Hugging Face name, a folder, a folder of checkpoints or a loaded model, which is left as it was.
        corpus: A path, several paths, a list of strings or dicts, a data frame or a dataset.
        logdir: The folder that receives the run.
        name: The run's name, or the series' with `step`. Default: MODEL-CORPUS.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the model's own.
        step: Add a small snapshot of this training step to a series. Under distributed training only rank 0 does
            so, and the other ranks get None at once.
        progress: Called with a stage's name, and how much of its total is done. Default: a bar in a notebook.
        options: Any other option of the command line, such as `layers="0,12"` or `max_points=5000`.

    Returns:
        The run. Of several, the last: the latest checkpoint's, and the decoder's, whose `encoder` is the other half.

    Raises:
        ExportError: With the cause and the remedy. No run is left half-written, and the same call resumes from
            the finished shards. Any other exception says so in a note.
    """
    chosen = options_from(ExportOptions, "export", logdir=Path(logdir), name=name, step=step, **options)
    if step is not None and _rank() > 0:
        return None
    with default_progress(progress) as report:
        *_, run = export_each([model], corpus, tokenizer, chosen, report)
    if warning := unknown_warning(run.rows, run.tokens):
        warnings.warn(visible(warning), stacklevel=2)
    return run


def _rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    return distributed.get_rank() if distributed and distributed.is_available() and distributed.is_initialized() else 0


def export_each(
    models: Sequence[Any],
    source: CorpusSource | Corpus,
    tokenizer: Any,
    options: ExportOptions,
    progress: Progress,
    processes: ProcessGroup = ALONE,
) -> Iterator[Run]:
    """The runs of each model, given to the leading process. All of them are checked before the first one runs."""
    logdir = options.logdir.expanduser()
    with contextlib.ExitStack() as outermost, write_errors_explained("run", logdir):
        processes.lead(lambda: _check_early(logdir, options.name if len(models) == 1 else None, options.step))
        progress("Reading the corpus", 0, 0)
        corpus = source if isinstance(source, Corpus) else processes.privately(lambda: read_corpus(source, options))
        only_snapshots = options.checkpoint is None and all(map(find_checkpoints, models))
        with start_tensorflow(options.sizes.checkpoint and not only_snapshots and processes.leads) as checkpoint:
            progress("Finding the model", 0, 0)
            from tb_export.exporting.command import Command  # torch loads here, beside TensorFlow
            from tb_export.exporting.plan import plan_export
            from tb_export.model.devices import random_state_kept

            with random_state_kept():
                plans = processes.privately(
                    lambda: [plan_export(model, tokenizer, corpus, options, processes, progress) for model in models]
                )
                command = Command(plans, corpus, options, processes, progress)
            outermost.enter_context(command.saying_what_is_kept())
            for job in command.jobs:
                with random_state_kept():
                    path = command.export(job, checkpoint)
                if processes.leads:
                    yield Run(path)


def _check_early(logdir: Path, name: str | None, step: int | None) -> None:
    """Whether a group of runs may be added to is known only once the model is."""
    may_be_group = name is not None and (logdir / name).is_dir() and not Layout(logdir / name).manifest.exists()
    check_destination(logdir, name, may_exist=may_be_group or step is not None)


def preview_each(models: Sequence[Any], source: CorpusSource, tokenizer: Any, options: ExportOptions) -> Iterator[str]:
    """A dry run: what an export would do, found without reading any weights."""
    corpus = read_corpus(source, options)
    from tb_export.exporting.disk import disk_needed, free_disk  # after the corpus, whose errors need no torch
    from tb_export.exporting.plan import plan_export

    for plan in (plan for model in models for plan in plan_export(model, tokenizer, corpus, options)):
        rows, tokens = plan.tokenized.rows, plan.tokenized.tokens
        offsets = plan.tokenized.token_offsets
        facts = corpus_facts(corpus.description, rows, tokens, options.unit)
        for row in range(min(_ROWS_SHOWN, len(rows))):
            labels = tokens["token"][offsets[row] : offsets[row + 1]].to_pylist()
            shown = labels if len(labels) <= _TOKENS_SHOWN else [*labels[:_TOKENS_SHOWN], "..."]
            facts.append((f"Row {row}", " ".join(shown)))
        free = size_text(free_disk(options.logdir.expanduser()))
        facts.append(("Disk", f"about {size_text(disk_needed(plan))} needed, {free} free"))
        facts += [("Note", note) for note in (*plan.notes, *plan.views()[1])]
        name = model_title(plan.source.name, plan.architecture.stack, plan.options.step)
        yield f"{visible(name)} (dry run: nothing is written)\n{layout_facts(facts)}"
