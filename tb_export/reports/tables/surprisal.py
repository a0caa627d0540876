"""A causal model's surprisal along one row."""

import math

import pyarrow as pa

from tb_export.analysis.predictions.surprisal import surprisal_table
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import numbers, shorten
from tb_export.reports.report import Report
from tb_export.run import Run
from tb_export.schema.columns import PERPLEXITY, SURPRISAL

# Every bar has a label, so a longer row goes on in another plot below.
_TOKENS_PER_INCH = 6
_PAGE_WIDTH = 6.75


def _table(run: Run, row: int | None) -> pa.Table:
    return surprisal_table(run.store, row or 0)


def _draw(chart: Chart, table: pa.Table) -> None:
    row = table["row"][0].as_py()
    perplexity = chart.run.rows[PERPLEXITY][row].as_py()
    subject = f"Surprisal in row {row}"
    if perplexity is not None:
        subject += f", whose perplexity is {perplexity:.1f}"
    count = math.ceil(len(table) / (_TOKENS_PER_INCH * (chart.width or _PAGE_WIDTH)))
    per_plot = math.ceil(len(table) / count)
    size = max(3.3, per_plot / _TOKENS_PER_INCH), 2.0
    for index, axes in enumerate(chart.plots(subject, size, count, columns=1, sharey=True)):
        part = table.slice(index * per_plot, per_plot)
        axes.bar(range(len(part)), numbers(part, SURPRISAL))
        axes.set_xticks(range(len(part)), list(map(shorten, part["token"].to_pylist())), rotation=90)
        axes.set(xlim=(-0.6, per_plot - 0.4), ylabel="surprisal in bits")
    chart.explain("The first token has no surprisal, since nothing comes before it.")


REPORTS = {"surprisal": Report("A causal model's surprisal at each token of a row", _table, _draw, ("row",))}
