"""Which words and which heads made a prediction."""

from typing import Any

import pyarrow as pa

from tb_export.analysis.predictions.attributions import (
    Explanation,
    Patching,
    describe_gradient_totals,
    gradient_totals,
    scale_end,
    word_scores,
)
from tb_export.errors import RunError
from tb_export.reports.charts import Chart, row_name
from tb_export.reports.drawing import colour_scale, draw_head_map, draw_token_bars, numbers
from tb_export.reports.report import Report, model_subject
from tb_export.run import Run

_SUBJECT = ("model", "row", "text", "text_pair", "mask")
_TARGET = ("target", "foil", "token")
# The ends of the panels' diverging scale.
_FOR, _AGAINST = "#c43c3c", "#327cb7"


def _arguments(table: str, options: dict[str, Any]) -> dict[str, Any]:
    subject = model_subject(table, *(options[name] for name in _SUBJECT))
    return subject | {"target": options["target"], "foil": options["foil"], "position": options["token"]}


def _explanation(run: Run, **options: Any) -> pa.Table:
    arguments = _arguments("explanation", options)
    return options["model"].explain(**arguments)


def _patching(run: Run, contrast: str | None, contrast_pair: str | None, **options: Any) -> pa.Table:
    arguments = _arguments("patching", options)
    if contrast is None:
        raise RunError("Patching needs a second text, of as many tokens. Give it with --contrast.")
    return options["model"].patch_heads(contrast=contrast, contrast_pair=contrast_pair, **arguments)


def _word_gradients(run: Run, row: int | None) -> pa.Table:
    return gradient_totals(run.store, row or 0)


def _titles(chart: Chart, subject: str) -> tuple[str, str | None]:
    """The subject with its row, and the source. A text is from no corpus."""
    if chart.options.get("text") is not None:
        return subject, chart.run.manifest.model.name
    return f"{subject}, {row_name(chart.run, chart.options['row'] or 0)}", None


def _draw_words(chart: Chart, table: pa.Table, subject: str, quantity: str) -> None:
    words = word_scores(table)
    scores = numbers(words, "score")
    subject, source = _titles(chart, subject)
    bars = draw_token_bars(chart, subject, words["word"].to_pylist(), scores, quantity, source)
    for bar, score in zip(bars, scores, strict=True):
        bar.set_color(_FOR if score > 0 else _AGAINST)
    for axes in chart.figure.axes:
        axes.axhline(0, color="black", linewidth=0.5)


def _draw_explanation(chart: Chart, table: pa.Table) -> None:
    facts = Explanation.of(table)
    _draw_words(chart, table, f"Words for and against “{facts.target}”", "integrated gradients")
    chart.explain(facts.summary)
    if facts.doubt:
        chart.explain(facts.doubt)


def _draw_word_gradients(chart: Chart, table: pa.Table) -> None:
    _draw_words(chart, table, "Attention × gradient by word", "attention × gradient")
    chart.explain(describe_gradient_totals(chart.run.store))


def _draw_patching(chart: Chart, table: pa.Table) -> None:
    subject, source = _titles(chart, "Head patching")
    (axes,) = chart.plots(subject, (3.3, 3), source=source)
    end = scale_end(table["effect"])
    scale = colour_scale(numbers(table, "effect"), -end, end, "RdBu")  # red is for the target, as for words
    draw_head_map(axes, table, "effect", "change in the logit", scale=scale)
    chart.explain("A cell is the change when that head alone gets its output on the contrast.")
    chart.explain("Red heads work for the target, and blue heads against it.")
    chart.explain(Patching.of(table).summary)


REPORTS = {
    "explanation": Report(
        "Which words made a prediction: each token's integrated gradients",
        _explanation,
        _draw_explanation,
        (*_SUBJECT, *_TARGET),
        remarks=lambda table: [Explanation.of(table).summary],
    ),
    "patching": Report(
        "Which heads made a prediction: each one's effect when it is patched from a contrast",
        _patching,
        _draw_patching,
        (*_SUBJECT, *_TARGET, "contrast", "contrast_pair"),
        remarks=lambda table: [Patching.of(table).summary],
    ),
    "word_gradients": Report(
        "A row's attention × gradient, summed for each token and word", _word_gradients, _draw_word_gradients, ("row",)
    ),
}
