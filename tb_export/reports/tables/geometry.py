"""Purity, languages, translations and CKA."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tb_export.analysis.geometry.translations import Sentences
from tb_export.base.arrays import codes
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import label_layers, numbers
from tb_export.reports.report import Report, at_layer
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Chart = Callable[["Figure", Run, ReportOptions, pa.Table], None]


def curves(names: tuple[str, ...], *measures: tuple[str, str]) -> Chart:
    """A plot for each (measure, its chance level), with a curve for each value of the columns `names`."""

    def draw(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
        figure.set_size_inches(3 + 4.5 * len(measures), 4.5)
        figure.suptitle(f"{run.path.name} (dashed: chance)")
        layers = codes(table["layer"])[1]
        for axes, (measure, chance) in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
            for start in range(0, len(table), len(layers)):
                part = table.slice(start, len(layers))
                label = " → ".join(str(part[name][0]) for name in names) or measure
                colour = axes.plot(numbers(part, measure), "o-", markersize=3, label=label)[0].get_color()
                axes.plot(numbers(part, chance), "--", color=colour, linewidth=1)
            axes.set_ylabel(measure)
            label_layers(axes, layers)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)

    return draw


def draw_lengths(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    layer = str(run.store.layer(options.layer or run.layers[-1]))
    part = at_layer(table, run, layer)
    axes = figure.add_subplot(
        title=f"{run.path.name}, layer {layer}", xlabel="tokens in the row", ylabel="purity of row"
    )
    for name, style in (("purity", "o-"), ("most", ":"), ("chance", "--")):
        axes.plot(numbers(part, "length"), numbers(part, name), style, label=name)
    axes.legend(frameon=False)


def matrix(measure: str, label: str, key: str) -> Chart:
    """A table with a line for each cell, whose columns are named like its rows with `other_` before."""

    def draw(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
        figure.set_size_inches(9, 8)
        width = len(codes(table[f"other_{key}"])[1])
        axes = figure.add_subplot(title=run.path.name, xlabel=f"other {label}", ylabel=label)
        figure.colorbar(axes.imshow(numbers(table, measure).reshape(-1, width)), label=measure, shrink=0.7)
        axes.set_yticks(range(len(table) // width), table[label].to_pylist()[::width])
        axes.set_xticks(range(width), table[f"other_{label}"].to_pylist()[:width], rotation=90)
        if "mutual" in table.column_names:
            rows, columns = np.divmod(np.flatnonzero(table["mutual"].to_numpy()), width)
            axes.scatter(columns, rows, 12, "white", edgecolors="black", label="mutual best match")
            figure.legend(loc="outside lower center", frameon=False)

    return draw


def _alignment(run: Run, options: ReportOptions) -> pa.Table:
    row = options.row
    if row is None:
        sentences = Sentences.of(run.store)
        first = sentences.pairs(*sentences.directions()[0])[0][0]
        row = int(run.store.token_rows[sentences.index[np.argmax(sentences.of_token == first)]])
    return run.alignment(
        row, options.layer or run.layers[-1], space=options.space, include_massive=options.include_massive
    )


REPORTS = {
    "structure": Report(
        lambda run, options: run.structure(
            [options.by] if options.by else None, options.space, include_massive=options.include_massive
        ),
        curves(("column",), ("purity", "chance")),
        takes=("by", "space", "include_massive"),
    ),
    "lengths": Report(
        lambda run, options: at_layer(
            run.purity_by_length(options.space, include_massive=options.include_massive), run, options.layer
        ),
        draw_lengths,
        takes=("layer", "space", "include_massive"),
    ),
    "languages": Report(
        lambda run, options: run.language_variance(include_massive=options.include_massive),
        curves((), ("share", "chance")),
        takes=("include_massive",),
    ),
    "retrieval": Report(
        lambda run, options: run.retrieval(include_massive=options.include_massive),
        curves(
            ("source", "target"),
            ("accuracy", "chance"),
            ("accuracy_centred", "chance"),
            ("parallel", "parallel_chance"),
        ),
        takes=("include_massive",),
    ),
    "alignment": Report(
        _alignment, matrix("cosine", "token", "position"), takes=("row", "layer", "space", "include_massive")
    ),
    "cka": Report(
        lambda run, options: run.cka(include_massive=options.include_massive),
        matrix("cka", "layer", "layer"),
        takes=("include_massive",),
    ),
}
