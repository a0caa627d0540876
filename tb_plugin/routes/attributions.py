"""Which words and which heads made a prediction, from the live model."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.predictions.attributions import Explanation, Patching, scale_end, scored_words
from tb_export.errors import ExportError
from tb_export.live.client import RemoteModel
from tb_plugin.jobs import Job
from tb_plugin.live_jobs import lens_subject, typed_store, with_model
from tb_plugin.query import Query


def explanation(query: Query) -> Any:
    """The integrated gradients of a row or a typed text."""
    subject = lens_subject(query)

    def work(model: RemoteModel) -> dict[str, Any]:
        target = _target(query, model)
        table = model.explain(**subject, **target)
        facts = Explanation.of(table)
        about = {"target": facts.target, "doubt": facts.doubt, "position": target["position"]}
        return scored_words(table, facts.summary) | about

    def report(job: Job, table: pa.Table) -> None:
        facts = Explanation.of(table)
        job(f"{facts.steps} steps, {facts.error:.0%} off", 0, 0)

    return with_model(query, "explanation", work, report)


def patching(query: Query) -> Any:
    """Each head's effect on a row, when it gets its output from a typed edit of that row."""
    subject = typed_store(query).as_contrast | {"mask": lens_subject(query)["mask"]}

    def work(model: RemoteModel) -> dict[str, Any]:
        target = _target(query, model)
        return _effects(model.patch_heads(None, **subject, **target)) | {"position": target["position"]}

    def report(job: Job, table: pa.Table) -> None:
        job.partial = _effects(table)
        job("Patching", len(table) - table["effect"].null_count, len(table))

    return with_model(query, "patching", work, report)


def _target(query: Query, model: RemoteModel) -> dict[str, Any]:
    """A run of words does not know its pieces' positions, so a tagger's word comes as its `word_index`."""
    position = query.number("position") if query.optional("position") else None
    if query.optional("word_index"):
        position = pc.index(model.tokens(**lens_subject(query))["word_index"], query.number("word_index")).as_py()
        if position < 0:
            raise ExportError(f"The text has no word {query.number('word_index')}.")
    return {"target": query.optional("target"), "foil": query.optional("foil"), "position": position}


def _effects(table: pa.Table) -> dict[str, Any]:
    """With the largest first."""
    order = pc.array_sort_indices(pc.abs(table["effect"]), order="descending")
    return {"table": table.take(order), "peak": scale_end(table["effect"]), "summary": Patching.of(table).summary}


ROUTES: list[Any] = []
WRITES = [explanation, patching]
