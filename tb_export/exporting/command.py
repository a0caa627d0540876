"""Take each run of a command from its plan to its place in the logdir."""

import contextlib
import mmap
from collections.abc import Iterator
from pathlib import Path

from tb_export.base.progress import Progress
from tb_export.base.wording import size_text
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError, ExportError, ModelError
from tb_export.exporting.disk import check_disk, disk_needed
from tb_export.exporting.finishing import complete_commit, finish
from tb_export.exporting.jobs import Attempt, Job, command_key, find_attempt, inputs_digest, list_jobs
from tb_export.exporting.model_stage import ModelStage
from tb_export.exporting.plan import Plan
from tb_export.exporting.process_group import ProcessGroup
from tb_export.model.loading.source import Checkpoint
from tb_export.options.export import ExportOptions
from tb_export.projector.checkpoint import CheckpointWriter
from tb_export.store.groups import check_series, is_free, new_group
from tb_export.store.manifest import CommandFacts
from tb_export.store.names import check_name
from tb_export.store.staging import Staging, check_destination, check_not_reserved, claim, leftovers_in


class Command:
    """Making one finds the runs that are finished already, and checks the others' names and their room on the disk.

    Every process makes the same calls, and only the leader looks at the logdir.
    """

    def __init__(
        self,
        plans: list[list[Plan]],
        corpus: Corpus,
        options: ExportOptions,
        processes: ProcessGroup,
        progress: Progress,
    ) -> None:
        self._processes = processes
        self._progress = progress
        self._logdir = options.logdir.expanduser()
        self._joins_series = options.step is not None
        # The largest page of any process's machine, unless one process writes alone.
        self._page = max(processes.each(lambda: mmap.PAGESIZE)) if processes.size > 1 else None
        self.jobs = list_jobs(plans, options)
        self._key = ""  # a command with one run has nothing to skip
        self._attempt = Attempt(1, {}, [])
        if len(self.jobs) > 1:
            self._key = processes.lead(lambda: command_key(self.jobs, corpus, options))
            self._attempt = processes.lead(lambda: find_attempt(self.jobs, self._logdir, self._key, self._load_digest))
        self._names = self._attempt.names
        self._skipped = [self.jobs[place] for place in sorted(self._attempt.finished)]
        self._waiting = [job for job in self.jobs if job not in self._skipped]
        self._finished: list[Path] = []
        self._staging: Staging | None = None  # of the job that is being written
        self._sizes = processes.lead(self._check_waiting)

    def _load_digest(self, job: Job) -> str:
        self._progress("Comparing the weights of finished runs", 0, 0)
        return inputs_digest(job.plan, ModelStage(job.plan).fingerprint)

    def _check_waiting(self) -> list[int]:
        """Gives the disk that each waiting job needs."""
        for job in self._waiting:
            if self._joins_series:
                check_name(job.name)
                self._check_series(job, job.name)
            elif not job.may_number and job.model not in self._names:
                may_exist = job.grouped and is_free(self._logdir / job.name)
                check_destination(self._logdir, job.name, may_exist)
        sizes = [disk_needed(job.plan, self._page) for job in self._waiting]
        # Which leftovers are this command's is known only once the weights are read, so here all of them count as free.
        patterns = (".*.partial", "*/.*.partial", "*/*coder/.*.partial")
        leftovers = [staging for pattern in patterns for staging in leftovers_in(self._logdir, pattern)]
        check_disk(self._logdir, sum(sizes) - sum(staging.disk_used() for staging in leftovers))
        return sizes

    def _check_series(self, job: Job, name: str) -> None:
        if (step := job.plan.options.step) is not None:
            check_series(job.path(self._logdir, name).parent, step, job.plan.corpus.sha256)

    def export(self, job: Job, checkpoint: CheckpointWriter | None) -> Path:
        """Gives the run's folder."""
        if job in self._skipped:
            path = job.path(self._logdir, self._names[job.model])
            self._processes.lead(lambda: complete_commit(Staging(path.parent, path.name), job.plan.options.step))
        else:
            path = self._write(job, checkpoint)
        self._staging = None
        if _can_be_repeated(job.plan):
            self._finished.append(path)
        return path

    def _write(self, job: Job, checkpoint: CheckpointWriter | None) -> Path:
        processes = self._processes
        self._progress("Loading the model", 0, 0)
        stage = processes.privately(lambda: ModelStage(job.plan))
        self._fingerprint = fingerprint = stage.fingerprint
        if len(set(processes.each(lambda: fingerprint))) > 1:
            raise ExportError(
                "The processes have different models, corpora or options. Give each machine the same ones."
            )
        with contextlib.ExitStack() as claims:
            self._staging = staging = processes.lead(lambda: self._claim(job, fingerprint, claims))
            needed = sum(self._sizes[self._waiting.index(job) :])
            processes.lead(lambda: check_disk(staging.logdir, needed - staging.disk_used()))
            notes = stage.extract(staging, processes, self._page, self._progress)
            if self._skipped and job is self._waiting[0]:
                paths = (done.path(Path(), self._names[done.model]).as_posix() for done in self._skipped)
                notes.append(f"Resumed an interrupted command, and skipped what it had finished: {', '.join(paths)}.")
            facts = processes.lead(lambda: self._facts(job, fingerprint)) if self._key else None
            processes.lead(lambda: finish(stage.plan, staging, notes, facts, checkpoint, self._progress))
        return staging.destination

    def _claim(self, job: Job, fingerprint: str, claims: contextlib.ExitStack) -> Staging:
        name = job.name
        if job.grouped:
            name = self._group_name(job, fingerprint)
            self._check_series(job, name)
        path = job.path(self._logdir, name)
        claims.callback(_remove_if_empty, path.parent, self._logdir)
        held = claim(
            path.parent,
            path.name,
            number_if_taken=job.may_number and not job.grouped,
            fingerprint=fingerprint,
            spared={other.name for other in self.jobs},
            resumable=_can_be_repeated(job.plan),
        )
        return claims.enter_context(held)

    def _group_name(self, job: Job, fingerprint: str) -> str:
        if self._joins_series:
            check_not_reserved(Staging(self._logdir, job.name), None)
            return job.name
        if job.model not in self._names:
            self._names[job.model] = new_group(self._logdir, job.name, job.may_number, fingerprint)
        return self._names[job.model]

    def _facts(self, job: Job, fingerprint: str) -> CommandFacts:
        last = job is self._waiting[-1]
        return CommandFacts(self._key, self._attempt.number, job.model, last, inputs_digest(job.plan, fingerprint))

    @contextlib.contextmanager
    def saying_what_is_kept(self) -> Iterator[None]:
        """How to resume, or to free the space, ends the message of an ExportError and is a note on any other."""
        try:
            yield
        except BaseException as error:
            with contextlib.suppress(OSError):  # a disk that cannot be read must not hide the first error
                advice = self._advice(error)
                if advice and isinstance(error, ExportError):
                    error.args = (f"{error} {advice}",)
                elif advice:
                    error.add_note(advice)
            raise

    def _advice(self, error: BaseException) -> str:
        sentences = []
        if self._finished:
            sentences.append(f"The same command skips what is finished: {', '.join(map(str, self._finished))}.")
        if self._staging and self._staging.destination.exists():
            sentences.append(f"The run {self._staging.destination} is whole.")
        if self._staging and self._staging.resumes(self._fingerprint):
            sentences.append(
                f"The finished shards are kept in {self._staging.folder}, and the same command resumes from them."
            )
            if isinstance(error, CorpusError | ModelError):
                sentences.append(
                    "If a row or the weights are at fault, it stops at the same place. Another --device or "
                    "--batch-tokens can reuse the shards; other weights, a corpus with any text changed or left out, "
                    "or another --precision, --store, --layers or --max-length cannot."
                )
            sentences.append(f"Delete that folder to free {size_text(self._staging.disk_used())}.")
        return " ".join(sentences)


def _can_be_repeated(plan: Plan) -> bool:
    """A snapshot of a model in training cannot: its weights move on, and the training needs the disk."""
    return plan.options.step is None or isinstance(plan.source.origin, Checkpoint)


def _remove_if_empty(folder: Path, logdir: Path) -> None:
    """A group whose first run failed must not keep its name."""
    with contextlib.suppress(OSError):
        while folder != logdir:
            folder.rmdir()
            folder = folder.parent
