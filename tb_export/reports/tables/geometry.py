"""Purity, languages, translations and CKA."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.geometry.translations import Sentences
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_curve, draw_matrix, numbers
from tb_export.reports.report import Report, at_layer, curves_in, distinct, where
from tb_export.run import Run


def _draw_curves(groups: tuple[str, ...], chance_of: dict[str, str], chart: Chart, table: pa.Table) -> None:
    """A plot for each measure and its chance level, with a curve for each value of the columns `groups`."""
    plots = chart.plots(f"{chart.run.path.name} (dashed: chance)", (4.5 + 3 / len(chance_of), 4), len(chance_of))
    for axes, (measure, chance) in zip(plots, chance_of.items(), strict=True):
        for part in curves_in(table):
            label = " → ".join(str(part[column][0]) for column in groups) or measure
            colour = draw_curve(axes, part, measure, label=label)
            draw_curve(axes, part, chance, "--", color=colour, linewidth=1)
        axes.set_ylabel(measure)
    chart.legend(plots[-1])


def _draw_lengths(chart: Chart, table: pa.Table) -> None:
    layer = distinct(table, "layer")[-1]
    part = where(table, "layer", layer)
    (axes,) = chart.plots(f"{chart.run.path.name}, layer {layer}", (6.4, 4.3))
    for name, style in (("purity", "o-"), ("most", ":"), ("chance", "--")):
        axes.plot(numbers(part, "length"), numbers(part, name), style, label=name)
    axes.set(xlabel="tokens in the row", ylabel="purity of row")
    axes.legend()


def _draw_cells(measure: str, label: str, key: str, chart: Chart, table: pa.Table) -> None:
    """A table with one entry per cell. `key` identifies a row of the matrix, and `other_` + `key` a column."""
    (axes,) = chart.plots(chart.run.path.name, (9, 7.5))
    width = len(distinct(table, f"other_{key}"))
    rows = table[label].to_pylist()[::width]
    columns = table[f"other_{label}"].to_pylist()[:width]
    axes.set(xlabel=f"other {label}", ylabel=label)
    draw_matrix(axes, numbers(table, measure), rows, columns, measure)
    if "mutual" in table.column_names:
        y, x = np.divmod(np.flatnonzero(table["mutual"].to_numpy()), width)
        axes.scatter(x, y, 12, "white", edgecolors="black", label="mutual best match")
        chart.legend(axes)


def _structure(run: Run, by: str | None, **options: Any) -> pa.Table:
    return run.structure([by] if by else None, **options)


def _alignment(run: Run, row: int | None, layer: str | None, **options: Any) -> pa.Table:
    if row is None:
        sentences = Sentences.of(run.store)
        first = sentences.pairs(*sentences.directions()[0])[0][0]
        row = int(run.store.token_rows[sentences.index[np.argmax(sentences.of_token == first)]])
    return run.alignment(row, layer or run.layers[-1], **options)


_RETRIEVAL = {"accuracy": "chance", "accuracy_centred": "chance", "parallel": "parallel_chance"}
REPORTS = {
    "structure": Report(
        "Neighbour purity: how often a token's neighbours share its language, word and so on",
        _structure,
        partial(_draw_curves, ("column",), {"purity": "chance"}),
        ("by", "space", "include_massive"),
    ),
    "lengths": Report(
        "How often a token's neighbours share its row, by the row's length",
        partial(at_layer, Run.purity_by_length),
        _draw_lengths,
        ("layer", "space", "include_massive"),
    ),
    "languages": Report(
        "The share of each layer's variance that lies between languages",
        Run.language_variance,
        partial(_draw_curves, (), {"share": "chance"}),
        ("include_massive",),
    ),
    "retrieval": Report(
        "How often a sentence's nearest sentence in another language is its translation",
        Run.retrieval,
        partial(_draw_curves, ("source", "target"), _RETRIEVAL),
        ("include_massive",),
    ),
    "alignment": Report(
        "The cosine between each token of a row and each of its translation",
        _alignment,
        partial(_draw_cells, "cosine", "token", "position"),
        ("row", "layer", "space", "include_massive"),
    ),
    "cka": Report(
        "Linear CKA between every two layers",
        Run.cka,
        partial(_draw_cells, "cka", "layer", "layer"),
        ("include_massive",),
    ),
}
