"""The geometry panel's neighbours and curves."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from tb_export.analysis.finding import find_text, row_span
from tb_export.analysis.geometry import purity as structure
from tb_export.analysis.geometry import translations
from tb_export.analysis.geometry.cka import cka_table
from tb_export.analysis.geometry.neighbours import Search, neighbours_table
from tb_export.base.arrays import Ints
from tb_export.base.progress import Progress
from tb_export.options.geometry import Metric, SpaceName
from tb_export.store.reader import Store
from tb_plugin.jobs import in_background
from tb_plugin.query import Query


def sentence(query: Query) -> dict[str, Any]:
    """The query's row, and which of its tokens are the query."""
    own = query.store.row_tokens(query.number("row"))
    return {
        "first": query.store.token_offsets[query.number("row")],
        "labels": own["token"].to_pylist(),
        "types": own["token_id"].to_pylist(),
        "query": _query_tokens(query),
    }


def nearest(query: Query) -> pa.Table:
    store = query.store
    minus, plus = (find_text(store, text) if (text := query.optional(name)) else () for name in ("minus", "plus"))
    other = query.text("other").split(",") if query.optional("other") else []
    metric = cast(Metric, query.optional("metric") or "cosine")
    search = Search(
        _query_tokens(query), minus, plus, query.number("k", 1, 1000), metric, _space(query), query.where(), other
    )
    return neighbours_table(store, search, query.text("layer"))


def _query_tokens(query: Query) -> Ints:
    ends = (query.number(name) if query.optional(name) else None for name in ("token", "span"))
    return row_span(query.store, query.number("row"), *ends)


def _space(query: Query) -> SpaceName:
    return cast(SpaceName, query.optional("space") or "raw")  # checked where it is used


def alignment(query: Query) -> dict[str, Any]:
    table = translations.alignment_table(query.store, query.number("row"), query.text("layer"), None, _space(query))
    width = len(table["other_position"].unique())
    labels = {"rows": table["token"].to_pylist()[::width], "columns": table["other_token"].to_pylist()[:width]}
    return {"table": table, "mutual": np.flatnonzero(table["mutual"].to_numpy()), **labels}


def purity(query: Query) -> Any:
    columns = [query.text("column")] if query.optional("column") else None
    return _curves(
        query,
        "purity",
        lambda store, progress: structure.structure_table(store, columns, _space(query), progress=progress),
    )


def lengths(query: Query) -> Any:
    return _curves(query, "lengths", lambda store, progress: structure.length_table(store, _space(query), progress))


def variance(query: Query) -> Any:
    return _curves(query, "variance", lambda store, _: translations.variance_table(store))


def retrieval(query: Query) -> Any:
    return _curves(query, "retrieval", lambda store, _: translations.retrieval_table(store))


def cka(query: Query) -> Any:
    return _curves(query, "cka", lambda store, _: cka_table(store))


def _curves(query: Query, queue: str, table_of: Callable[[Store, Progress], pa.Table]) -> Any:
    def work(progress: Progress) -> pa.Table:
        return query.across_runs(lambda store: table_of(store, progress))

    return in_background(queue, query, work)


ROUTES = [sentence, nearest, alignment, purity, lengths, variance, retrieval, cka]
