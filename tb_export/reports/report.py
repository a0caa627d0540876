"""What one entry of the catalogue consists of, and the selections of a table that entries share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import codes
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import Chart
from tb_export.run import Run


@dataclass(frozen=True)
class Report:
    description: str  # one line, for --table list
    compute: Callable[..., pa.Table]  # gets the run, and each option in `takes` as a keyword argument
    draw: Callable[[Chart, pa.Table], None]
    takes: tuple[str, ...] = ()  # the other options are refused
    brief: tuple[str, ...] = ()  # the columns for a terminal, where all would not fit
    chart_ignores: tuple[str, ...] = ()  # the options that narrow only the table
    draws: tuple[str, ...] = ()  # the options that only the figure reads
    in_workbook: bool = True  # False if it is too long for the workbook of every table
    remarks: Callable[[pa.Table], list[str]] = lambda table: []  # what a terminal says under it

    def arguments(self, options: ReportOptions, drawn: bool = False) -> dict[str, Any]:
        return {name: getattr(options, name) for name in (self.takes + self.draws if drawn else self.takes)}

    def table(self, run: Run, options: ReportOptions) -> pa.Table:
        return self.compute(run, **self.arguments(options))


def where(table: pa.Table, column: str, value: object) -> pa.Table:
    return table.filter(pc.equal(table[column], value))


def distinct(table: pa.Table, column: str) -> list[Any]:
    return codes(table[column])[1]


def filled(table: pa.Table, column: str) -> bool:
    return bool(table[column].null_count < len(table))


def commonest(table: pa.Table, *columns: str) -> pa.Table:
    """The distinct values of these columns, with their `count_all`."""
    return table.group_by(columns).aggregate([([], "count_all")]).sort_by([("count_all", "descending")])


def curves_in(table: pa.Table) -> list[pa.Table]:
    """Split a table that runs through the layers once for each group."""
    layers = max(1, len(distinct(table, "layer")))
    return [table.slice(start, layers) for start in range(0, len(table), layers)]


def at_layer(method: Callable[..., pa.Table], run: Run, layer: str | None, **options: Any) -> pa.Table:
    """The table that a method of the run gives, narrowed to a layer if one is named."""
    table = method(run, **options)
    return table if layer is None else where(table, "layer", str(run.store.layer(layer)))


def model_subject(
    table: str, model: Any, row: int | None, text: str | None, text_pair: str | None, mask: Sequence[int | str]
) -> dict[str, Any]:
    """What a live model is to read. The caller loads it, so that no report ever loads one inside TensorBoard."""
    if not hasattr(model, "predict"):
        raise NotApplicableError(
            "This table needs the run's model. In Python, pass model=tb_export.load_model(run). Otherwise ask for the "
            f"table alone, as in: tb-export report --table {table} RUN"
        )
    return {"text": text, "text_pair": text_pair, "row": 0 if row is None and text is None else row, "mask": mask}


def require_head(run: Run, head: int) -> None:
    if not 1 <= head <= run.manifest.model.heads:
        raise RunError(f"This run has no head {head}. Its heads are 1 to {run.manifest.model.heads}.")
