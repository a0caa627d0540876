"""The export: plan, run, commit."""

import contextlib
import dataclasses
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from tb_export.checkpoints import find_checkpoints
from tb_export.corpus import Corpus, CorpusSource, read_corpus
from tb_export.errors import ExportError, RunError
from tb_export.options.export import ExportOptions
from tb_export.progress import Progress, ignore_progress
from tb_export.projector.checkpoint import CheckpointWriter, start_tensorflow
from tb_export.run import Run
from tb_export.store.groups import check_series, new_group, snapshot_name
from tb_export.store.staging import Staging, check_destination, claim, default_name
from tb_export.summary import unknown_warning
from tb_export.team import ALONE, Team

if TYPE_CHECKING:
    from tb_export.plan import Plan

Folder = str | os.PathLike[str]


@overload
def export(
    model: Any,
    corpus: CorpusSource,
    logdir: Folder = ...,
    name: str | None = ...,
    tokenizer: Any = ...,
    *,
    step: None = ...,
    **options: Any,
) -> Run: ...
@overload
def export(
    model: Any,
    corpus: CorpusSource,
    logdir: Folder = ...,
    name: str | None = ...,
    tokenizer: Any = ...,
    *,
    step: int,
    **options: Any,
) -> Run | None: ...
def export(
    model: Any,
    corpus: CorpusSource,
    logdir: Folder = ExportOptions.logdir,
    name: str | None = ExportOptions.name,
    tokenizer: Any = None,
    *,
    step: int | None = None,
    progress: Progress = ignore_progress,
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
        progress: Called with a stage's name, and how much of its total is done.
        options: Any other option of the command line, such as `layers="0,12"` or `max_points=5000`.

    Returns:
        The run. Of several, the last: the latest checkpoint's, and the decoder's, whose `encoder` is the other half.

    Raises:
        ExportError: With the cause and the remedy. No run is left half-written.
    """
    chosen = export_options(options | {"logdir": Path(logdir), "name": name, "step": step})
    if step is not None and _rank() > 0:
        return None
    *_, run = export_each([model], corpus, tokenizer, chosen, progress)
    if warning := unknown_warning(run.rows, run.tokens):
        warnings.warn(warning, stacklevel=2)
    return run


def export_options(given: Mapping[str, Any]) -> ExportOptions:
    known = [field.name for field in dataclasses.fields(ExportOptions)]
    if unknown := sorted(given.keys() - known):
        raise ExportError(f"export() has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    return ExportOptions(**given)


def _rank() -> int:
    distributed = sys.modules.get("torch.distributed")
    return distributed.get_rank() if distributed and distributed.is_available() and distributed.is_initialized() else 0


def export_each(
    models: Sequence[Any],
    source: CorpusSource | Corpus,
    tokenizer: Any,
    options: ExportOptions,
    progress: Progress,
    team: Team = ALONE,
) -> Iterator[Run]:
    """The runs of each model, given to the team's leader. All of them are checked before the first one runs."""
    logdir, joins = options.logdir.expanduser(), options.step is not None
    try:
        team.lead(lambda: check_destination(logdir, options.name if len(models) == 1 else None, joins))
        progress("Reading the corpus", 0, 0)
        corpus = source if isinstance(source, Corpus) else team.privately(lambda: read_corpus(source, options))
        only_snapshots = options.checkpoint is None and all(map(find_checkpoints, models))
        with start_tensorflow(options.sizes.checkpoint and not only_snapshots and team.leads) as checkpoint:
            progress("Finding the model", 0, 0)
            from tb_export.model.undisturbed import random_state_kept  # torch loads here, beside TensorFlow
            from tb_export.plan import plan_export

            with random_state_kept():
                groups = team.privately(
                    lambda: [plan_export(model, tokenizer, corpus, options, team, progress) for model in models]
                )
            names = [_name(plans[0], several=len(groups) > 1) for plans in groups]
            for name in names if options.name else ():
                team.lead(partial(check_destination, logdir, name, joins))
            waiting = [plan for plans in groups for plan in plans]
            for index, (plans, name) in enumerate(zip(groups, names, strict=True)):
                number_if_taken = options.name is None or name in names[:index]
                for place in team.lead(partial(_places, plans, logdir, name, number_if_taken, joins)):
                    with random_state_kept():
                        staging = _export_first(waiting, place, checkpoint, team, progress)
                    del waiting[0]
                    if team.leads:
                        yield Run(staging.destination)
    except OSError as error:
        raise RunError(
            f"Cannot write the run in {logdir}: {error.strerror or error}. Nothing of it was kept. "
            "Check the free space and the permissions there, or choose another --logdir."
        ) from error


@dataclasses.dataclass(frozen=True)
class _Place:
    folder: Path
    name: str
    number_if_taken: bool = False


def _places(plans: list["Plan"], logdir: Path, name: str, number_if_taken: bool, joins: bool) -> list[_Place]:
    """Where one model's runs go. A snapshot `joins` the series of that name, and anything else takes a new name."""
    if len(plans) == 1 and plans[0].options.step is None:
        return [_Place(logdir, name, number_if_taken)]
    group = logdir / (name if joins else new_group(logdir, name, number_if_taken))
    places = []
    for plan in plans:
        home, step = group / (plan.architecture.stack or ""), plan.options.step
        if step is not None:
            check_series(home, step, plan.corpus.sha256)
        places.append(_Place(home.parent, home.name) if step is None else _Place(home, snapshot_name(step)))
    return places


def _export_first(
    plans: list["Plan"], place: _Place, checkpoint: CheckpointWriter | None, team: Team, progress: Progress
) -> Staging:
    from tb_export.extraction import extract
    from tb_export.finishing import finish
    from tb_export.plan import check_disk

    with contextlib.ExitStack() as claims:

        def claim_with_room() -> str:
            claims.callback(_remove_if_empty, place.folder, plans[0].options.logdir.expanduser())
            own = claims.enter_context(claim(place.folder, place.name, place.number_if_taken))
            check_disk(place.folder, sum(plan.disk_needed for plan in plans) - own.disk_used())
            return own.name

        staging = Staging(place.folder, team.lead(claim_with_room))
        notes = extract(plans[0], staging, team, progress)
        team.lead(lambda: finish(plans[0], staging, notes, checkpoint, progress))
    return staging


def _remove_if_empty(folder: Path, logdir: Path) -> None:
    """A group whose first run failed must not keep its name."""
    with contextlib.suppress(OSError):
        while folder != logdir:
            folder.rmdir()
            folder = folder.parent


def _name(plan: "Plan", several: bool) -> str:
    name = plan.options.name
    return name if name and not several else default_name(plan.source.name, name or plan.corpus.name)
