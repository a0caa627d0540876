"""What one entry of a report consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.options.report import ReportOptions
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Report:
    table: Callable[[Run, ReportOptions], pa.Table]
    chart: Callable[["Figure", Run, ReportOptions, pa.Table], None]
    brief: tuple[str, ...] = ()  # the columns for a terminal, where all would not fit
    takes: tuple[str, ...] = ()  # the options that it reads; the others are refused
    chart_ignores: tuple[str, ...] = ()  # those of them that narrow the table only


def at_layer(table: pa.Table, run: Run, layer: str | None) -> pa.Table:
    """The lines of one layer, or all if none is named."""
    return table if layer is None else table.filter(pc.equal(table["layer"], str(run.store.layer(layer))))
