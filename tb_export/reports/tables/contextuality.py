"""Contextuality by layer, by word and by dimension."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tb_export.analysis.contextuality.curves import MEASURES
from tb_export.base.arrays import codes
from tb_export.errors import NotApplicableError
from tb_export.options.report import ReportOptions
from tb_export.reports.charts import label_layers, numbers
from tb_export.reports.report import Report
from tb_export.run import Run
from tb_export.store.norms import OUTLIER_RATIO

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS_AT_EACH_END = 20
_KINDS_OF_TOKEN = {"ordinary": "ordinary tokens", "massive": "massive tokens", "special": "special or unknown tokens"}
_TITLES = {
    "anisotropy": "Anisotropy",
    "self_similarity": "Self-similarity",
    "intra_similarity": "Intra-sentence similarity",
    "mev": "MEV (uncentred)",
    "mev_centred": "MEV (centred)",
    "mev_truncated_svd": "MEV (truncated SVD)",
}


def draw_curves(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    figure.set_size_inches(13, 7)
    figure.suptitle(f"{run.path.name}{', standardised' * options.standardised} (bands: middle half of words or rows)")
    layers = codes(table["layer"])[1]
    for axes, name in zip(figure.subplots(2, 3).flat, MEASURES, strict=True):
        for start in range(0, len(table), len(layers)):
            part = table.slice(start, len(layers))
            group = f"{options.by} = {part[0][0]}, " if options.by else ""
            colour = axes.plot(numbers(part, name), "o-", markersize=3, label=f"{group}raw")[0].get_color()
            band = (numbers(part, f"{name}_q{quartile}") for quartile in (1, 3))
            axes.fill_between(range(len(layers)), *band, color=colour, alpha=0.15, linewidth=0)
            if name != "anisotropy":
                axes.plot(numbers(part, f"{name}_adjusted"), "--", color=colour, label=f"{group}adjusted")
        axes.set_title(_TITLES[name])
        axes.set_ylabel("share of variance" if name.startswith("mev") else "mean cosine")
        label_layers(axes, layers)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)


def draw_words(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError("No word occurs in 5 different rows, so there is none to draw. Export more rows.")
    figure.set_size_inches(10, 6)
    figure.suptitle(f"{run.path.name}, layer {table['layer'][0]}{', standardised' * options.standardised}")
    count = min(_WORDS_AT_EACH_END, (len(table) + 1) // 2)
    ends = {"Most context-dependent": table[:count], "Least context-dependent": table[::-1][:count]}
    for axes, (title, part) in zip(figure.subplots(1, 2, sharex=True), ends.items(), strict=True):
        axes.barh(range(len(part)), numbers(part, "self_similarity"), tick_label=part["token"].to_pylist())
        axes.invert_yaxis()
        axes.set(title=title, xlabel="self-similarity")


def draw_dimensions(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    figure.set_size_inches(10, 5)
    axes, layers = figure.subplots(), codes(table["layer"])[1]
    parts = np.nan_to_num(numbers(table, "contribution")).reshape(len(layers), -1)
    dimensions = table["dimension"].to_numpy().reshape(parts.shape)
    axes.bar(
        range(len(layers)), numbers(table, "anisotropy")[:: parts.shape[1]], color="0.88", label="all other dimensions"
    )
    for rank, (height, top) in enumerate(zip(parts.T, parts.cumsum(1).T, strict=True)):
        bars = axes.bar(range(len(layers)), height, bottom=top - height, label=f"rank {rank + 1}")
        axes.bar_label(
            bars, np.where(height > 0.03, dimensions[:, rank].astype(str), ""), label_type="center", color="w"
        )
    axes.set(title=f"{run.path.name}: the dimensions behind each layer's anisotropy", ylabel="anisotropy")
    axes.legend(frameon=False)
    label_layers(axes, layers)


def draw_norms(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    figure.set_size_inches(8, 4.5)
    axes = figure.add_subplot(title=run.path.name, ylabel="largest norm / the layer's median", yscale="log")
    for kind, label in _KINDS_OF_TOKEN.items():
        if table[f"largest_{kind}"].null_count < len(table):
            axes.plot(numbers(table, f"largest_{kind}"), "o-", markersize=3, label=label)
    axes.axhline(OUTLIER_RATIO, linestyle="--", color="0.5", label=f"threshold ({OUTLIER_RATIO})")
    axes.legend(frameon=False)
    label_layers(axes, table["layer"].to_pylist())


def draw_massive(figure: "Figure", run: Run, options: ReportOptions, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError("No token of this run is massive, so there is none to draw. --table norms shows that.")
    counts = table.group_by("token").aggregate([([], "count_all")]).sort_by([("count_all", "descending")])
    shown = counts[:_WORDS_AT_EACH_END]
    figure.set_size_inches(8, 1.5 + 0.25 * len(shown))
    axes = figure.add_subplot(title=f"{run.path.name}: the commonest massive tokens", xlabel="massive occurrences")
    axes.barh(range(len(shown)), numbers(shown, "count_all"), tick_label=shown["token"].to_pylist())
    axes.invert_yaxis()


REPORTS = {
    "contextuality": Report(
        lambda run, options: run.contextuality(
            options.by, options.standardised, spread=True, include_massive=options.include_massive
        ),
        draw_curves,
        ("layer", "anisotropy", "self_similarity", "intra_similarity", "mev", "mev_centred", "mev_truncated_svd"),
        takes=("by", "standardised", "include_massive"),
    ),
    "words": Report(
        lambda run, options: run.words(options.layer, options.standardised, include_massive=options.include_massive),
        draw_words,
        ("token", "layer", "occurrences", "self_similarity", "self_similarity_adjusted", "mev", "mev_adjusted"),
        takes=("layer", "standardised", "include_massive"),
    ),
    "dimensions": Report(
        lambda run, options: run.dimensions(include_massive=options.include_massive),
        draw_dimensions,
        takes=("include_massive",),
    ),
    "norms": Report(lambda run, options: run.norms(), draw_norms),
    "massive": Report(
        lambda run, options: run.massive_tokens(), draw_massive, ("token", "row", "position", "layer", "norm", "ratio")
    ),
}
