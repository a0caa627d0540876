"""The runs that one command writes: where each goes, and which of them an interrupted attempt has finished."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from tb_export.corpus import Corpus
from tb_export.exporting.disk import parquet_bytes
from tb_export.exporting.plan import Plan
from tb_export.model.loading.source import Checkpoint, Source
from tb_export.options.export import ExportOptions
from tb_export.store.groups import snapshot_name
from tb_export.store.layout import Layout
from tb_export.store.manifest import CommandFacts, find_manifest
from tb_export.store.names import default_name, names_in_use

# Enough for a Pythia step, and for the start of a commit.
_LONGEST_REVISION = 12
# They change where and how quickly a run is made. A user may change them to get past the error that stopped a command.
_NO_PART_OF_A_COMMAND = ("logdir", "device", "batch_tokens")


@dataclass(frozen=True, eq=False)
class Job:
    """One run to write."""

    plan: Plan
    model: int  # the place of its model among the command's
    name: str  # of the run or of its group, before any number is added
    may_number: bool
    grouped: bool  # with the model's other stack, or with snapshots of other steps

    def path(self, logdir: Path, name: str) -> Path:
        """The run's folder, once its name or its group's is chosen."""
        if not self.grouped:
            return logdir / name
        home = logdir / name / (self.plan.architecture.stack or "")
        step = self.plan.options.step
        return home if step is None else home / snapshot_name(step)


def list_jobs(plans_of_models: list[list[Plan]], options: ExportOptions) -> list[Job]:
    jobs: list[Job] = []
    for model, plans in enumerate(plans_of_models):
        first = plans[0]
        version = f"@{options.revision.replace('/', '-')[:_LONGEST_REVISION]}" if options.revision else ""
        name = default_name(first.source.name + version, options.name or first.corpus.name)
        if options.name and len(plans_of_models) == 1:
            name = options.name
        may_number = options.name is None or any(job.name == name for job in jobs)
        grouped = len(plans) > 1 or first.options.step is not None
        jobs += [Job(plan, model, name, may_number, grouped) for plan in plans]
    return jobs


def command_key(jobs: list[Job], corpus: Corpus, options: ExportOptions) -> str:
    """It leaves the weights out, so that a command is still the same once the model that stopped it is mended."""
    models = sorted({(job.model, job.plan.source.name) for job in jobs})
    settings = {name: value for name, value in dataclasses.asdict(options).items() if name not in _NO_PART_OF_A_COMMAND}
    return _digest(repr((models, settings, corpus.name)), [corpus.rows, corpus.words])


def inputs_digest(plan: Plan, fingerprint: str) -> str:
    """With the command's key, it covers everything that a run is made from."""
    sides = [plan.tokenized, plan.sources]
    if plan.predictor and plan.predictor.unstored:
        sides.append(plan.predictor.unstored.tokenized)
    tables = [table for side in sides if side for table in (side.rows, side.tokens)]
    weights = fingerprint, plan.source.revision, list(_weight_checksums(plan.source))
    return _digest(repr((weights, plan.predictor and plan.predictor.facts)), tables)


def _weight_checksums(source: Source) -> Iterator[str]:
    """Of a model in a folder. The fingerprint covers only the weights that the stored rows meet."""
    if isinstance(origin := source.origin, Checkpoint):
        folders = [origin.location, origin.adapter.location] if origin.adapter else [origin.location]
        for path in (path for folder in folders for path in sorted(Path(folder).glob("*model*"))):
            if path.suffix in (".safetensors", ".bin"):
                with path.open("rb") as file:
                    yield hashlib.file_digest(file, "sha1").hexdigest()


def _digest(text: str, tables: Iterable[pa.Table | None]) -> str:
    digest = hashlib.sha256(text.encode())
    for table in tables:
        if table is not None:
            digest.update(parquet_bytes(table))
    return digest.hexdigest()


@dataclass(frozen=True)
class Attempt:
    """One go at a command, with its resumptions."""

    number: int
    names: dict[int, str]  # for each model that has finished runs, their name or their group's
    finished: list[int]  # places in the list of jobs


def find_attempt(jobs: list[Job], logdir: Path, key: str, digest_of: Callable[[Job], str]) -> Attempt:
    """The command's latest attempt if that was interrupted, and otherwise a new one.

    `digest_of` loads a job's weights. A group is carried on only if every one of its finished runs is still the same.
    """
    found: dict[tuple[int, str], dict[int, CommandFacts]] = {}
    for place, job in enumerate(jobs):
        for name in names_in_use(logdir, job.name):
            manifest = find_manifest(Layout(job.path(logdir, name)))
            facts = manifest.command if manifest else None
            if facts and facts.key == key and facts.model == job.model:
                found.setdefault((job.model, name), {})[place] = facts
    everything = [facts for runs in found.values() for facts in runs.values()]
    latest = max((facts.attempt for facts in everything), default=0)
    fresh = Attempt(latest + 1, {}, [])
    if any(facts.last and facts.attempt == latest for facts in everything):
        return fresh
    attempt = Attempt(max(1, latest), {}, [])
    for (model, name), runs in reversed(found.items()):
        if model in attempt.names or any(facts.attempt != latest for facts in runs.values()):
            continue
        if all(facts.inputs == digest_of(jobs[place]) for place, facts in runs.items()):
            attempt.names[model] = name
            attempt.finished.extend(runs)
    # If the checkpoints that were still to come have been deleted, nothing is left to resume.
    return fresh if len(attempt.finished) == len(jobs) else attempt
