"""The training panel."""

import pyarrow as pa

from tb_export.analysis.comparing.training import drift_table, steps_table
from tb_export.store.groups import open_series
from tb_plugin.query import Query


def curves(query: Query) -> pa.Table:
    return steps_table(open_series(query.store, query.flag("include_massive")))


def drift(query: Query) -> pa.Table:
    return drift_table(open_series(query.store, query.flag("include_massive")))


ROUTES = [curves, drift]
