"""The probes panel."""

import functools
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.columns import column_codes
from tb_export.analysis.probing.examples import probe_columns
from tb_export.analysis.probing.probe import Probe
from tb_export.analysis.probing.segmentation import has_boundaries
from tb_export.base.progress import Progress
from tb_export.options.probe import SEGMENTATION, ProbeOptions
from tb_export.store.reader import Store
from tb_plugin.jobs import in_background
from tb_plugin.query import Query

_probe_of = functools.lru_cache(8)(Probe)


def targets(query: Query) -> dict[str, list[str]]:
    columns = ([SEGMENTATION] if has_boundaries(query.store) else []) + probe_columns(query.store)
    return {"targets": columns, "languages": column_codes(query.store, "lang")[1]}


def scores(query: Query) -> Any:
    """While the layers are being fitted, those that are ready come as `partial`."""
    probe = _probe(query, query.store)
    about = {"about": probe.description(), "f1": probe.f1_name}

    def whole(progress: Progress) -> dict[str, Any]:
        table = query.across_runs(lambda store: _probe(query, store).scores(progress))
        return about | {"table": table, "best": str(probe.layer())}

    answer = in_background("probes", query, whole)
    if "pending" in answer and len(probe.scores_so_far()):
        alone = replace(query, parameters={**query.parameters, "overlay": ""})
        return answer | {"partial": about | {"table": alone.across_runs(lambda _: probe.scores_so_far())}}
    return answer


def labels(query: Query) -> pa.Table:
    return _probe(query, query.store).labels(query.text("layer"))


def confusion(query: Query) -> pa.Table:
    return _probe(query, query.store).confusion(query.text("layer"))


def errors(query: Query) -> pa.Table:
    table = _probe(query, query.store).errors(query.text("layer"))
    for column in ("gold", "predicted"):
        if label := query.optional(column):
            table = table.filter(pc.equal(table[column], label))
    return table


def segmented(query: Query) -> pa.Table:
    return _probe(query, query.store).segmented(query.text("layer"))


def _probe(query: Query, store: Store) -> Probe:
    options = ProbeOptions(train_lang=query.optional("train_lang"), test_lang=query.optional("test_lang"))
    return _probe_of(store, query.text("target"), options)


ROUTES = [targets, scores, labels, confusion, errors, segmented]
