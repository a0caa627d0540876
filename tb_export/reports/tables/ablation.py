"""Context ablations: one that is named itself, or those of a run's model that lie beside the run."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.ablation.descriptions import label_of
from tb_export.analysis.ablation.result import MODELS, Ablation
from tb_export.base.arrays import Floats
from tb_export.errors import NotApplicableError, RunError
from tb_export.reports.charts import Chart
from tb_export.reports.curves import INTERVAL
from tb_export.reports.drawing import COLOURS, bars_size, draw_curve, draw_matrix, numbers
from tb_export.reports.report import Report, distinct, filled, where
from tb_export.run import Run
from tb_export.store.ablation import FIXED, TRAINED, Folder

_MODEL_NAMES = {FIXED: "one fixed model", TRAINED: "a copy trained for each"}
_EMPTY = "empty"
_PALE = 0.35
_PAGE = 6.75  # inches


def _results(subject: Run | Ablation) -> list[Ablation]:
    if isinstance(subject, Ablation):
        return [subject]
    results = []
    for path in sorted(subject.path.resolve().parent.glob("*")):
        with contextlib.suppress(RunError, OSError):  # a neighbour's faults are not this run's
            if Folder(path).events.exists() and (result := Ablation(path)).record.model == subject.manifest.model.name:
                results.append(result)
    return results


def _gather(
    table_of: Callable[[Ablation], pa.Table], subject: Run | Ablation, range: str | None, ablation: str | None = None
) -> pa.Table:
    """With `ablation`, only that one and the empty context that it is measured against."""
    tables = []
    for result in _results(subject):
        try:
            table = table_of(result)
        except NotApplicableError:
            if result is subject:
                raise
        else:
            tables.append(table.add_column(0, "result", pa.repeat(result.path.name, len(table))))
    if not tables:
        assert isinstance(subject, Run)
        raise NotApplicableError(
            f"No ablation beside this run gives that table, and the information lost needs a causal model. "
            f"Make one in the same --logdir: tb-export ablate --model {subject.manifest.model.name} corpus.txt"
        )
    table = pa.concat_tables(tables)
    if ablation is not None:
        if ablation not in (names := distinct(table, "ablation")):
            raise RunError(f"There is no --ablation {ablation!r}. Choose from {', '.join(names)}.")
        table = table.filter(np.isin(table["ablation"].to_pylist(), [ablation, _EMPTY]))
    return table if range is None else where(table, "range", range)


def _plots(chart: Chart, subject: str, size: tuple[float, float], table: pa.Table) -> Iterator[tuple[Any, pa.Table]]:
    """A plot for each result and range, with its part of the table."""
    records = {result.path.name: result.record for result in _results(chart.run)}
    results = distinct(table, "result")
    sources = [f"{records[name].model} on {records[name].corpus} ({name})" for name in results]
    parts = list(itertools.product(results, distinct(table, "range")))
    for axes, (result, reach) in zip(
        chart.plots(subject, size, len(parts), int(_PAGE / size[0]), "\n".join(sources)), parts, strict=True
    ):
        targets = records[result].targets
        first, last = (1, targets // 2) if reach == "mid" else (targets // 2 + 1, targets)
        title = f"{reach} range: targets {first} to {last}"
        axes.set_title(f"{result}\n{title}" if len(results) > 1 else title)
        yield axes, where(where(table, "result", result), "range", reach)


def _draw_information(chart: Chart, table: pa.Table) -> None:
    from matplotlib.patches import Patch

    models = distinct(table, "model")
    width, height = bars_size(len(distinct(table, "ablation")) * len(models))
    # One very wide interval must not flatten every bar.
    ends = np.concatenate([[0, 1], *(numbers(table, f"share{end}") for end in ("", *INTERVAL))])
    reach = 2 * np.nanmax([1, *np.abs(numbers(table, "share"))])
    low, high = np.clip([np.nanmin(ends), np.nanmax(ends)], -reach / 2, reach)
    chart.explain("0 is as good as the untouched context, and 1 as bad as no context.")
    if filled(table, "share_low"):
        chart.explain("Lines: 95% intervals.")
    for axes, part in _plots(chart, "Information lost under each ablation", (width, height + 0.4), table):
        own = distinct(part, "model")
        order = where(part, "model", own[-1]).sort_by("share")["ablation"].to_pylist()
        thickness = 0.8 / len(own)
        for index, model in enumerate(own):
            entries = where(part, "model", model)
            places = np.array([order.index(name) for name in entries["ablation"].to_pylist()], float)
            places += (index + 0.5) * thickness - 0.4
            colour = COLOURS[4 - 3 * index]
            bars = axes.barh(places, numbers(entries, "share"), thickness, color=colour)
            for bar in itertools.compress(bars, np.isnan(numbers(entries, "share_low"))):
                bar.set_alpha(_PALE)
            if len(models) > 1:
                chart.keys[_MODEL_NAMES[model]] = Patch(color=colour)
            _draw_intervals(chart, axes, places, entries, low, high)
        margin = 0.04 * (high - low)
        axes.set(xlim=(low - margin, high + margin), xlabel="share of the information lost")
        axes.set(yticks=range(len(order)), yticklabels=list(map(label_of, order)), ylim=(len(order) - 0.4, -0.8))
        axes.axvline(0, color="0.5", linewidth=0.5)
    for model in models:
        chart.explain(MODELS[model])
    for entry in table.filter(table["note"].is_valid()).to_pylist():
        consequence = "Left out" if entry["share"] is None else "Pale bars may be noise"
        chart.explain(f"{consequence}: {entry['note']}.")


def _draw_intervals(chart: Chart, axes: Any, places: Floats, table: pa.Table, low: float, high: float) -> None:
    """An end that lies outside `low` to `high` is an arrowhead, with its number."""
    starts, ends = (numbers(table, f"share{end}") for end in INTERVAL)
    axes.hlines(places, starts.clip(low, high), ends.clip(low, high), color="black", linewidth=0.7)
    for values, limit, arrow, side in ((starts, low, "<", "left"), (ends, high, ">", "right")):
        clipped = (values < low) | (values > high)
        axes.plot(values[~clipped], places[~clipped], "|", color="black", markeredgewidth=0.7)
        for value, place in zip(values[clipped], places[clipped], strict=True):
            axes.plot(limit, place, arrow, color="black")
            text = f"{value:.1f}".replace("-", "−")
            shift = (3 if side == "left" else -3, 0)
            paper = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            axes.annotate(
                text, (limit, place), shift, textcoords="offset points", ha=side, va="center", size=6, bbox=paper
            )
            chart.explain("An arrowhead marks an interval that runs past the axis, to the number beside it.")


def _draw_movement(chart: Chart, table: pa.Table) -> None:
    if chart.options["ablation"]:
        _draw_distances(chart, table)
    else:
        highest = np.nanmax([1, *numbers(table, "share")])
        for axes, part in _plots(chart, "How far the targets' vectors move", (4.8, 3), table):
            labels = list(map(label_of, distinct(part, "ablation"))), distinct(part, "layer")
            quantity = "movement, as a share of that with no context"
            draw_matrix(axes, numbers(part, "share"), *labels, quantity, 0, highest)
            axes.set_xlabel("layer")
        if table["share"].null_count:
            chart.explain("Grey: no context reaches that layer.")
    chart.explain(MODELS[FIXED])


def _draw_distances(chart: Chart, table: pa.Table) -> None:
    chosen = chart.options["ablation"]
    for axes, part in _plots(chart, f"Movement under {label_of(chosen)}", (3.3, 2.3), table):
        for name in dict.fromkeys([chosen, _EMPTY]):
            if len(own := where(part, "ablation", name)):
                draw_curve(
                    axes, own, "distance", band=INTERVAL, label=label_of(name), color="C1" if name == _EMPTY else "C0"
                )
        axes.set_ylabel("cosine distance")
        chart.legend(axes)
    chart.explain("Bands: 95% intervals.")


REPORTS = {
    "ablation": Report(
        "The share of the context's information that each ablation loses",
        partial(_gather, Ablation.information),
        _draw_information,
        ("range",),
    ),
    "movement": Report(
        "How far each ablation moves the target tokens' vectors, by layer",
        partial(_gather, Ablation.movement),
        _draw_movement,
        ("range", "ablation"),
    ),
}
