"""What one entry of a report consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from tb_export.options.report import ReportOptions
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Report:
    table: Callable[[Run, ReportOptions], pa.Table]
    chart: Callable[["Figure", Run, ReportOptions, pa.Table], None]
    brief: tuple[str, ...] = ()  # the columns for a terminal, where all would not fit
