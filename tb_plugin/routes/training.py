"""The training panel."""

import pyarrow as pa

from tb_export.analysis.steps import steps_table
from tb_export.comparing.drift import drift_table
from tb_export.store.groups import series_of
from tb_export.store.reader import Store
from tb_plugin.query import Query


def curves(query: Query) -> pa.Table:
    return steps_table(map(Store, series_of(query.store)))


def drift(query: Query) -> pa.Table:
    return drift_table(map(Store, series_of(query.store)))


ROUTES = [curves, drift]
