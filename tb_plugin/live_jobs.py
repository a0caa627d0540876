"""How a route runs the live model. Such a route belongs in WRITES, and its card asks with `useLive`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tb_export.base.progress import MODEL_STAGE
from tb_export.errors import DownloadNeededError, ExportError, NotApplicableError
from tb_export.live.client import RemoteModel
from tb_export.store.reader import Store
from tb_plugin.jobs import Job, in_background
from tb_plugin.live import Live, TypedStore
from tb_plugin.query import Query

MOST_WAITING = 8

# Tells a job what a slow call's table so far means for it.
Report = Callable[[Job, pa.Table], None]


def with_model(query: Query, route: str, work: Callable[[RemoteModel], Any], report: Report | None = None) -> Any:
    """The result of `work` with the run's model, or {"pending": …}, or {"download": name} if it is not on this machine.

    The tab then asks again, with `download` set to that name once the user has agreed. A slow call of the model's
    gives its progress to `report`, and ends early if the tab stops it or goes away.
    """
    process = live_of(query).process
    if not query.from_tab:
        raise ExportError("Only the Transformer tab may run the live model.")
    corpus = corpus_of(query)
    name = corpus.manifest.model.name
    download = query.optional("download") == name

    def run(job: Job) -> Any:
        def watch(table: pa.Table) -> bool:
            if report:
                report(job, table)
            return not (job.stopped or job.abandoned)

        loading = f"Downloading {name}" if download else f"Loading {name}"
        job(MODEL_STAGE if process.has_loaded(corpus) else loading, 0, 0)
        try:
            return work(RemoteModel(process, corpus, download, watch))
        except DownloadNeededError:
            return {"download": name}

    # All routes share the model's one queue, in which jobs are told apart by their parameters.
    return in_background("live", replace(query, parameters={**query.parameters, "route": route}), run, MOST_WAITING)


def live_of(query: Query) -> Live:
    if query.catalogue.live is None:
        raise NotApplicableError("The live model is off. To turn it on, start TensorBoard with tb-export serve.")
    return query.catalogue.live


def corpus_of(query: Query) -> Store:
    """The run, or the one that it was typed into."""
    store = query.catalogue.open(query.text("run"))
    return store.corpus if isinstance(store, TypedStore) else store


def typed_store(query: Query) -> TypedStore:
    if not isinstance(store := query.catalogue.open(query.text("run")), TypedStore):
        raise ExportError("That run is no typed text.")
    return store


def lens_subject(query: Query) -> dict[str, Any]:
    """The arguments that name what the model reads: a typed text or a stored row, with the positions in `mask`."""
    store = query.catalogue.open(query.text("run"))
    mask = query.json("mask", list[int]) if query.optional("mask") else []
    return {"mask": mask} | (store.sent if isinstance(store, TypedStore) else {"row": query.number("row")})
