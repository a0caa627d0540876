"""The geometry panel's neighbours and curves."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from tb_export.analysis.geometry import purity as structure
from tb_export.analysis.geometry import translations
from tb_export.analysis.geometry.cka import cka_table
from tb_export.analysis.geometry.focus import Focus
from tb_export.analysis.geometry.points import sentences_of
from tb_export.analysis.geometry.sentences import duplicates_table, outliers_table
from tb_export.base.progress import Progress
from tb_export.options.geometry import Metric, SpaceName
from tb_export.store.reader import Store
from tb_plugin.jobs import in_background
from tb_plugin.query import Query


def focus_of(query: Query) -> Focus:
    """Without a `row` of the run, it is on the `typed` run's one row."""
    typed = query.open(query.text("typed")) if query.optional("typed") and not query.optional("row") else None
    token, span = (query.number(name) if query.optional(name) else None for name in ("token", "span"))
    return Focus(
        query.store,
        0 if typed else query.number("row"),
        token,
        span,
        typed=typed,
        metric=_metric(query),
        space=_space(query),
        minus=query.optional("minus"),
        plus=query.optional("plus"),
        other=query.text("other").split(",") if query.optional("other") else [],
        where=query.where(),
        hide_special=query.flag("hide_special"),
    )


def sentence(query: Query) -> dict[str, Any]:
    """The query's row, and which of its tokens and which sentence are the query."""
    focus = focus_of(query)
    own = focus.source.row_tokens(focus.row)
    sentences = sentences_of(focus.source, query.optional("layer"))
    return {
        "first": focus.source.token_offsets[focus.row],
        "labels": own["token"].to_pylist(),
        "types": own["token_id"].to_pylist(),
        "tokens": [] if focus.token is None else focus.index(query.store).tolist(),
        "sentences": np.flatnonzero(sentences.token_rows == focus.row).tolist(),
    }


def nearest(query: Query) -> pa.Table:
    return focus_of(query).neighbours(query.optional("layer"), query.number("k", 1, 1000))


def duplicates(query: Query) -> Any:
    return _ranked_sentences(query, duplicates_table)


def outliers(query: Query) -> Any:
    return _ranked_sentences(query, outliers_table)


def _ranked_sentences(query: Query, table_of: Callable[..., pa.Table]) -> Any:
    layer = query.optional("layer")
    arguments = sentences_of(query.store, layer), layer, query.number("k", 1, 1000), _metric(query), _space(query)
    return in_background(table_of.__name__, query, lambda progress: table_of(*arguments, progress))


def _metric(query: Query) -> Metric:
    return cast(Metric, query.optional("metric") or "cosine")  # checked where it is used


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


ROUTES = [sentence, nearest, duplicates, outliers, alignment, purity, lengths, variance, retrieval, cka]
