"""Contextuality by layer, by word type and by dimension."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.contextuality.curves import MEASURES, Settings, word_curve
from tb_export.analysis.contextuality.occurrences import compare_occurrences
from tb_export.base.wording import listed
from tb_export.errors import NotApplicableError, RunError
from tb_export.reports.charts import Chart
from tb_export.reports.curves import DASHES, QUARTILES, draw_layer_curves
from tb_export.reports.drawing import (
    COLOURS,
    bars_size,
    draw_bars,
    draw_curve,
    draw_matrix,
    label_layers,
    layer_places,
    numbers,
)
from tb_export.reports.report import Report, commonest, distinct, filled, where
from tb_export.reports.titles import LARGEST_NORMS, TITLES, quantity_of
from tb_export.run import Run
from tb_export.store.norms import OUTLIER_RATIO

_BARS = 20
_BEFORE = 10  # characters of an occurrence's label; what follows it fills the rest
_NAMED_DIMENSIONS = 6
_ADJUSTED = tuple(f"{name}_adjusted" for name in MEASURES[1:])
_NO_WORDS = "No word occurs in 5 different rows, so there is none to draw. Export more rows."
_WORD = ("word", "token_id", "by", "standardised", "include_massive")


def _subject(chart: Chart, subject: str) -> str:
    return f"{subject}, standardised" if chart.options["standardised"] else subject


def _split(chart: Chart, table: pa.Table) -> dict[str, Any]:
    """What gives `draw_layer_curves` a curve for each value of --by."""
    by = chart.options["by"]
    return {"split": table.column_names[:1], "name": lambda value: f"{by} = {value}"} if by else {}


def _largest_groups(chart: Chart, table: pa.Table) -> pa.Table:
    """Where runs are overlaid, only as many values of --by as dashes can tell apart."""
    by = chart.options["by"]
    if not by or len(chart.tables) == 1:
        return table
    sizes: Counter[str] = Counter()
    for _, own in chart.tables:
        sizes.update(dict(zip(own[0].to_pylist(), own["tokens"].to_pylist(), strict=True)))
    if len(sizes) > len(DASHES):
        chart.explain(f"Only the {len(DASHES)} values of {by} with most tokens, of {len(sizes)}.")
    largest = dict(sizes.most_common(len(DASHES)))
    return table.filter([value in largest for value in table[0].to_pylist()])


def _draw_curves(chart: Chart, table: pa.Table) -> None:
    """The chosen measures, or else every raw one beside its adjusted one."""
    names = chart.measures([*MEASURES, *_ADJUSTED], default=MEASURES)
    band = () if chart.options["no_spread"] else QUARTILES
    narrow = partial(_largest_groups, chart)
    subject = TITLES[names[0]].title if len(names) == 1 else "Contextuality"
    size = (3.3, 2.1) if len(names) < 3 else (2.25, 1.8)
    for axes, name in zip(chart.plots(_subject(chart, subject), size, len(names), 3), names, strict=True):
        with_adjusted = not chart.options["measure"] and name != "anisotropy"
        reference = (f"{name}_adjusted", "adjusted for anisotropy") if with_adjusted else None
        draw_layer_curves(chart, axes, name, band=band, reference=reference, narrow=narrow, **_split(chart, table))
        axes.set_ylabel(quantity_of(name))
    if band:
        spreads = dict.fromkeys(TITLES[name].spread_over for name in names)
        chart.explain(f"Lines: the mean. Bands: the middle half of {' or '.join(spreads)}.")
    if filled(table, "note") and any(table[name].null_count for name in names):
        for note in table["note"].drop_null().unique().to_pylist():
            chart.explain(f"Gap at layer {listed(distinct(where(table, 'note', note), 'layer'), 4)}: {note}.")


def _draw_words(chart: Chart, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError(_NO_WORDS)
    count = min(_BARS, (len(table) + 1) // 2)
    ends = {"Most context-dependent": table[:count], "Least context-dependent": table[::-1][:count]}
    subject = _subject(chart, f"Word types at layer {table['layer'][0]}")
    for axes, (title, part) in zip(chart.plots(subject, bars_size(count), 2, sharex=True), ends.items(), strict=True):
        labels = part["token"].to_pylist()
        if chart.options["by"]:
            labels = [f"{label} ({value})" for label, value in zip(labels, part[0].to_pylist(), strict=True)]
        draw_bars(axes, labels, numbers(part, "self_similarity"), quantity_of("self_similarity"))
        axes.set_title(title)


def _token_id(run: Run, word: str | None, token_id: int | None, **options: Any) -> int:
    """By default, the most context-dependent word type's."""
    if token_id is not None:
        if word is not None:
            raise RunError("--word and --token-id both name the word type. Give one of them.")
        return token_id
    found = run.words(**options) if word is None else where(run.tokens, "token", word)
    if not len(found):
        if word is None:
            raise NotApplicableError(_NO_WORDS)
        raise RunError(f"This run has no token {word!r}. Give a --word as the table words spells it.")
    return int(found["token_id"][0].as_py())


def _word(run: Run, word: str | None, token_id: int | None, **options: Any) -> pa.Table:
    store = run.store.including_massive(options["include_massive"])
    chosen = _token_id(run, word, token_id, **options)
    return word_curve(store, Settings(options["standardised"]), chosen, options["by"])


def _draw_word(chart: Chart, table: pa.Table) -> None:
    """A second measure is dotted beside the first."""
    offered = [name for name in (*MEASURES, *_ADJUSTED) if name in table.column_names]
    first, *others = chart.measures(offered, default=["self_similarity", "mev"])
    if len(others) > 1:
        raise RunError("A word's figure has room for two measures. Give --measure once or twice.")
    (axes,) = chart.plots(_subject(chart, f"“{table['token'][0]}” by layer"), (3.3, 2.1))
    reference = (others[0], quantity_of(others[0])) if others else None
    split = _split(chart, table) or {"name": lambda: quantity_of(first) if others else ""}
    draw_layer_curves(chart, axes, first, reference=reference, **split)
    axes.set_ylabel(" and ".join(map(quantity_of, [first, *others])))


def _occurrences(
    run: Run, word: str | None, token_id: int | None, layer: str | None, value: str | None, **options: Any
) -> dict[str, Any]:
    by = options["by"]
    if value is not None and by is None:
        raise RunError("--value is a value of a column. Name that column with --by.")
    store = run.store.including_massive(options["include_massive"])
    chosen = _token_id(run, word, token_id, **options)
    group = (by, value or "") if by else None
    return compare_occurrences(store, chosen, layer or run.layers[-1], options["standardised"], group)


def _occurrences_table(run: Run, **options: Any) -> pa.Table:
    return _occurrences(run, **options)["table"]


def _draw_occurrences(chart: Chart, table: pa.Table) -> None:
    options = chart.options
    found = _occurrences(chart.run, **options)
    group = f" where {options['by']} = {options['value'] or ''}" if options["by"] else ""
    subject = f"Occurrences of “{table['token'][0]}”{group} at layer {options['layer'] or chart.run.layers[-1]}"
    (axes,) = chart.plots(_subject(chart, subject), (4.8, 3.3))
    rows = list(map(str, table["row"].to_pylist()))
    uses = list(map(_use_label, table.to_pylist()))
    axes.set(xlabel="row")
    draw_matrix(axes, found["cosines"], uses, rows, "cosine", min(0.99, float(found["cosines"].min())), 1)
    chart.explain("Similar occurrences stand together.")
    if found["total"] > len(table):
        chart.explain(f"An even sample of {len(table)} of the {found['total']:,}.")


def _use_label(use: dict[str, Any]) -> str:
    before = use["before"] if len(use["before"]) <= _BEFORE else f"…{use['before'][1 - _BEFORE :]}"
    return f"{use['row']}: {before}«{use['text']}»{use['after']}"


def _draw_dimensions(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots("The dimensions behind each layer's anisotropy", (4.5, 2.2))
    layers = distinct(table, "layer")
    ranks = len(table) // len(layers)
    places = np.repeat(layer_places(layers), ranks)
    parts = np.nan_to_num(numbers(table, "contribution"))
    bottoms = np.nan_to_num(numbers(table, "cumulative")) - parts
    dimensions = table["dimension"].to_numpy()
    strongest = list(dict.fromkeys(dimensions[np.argsort(-parts, kind="stable")]))[:_NAMED_DIMENSIONS]
    kinds = [(f"dimension {one}", dimensions == one, colour) for one, colour in zip(strongest, COLOURS, strict=False)]
    kinds.append(("others of the top five", ~np.isin(dimensions, strongest), "0.55"))
    for label, chosen, colour in kinds:
        if chosen.any():
            axes.bar(places[chosen], parts[chosen], bottom=bottoms[chosen], color=colour, label=label)
    axes.bar(places[::ranks], numbers(table, "anisotropy")[::ranks], color="0.85", label="all the rest", zorder=0)
    axes.use_sticky_edges = False
    axes.set(ylabel="anisotropy", ylim=(np.nanmin([0, *numbers(table, "anisotropy")]), None))
    label_layers(axes, layers, layer_places(layers))
    chart.legend(axes)


def _draw_norms(chart: Chart, table: pa.Table) -> None:
    (axes,) = chart.plots("The largest norms by layer", (3.3, 2.1))
    axes.set(ylabel="largest norm / the layer's median", yscale="log")
    # The default labels of a log axis are mathtext, which these figures do not parse.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    for (column, label), colour in zip(LARGEST_NORMS.items(), COLOURS, strict=False):
        if filled(table, column):
            draw_curve(axes, table, column, label=label, color=colour)
    axes.axhline(OUTLIER_RATIO, linestyle="--", linewidth=0.8, color="0.5", label=f"massive above {OUTLIER_RATIO}")
    chart.legend(axes)


def _draw_massive(chart: Chart, table: pa.Table) -> None:
    if not len(table):
        raise NotApplicableError("No token of this run is massive, so there is none to draw. --table norms shows that.")
    counts = commonest(table, "token")[:_BARS]
    (axes,) = chart.plots("The commonest massive tokens", bars_size(len(counts)))
    draw_bars(axes, counts["token"].to_pylist(), numbers(counts, "count_all"), "massive occurrences")


REPORTS = {
    "contextuality": Report(
        "Anisotropy, self-similarity, intra-sentence similarity and MEV by layer",
        partial(Run.contextuality, spread=True),
        _draw_curves,
        ("by", "standardised", "include_massive"),
        brief=("layer", *MEASURES),
        draws=("measure", "no_spread", "overlay"),
    ),
    "words": Report(
        "Each word type's self-similarity and MEV at one layer",
        Run.words,
        _draw_words,
        ("layer", "by", "standardised", "include_massive"),
        brief=("token", "layer", "occurrences", "self_similarity", "self_similarity_adjusted", "mev", "mev_adjusted"),
    ),
    "word": Report("One word type's self-similarity and MEV by layer", _word, _draw_word, _WORD, draws=("measure",)),
    "occurrences": Report(
        "One word type's occurrences, and how alike they are",
        _occurrences_table,
        _draw_occurrences,
        (*_WORD, "layer", "value"),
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
