"""The syntax panel."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.attention.syntax import arcs_table, coverage, rows_with, syntax_table
from tb_export.base.arrays import Ints
from tb_plugin.query import Query


def best(query: Query) -> dict[str, Any]:
    return {"table": _in_direction(query, syntax_table(query.store)), "coverage": coverage(query.store)}


def heads(query: Query) -> pa.Table:
    """Every head for one relation, in the model's order."""
    table = _in_direction(query, syntax_table(query.store, query.text("relation"), None))
    order = pa.table({"layer": table["layer"].cast(pa.int32()), "head": table["head"]})
    return table.take(pc.sort_indices(order, [("layer", "ascending"), ("head", "ascending")]))


def rows(query: Query) -> Ints:
    return rows_with(query.store, query.text("relation"))


def arcs(query: Query) -> dict[str, Any]:
    place = query.number("row"), query.text("layer"), query.number("head")
    words, values, table = arcs_table(query.store, *place, query.text("direction"))
    return {"words": words, "values": values, "table": table}


def _in_direction(query: Query, table: pa.Table) -> pa.Table:
    return table.filter(pc.equal(table["direction"], query.text("direction")))


ROUTES = [best, heads, rows, arcs]
