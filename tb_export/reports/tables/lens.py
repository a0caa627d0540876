"""The logit lens."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.errors import RunError
from tb_export.reports.charts import Chart
from tb_export.reports.drawing import colour_scale, draw_colour_bar, numbers
from tb_export.reports.report import Report, distinct, model_subject, where
from tb_export.run import Run

# A cell must hold a token, so a longer text goes on in another plot below.
_POSITIONS_IN_A_PLOT = 10
_MOST_POSITIONS = 100
_LONGEST_TOKEN = 11
_HOW_TO_READ = {
    "causal": "A cell predicts the token after its input token.",
    "masked": "A cell predicts its masked token. Grey cells are no predictions: the model sees those tokens.",
    "permutation": "A cell predicts its masked token, from XLNet's query stream.",
}


def lens_table(
    run: Run,
    model: Any,
    row: int | None,
    text: str | None,
    text_pair: str | None,
    mask: Sequence[int | str],
    positions: str | None,
) -> pa.Table:
    """The columns of `LiveModel.predict`, with the `input` token at each position."""
    subject = model_subject("lens", model, row, text, text_pair, mask)
    tokens = model.tokens(**subject)
    table = model.predict(**subject, positions=_span(positions))
    read = [model.mask_token if token["masked"] else token["token"] for token in tokens.to_pylist()]
    table = table.add_column(2, "input", pa.array(read).take(table["position"]))
    return table.replace_schema_metadata({"language": model.language, "mask_token": model.mask_token or ""})


def _span(positions: str | None) -> list[int] | None:
    if positions is None:
        return None
    ends = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", positions)
    if not (ends and int(ends[1]) <= int(ends[2] or ends[1])):
        raise RunError(f"--positions is {positions!r}. Give one position or a range, such as 6 or 0-19.")
    return list(range(int(ends[1]), int(ends[2] or ends[1]) + 1))


def draw_lens(chart: Chart, table: pa.Table) -> None:
    best = where(table, "rank", 1)
    layers = distinct(best, "layer")
    count = len(best) // len(layers)
    if count > _MOST_POSITIONS:
        raise RunError(f"A chart has room for {_MOST_POSITIONS} of these {count} tokens. Choose some with --positions.")
    probabilities = numbers(best, "probability").reshape(len(layers), count)
    tokens = best["token"].to_pylist()
    inputs = [f"{line['input']} ({line['position']})" for line in best[:count].to_pylist()]
    plots = math.ceil(count / _POSITIONS_IN_A_PLOT)
    width = math.ceil(count / plots)
    size = max(3.3, 0.6 + 0.6 * width), 0.7 + 0.22 * len(layers)
    source = None if chart.options["text"] is None else chart.run.manifest.model.name  # a text is from no corpus
    grid = chart.plots("Logit lens: the likeliest token at each layer", size, plots, columns=1, source=source)
    scale = colour_scale(probabilities, 0, 1)
    # Where the model can see its answer, a colour would make a confident prediction of it.
    mask_token = table.schema.metadata[b"mask_token"].decode()
    seen = [bool(mask_token) and token != mask_token for token in best["input"][:count].to_pylist()]
    shades = np.where(seen, np.nan, probabilities)
    for axes, first in zip(grid, range(0, count, width), strict=True):
        shown = range(first, min(first + width, count))
        edges = np.arange(first, shown.stop + 1) - 0.5, np.arange(len(layers) + 1) - 0.5
        axes.pcolormesh(*edges, shades[:, shown], norm=scale.norm, cmap=scale.cmap, edgecolors="white", lw=0.3)
        for place in range(len(layers)):
            for position in shown:
                probability = probabilities[place, position]
                colour = "black" if seen[position] or probability > 0.55 else "white"
                style = {"ha": "center", "color": colour, "fontsize": 5.5}
                axes.text(position, place, _short(tokens[place * count + position]), va="bottom", **style)
                axes.text(position, place + 0.06, f"{probability:.2f}", va="top", **style)
        axes.set(xlim=(first - 0.5, first + width - 0.5), ylim=(len(layers) - 0.5, -0.5), ylabel="layer")
        axes.set_yticks(range(len(layers)), layers)
        axes.set_xticks(shown, inputs[first : shown.stop], rotation=30, ha="right", rotation_mode="anchor")
        axes.spines[:].set_visible(False)
    grid[-1].set_xlabel("input token (position)")
    chart.explain(_HOW_TO_READ[table.schema.metadata[b"language"].decode()])
    draw_colour_bar(grid, scale, "probability", below=True)


def _short(token: str) -> str:
    return token if len(token) <= _LONGEST_TOKEN else token[: _LONGEST_TOKEN - 1] + "…"


REPORTS = {
    "lens": Report(
        "The logit lens: a language model's five likeliest tokens at each layer and position",
        lens_table,
        draw_lens,
        ("model", "row", "text", "text_pair", "mask", "positions"),
    ),
}
