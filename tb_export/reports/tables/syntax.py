"""The heads that find each dependency relation."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.attention.syntax import DIRECTIONS, coverage
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import numbers
from tb_export.reports.report import Report
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 30


def draw_syntax(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    figure.set_size_inches(12, 9)
    figure.suptitle(f"{run.path.name}\n{coverage(run.store)}")
    for axes, direction in zip(figure.subplots(1, 2, sharex=True), DIRECTIONS, strict=True):
        part = table.filter(pc.equal(table["direction"], direction)).slice(0, _MOST_BARS)
        names = [f"{line['relation']} {line['layer']}-{line['head']}" for line in part.to_pylist()]
        axes.barh(np.arange(len(part)), numbers(part, "accuracy"), tick_label=names, label="head")
        axes.plot(numbers(part, "offset_accuracy"), np.arange(len(part)), "D", color="C1", label="best fixed offset")
        axes.invert_yaxis()
        axes.set(title=direction.replace("_", " "), xlabel="accuracy", xlim=(0, 1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)


REPORTS = {
    "syntax": Report(
        lambda run, options: run.syntax(options.relation, None if options.relation else 1),
        draw_syntax,
        takes=("relation",),
    )
}
