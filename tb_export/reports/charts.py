"""What the reports' charts share."""

import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tb_export.base.arrays import Floats
from tb_export.base.wording import visible

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.ticker import Formatter

# Fonts for scripts that matplotlib's own lacks, of which each system has some.
_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Yu Gothic", "Microsoft YaHei", "Arial Unicode MS")


def chart_bytes(draw: Callable[["Figure"], None], form: str) -> bytes:
    from matplotlib import font_manager, style
    from matplotlib.figure import Figure

    installed = font_manager.get_font_names()
    settings = {
        "font.family": ["DejaVu Sans", *(font for font in _FONTS if font in installed)],
        "svg.fonttype": "none",
        "text.parse_math": False,  # $ is a token
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    content = io.BytesIO()
    with style.context(["tableau-colorblind10", settings]):
        figure = Figure(layout="constrained")
        draw(figure)
        _show_control_characters(figure)
        figure.savefig(content, format=form, dpi=150, bbox_inches="tight")
    return content.getvalue()


def _show_control_characters(figure: "Figure") -> None:
    """As escapes, since matplotlib's font has no pictures for them. Only a title may have several lines."""
    from matplotlib.text import Text
    from matplotlib.ticker import FixedFormatter, FuncFormatter

    titles = [*figure.texts, *(axes.title for axes in figure.axes)]
    for text in figure.findobj(Text):
        lines = text.get_text().split("\n") if text in titles else [text.get_text()]
        text.set_text("\n".join(visible(line, pictures=False) for line in lines))
    # Tick labels are written afresh when the figure is drawn.
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(formatter := axis.get_major_formatter(), FixedFormatter | FuncFormatter):
                axis.set_major_formatter(partial(_tick_label, formatter))


def _tick_label(formatter: "Formatter", value: float, position: int | None) -> str:
    return visible(str(formatter(value, position)), pictures=False)


def numbers(table: pa.Table, name: str) -> Floats:
    values: Floats = table[name].to_numpy().astype(float)
    return values


def label_layers(axes: Any, layers: list[str]) -> None:
    step = 1 + len(layers) // 16
    axes.set_xticks(range(0, len(layers), step), layers[::step])
    axes.set_xlabel("layer")
    if layers[0] == "lookup":  # centred, it would run into layer 0
        axes.get_xticklabels()[0].set_horizontalalignment("right")
