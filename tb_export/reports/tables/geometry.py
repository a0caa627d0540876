"""Purity, languages, translations and CKA."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.geometry.purity import NEIGHBOURS
from tb_export.analysis.geometry.translations import Sentences
from tb_export.reports.charts import Chart
from tb_export.reports.curves import draw_layer_curves
from tb_export.reports.drawing import COLOURS, draw_matrix, numbers
from tb_export.reports.report import Report, at_layer, distinct, where
from tb_export.run import Run

_CURVES = (3.3, 2.2)
# Each measure's name on its axis, and the column of its chance level.
_RETRIEVAL = {
    "accuracy": ("accuracy", "chance"),
    "accuracy_centred": ("accuracy, centred by language", "chance"),
    "parallel": ("cosine between offsets", "parallel_chance"),
}


def _draw_purity(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots(f"Neighbour purity, {chart.options['space']} vectors", _CURVES)
    column = chart.options["by"]
    draw_layer_curves(chart, axes, "purity", () if column else ("column",), reference=("chance", "chance"))
    axes.set_ylabel(f"purity of {column}" if column else "purity")
    chart.explain(f"The share of a token's {NEIGHBOURS} nearest tokens that share its {column or 'value in a column'}.")


def _draw_languages(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots("Variance between languages", _CURVES)
    draw_layer_curves(chart, axes, "share", reference=("chance", "chance"))
    axes.set_ylabel("share of variance")


def _draw_retrieval(chart: Chart, table: pa.Table) -> None:
    measures = chart.measures(list(_RETRIEVAL))
    subject = "Parallel translations" if measures == ["parallel"] else "Translation retrieval"
    size = _CURVES if len(measures) < 3 else (2.25, 2)
    for axes, measure in zip(chart.plots(subject, size, len(measures)), measures, strict=True):
        quantity, chance = _RETRIEVAL[measure]
        # Offsets are as parallel one way as the other, so on their own they get one curve for both.
        once: dict[str, Any] = {"narrow": _one_direction, "name": "{} ↔ {}".format} if measures == ["parallel"] else {}
        draw_layer_curves(chart, axes, measure, ("source", "target"), reference=(chance, "chance"), **once)
        axes.set_ylabel(quantity)


def _one_direction(table: pa.Table) -> pa.Table:
    return table.filter(pc.less(table["source"], table["target"]))


def _draw_lengths(chart: Chart, table: pa.Table) -> None:
    layer = distinct(table, "layer")[-1]
    (axes,) = chart.plots(f"Row purity by length, layer {layer}, {chart.options['space']} vectors", _CURVES)
    for (run, own), colour in zip(chart.tables, itertools.cycle(COLOURS)):
        part = where(own, "layer", layer)
        name = chart.name_of(run) if len(chart.tables) > 1 else "purity"
        lengths = numbers(part, "length")
        axes.plot(lengths, numbers(part, "purity"), "o-", color=colour, label=name)
        axes.plot(lengths, numbers(part, "most"), "--", color="0.5", linewidth=1, label="the most possible")
        axes.plot(lengths, numbers(part, "chance"), ":", color=colour, linewidth=1, label="chance")
    axes.set(xlabel="tokens in the row", ylabel="purity of row")
    chart.legend(axes)


def _draw_alignment(chart: Chart, table: pa.Table) -> None:
    row, other = table["row"][0], table["other_row"][0]
    layer = chart.options["layer"] or chart.run.layers[-1]
    (axes,) = chart.plots(f"Row {row} and its translation, layer {layer}", (4.5, 4))
    width = len(distinct(table, "other_position"))
    labels = table["token"].to_pylist()[::width], table["other_token"].to_pylist()[:width]
    draw_matrix(axes, numbers(table, "cosine"), *labels, f"cosine between {chart.options['space']} vectors")
    y, x = np.divmod(np.flatnonzero(table["mutual"].to_numpy()), width)
    axes.scatter(x, y, 7, "white", edgecolors="black", linewidths=0.5, label="mutual best match")
    axes.set(xlabel=f"row {other}", ylabel=f"row {row}")
    chart.legend(axes)


def _draw_cka(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots("Layer against layer", (3.3, 2.8))
    layers = distinct(table, "layer")
    draw_matrix(axes, numbers(table, "cka"), layers, layers, "linear CKA", vmin=0, vmax=1)
    axes.set(xlabel="layer", ylabel="layer")
    chart.explain(f"Over {table['tokens'][0].as_py():,} tokens.")


def _structure(run: Run, by: str | None, **options: Any) -> pa.Table:
    return run.structure([by] if by else None, **options)


def _alignment(run: Run, row: int | None, layer: str | None, **options: Any) -> pa.Table:
    if row is None:
        sentences = Sentences.of(run.store)
        first = sentences.pairs(*sentences.directions()[0])[0][0]
        row = int(run.store.token_rows[sentences.index[np.argmax(sentences.of_token == first)]])
    return run.alignment(row, layer or run.layers[-1], **options)


REPORTS = {
    "structure": Report(
        "Neighbour purity: how often a token's neighbours share its language, word and so on",
        _structure,
        _draw_purity,
        ("by", "space", "include_massive"),
        draws=("overlay",),
    ),
    "lengths": Report(
        "How often a token's neighbours share its row, by the row's length",
        partial(at_layer, Run.purity_by_length),
        _draw_lengths,
        ("layer", "space", "include_massive"),
        draws=("overlay",),
    ),
    "languages": Report(
        "The share of each layer's variance that lies between languages",
        Run.language_variance,
        _draw_languages,
        ("include_massive",),
        draws=("overlay",),
    ),
    "retrieval": Report(
        "How often a sentence's nearest sentence in another language is its translation",
        Run.retrieval,
        _draw_retrieval,
        ("include_massive",),
        draws=("measure", "overlay"),
    ),
    "alignment": Report(
        "The cosine between each token of a row and each of its translation",
        _alignment,
        _draw_alignment,
        ("row", "layer", "space", "include_massive"),
    ),
    "cka": Report(
        "Linear CKA between every two layers",
        Run.cka,
        _draw_cka,
        ("include_massive",),
    ),
}
