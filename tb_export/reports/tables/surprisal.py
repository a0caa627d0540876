"""A causal model's surprisal along one row."""

import pyarrow as pa

from tb_export.analysis.predictions.surprisal import surprisal_table
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_token_bars, numbers
from tb_export.reports.report import Report
from tb_export.run import Run
from tb_export.schema.columns import PERPLEXITY, SURPRISAL


def _table(run: Run, row: int | None) -> pa.Table:
    return surprisal_table(run.store, row or 0)


def _draw(chart: Chart, table: pa.Table) -> None:
    row = table["row"][0].as_py()
    perplexity = chart.run.rows[PERPLEXITY][row].as_py()
    subject = f"Surprisal in row {row}"
    if perplexity is not None:
        subject += f", whose perplexity is {perplexity:.1f}"
    draw_token_bars(chart, subject, table["token"].to_pylist(), numbers(table, SURPRISAL), "surprisal in bits")
    chart.explain("The first token has no surprisal, since nothing comes before it.")


REPORTS = {"surprisal": Report("A causal model's surprisal at each token of a row", _table, _draw, ("row",))}
