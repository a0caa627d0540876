"""Contextuality by layer, by word type and by dimension."""

from functools import partial

import numpy as np
import pyarrow as pa

from tb_export.analysis.contextuality.curves import MEASURES
from tb_export.errors import NotApplicableError
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import draw_bars, draw_curve, label_layers, numbers
from tb_export.reports.report import Report, commonest, curves_in, distinct, filled
from tb_export.reports.titles import LARGEST_NORMS, MEV_VARIANTS, TITLES, quantity_of
from tb_export.run import Run
from tb_export.store.norms import OUTLIER_RATIO

_BARS = 20


def _subject(chart: Chart) -> str:
    return f"{chart.run.path.name}, standardised" if chart.options["standardised"] else chart.run.path.name


def _draw_curves(chart: Chart, table: pa.Table) -> None:
    by = chart.options["by"]
    plots = chart.plots(f"{_subject(chart)} (bands: middle half of word types or rows)", (4.4, 3.3), len(MEASURES), 3)
    for axes, name in zip(plots, MEASURES, strict=True):
        for part in curves_in(table):
            group = f"{by} = {part[0][0]}, " if by else ""
            colour = draw_curve(axes, part, name, band=("_q1", "_q3"), label=f"{group}raw")
            if name != "anisotropy":
                draw_curve(axes, part, f"{name}_adjusted", "--", color=colour, label=f"{group}adjusted")
        if name in MEV_VARIANTS:
            axes.set(title=quantity_of(name), ylabel="share of variance")
        else:
            axes.set(title=TITLES[name].title, ylabel="mean cosine")
    chart.legend(plots[-1])


def _draw_words(chart: Chart, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError("No word occurs in 5 different rows, so there is none to draw. Export more rows.")
    count = min(_BARS, (len(table) + 1) // 2)
    ends = {"Most context-dependent": table[:count], "Least context-dependent": table[::-1][:count]}
    plots = chart.plots(f"{_subject(chart)}, layer {table['layer'][0]}", (5, 5.5), 2, sharex=True)
    for axes, (title, part) in zip(plots, ends.items(), strict=True):
        draw_bars(axes, part["token"].to_pylist(), numbers(part, "self_similarity"), quantity_of("self_similarity"))
        axes.set_title(title)


def _draw_dimensions(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots(f"{chart.run.path.name}: the dimensions behind each layer's anisotropy", (10, 4.5))
    layers = distinct(table, "layer")
    places = range(len(layers))
    parts = np.nan_to_num(numbers(table, "contribution")).reshape(len(layers), -1)
    dimensions = table["dimension"].to_numpy().reshape(parts.shape)
    axes.bar(places, numbers(table, "anisotropy")[:: parts.shape[1]], color="0.88", label="all other dimensions")
    for rank, (height, top) in enumerate(zip(parts.T, parts.cumsum(1).T, strict=True)):
        bars = axes.bar(places, height, bottom=top - height, label=f"rank {rank + 1}")
        labels = np.where(height > 0.03, dimensions[:, rank].astype(str), "")
        axes.bar_label(bars, labels, label_type="center", color="w")
    axes.set_ylabel("anisotropy")
    axes.legend()
    label_layers(axes, layers)


def _draw_norms(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots(chart.run.path.name, (8, 4))
    axes.set(ylabel="largest norm / the layer's median", yscale="log")
    # The default labels of a log axis are mathtext, which these charts do not parse.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    for column, label in LARGEST_NORMS.items():
        if filled(table, column):
            draw_curve(axes, table, column, label=label)
    axes.axhline(OUTLIER_RATIO, linestyle="--", color="0.5", label=f"threshold ({OUTLIER_RATIO})")
    axes.legend()


def _draw_massive(chart: Chart, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError("No token of this run is massive, so there is none to draw. --table norms shows that.")
    counts = commonest(table, "token")[:_BARS]
    (axes,) = chart.plots(f"{chart.run.path.name}: the commonest massive tokens", (8, 1 + 0.25 * len(counts)))
    draw_bars(axes, counts["token"].to_pylist(), numbers(counts, "count_all"), "massive occurrences")


REPORTS = {
    "contextuality": Report(
        "Anisotropy, self-similarity, intra-sentence similarity and MEV by layer",
        partial(Run.contextuality, spread=True),
        _draw_curves,
        ("by", "standardised", "include_massive"),
        brief=("layer", *MEASURES),
    ),
    "words": Report(
        "Each word type's self-similarity and MEV at one layer",
        Run.words,
        _draw_words,
        ("layer", "by", "standardised", "include_massive"),
        brief=("token", "layer", "occurrences", "self_similarity", "self_similarity_adjusted", "mev", "mev_adjusted"),
    ),
    "dimensions": Report(
        "The 5 dimensions that add most to each layer's anisotropy",
        Run.dimensions,
        _draw_dimensions,
        ("include_massive",),
    ),
    "norms": Report("The median and the largest vector norms by layer", Run.norms, _draw_norms),
    "massive": Report(
        "The tokens whose norms are far above the median",
        Run.massive_tokens,
        _draw_massive,
        brief=("token", "row", "position", "layer", "norm", "ratio"),
    ),
}
