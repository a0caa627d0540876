"""What the reports' charts share."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tb_export.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        figure.savefig(content, format=form, dpi=150, bbox_inches="tight")
    return content.getvalue()


def numbers(table: pa.Table, name: str) -> Floats:
    values: Floats = table[name].to_numpy().astype(float)
    return values


def label_layers(axes: Any, layers: list[str]) -> None:
    step = 1 + len(layers) // 16
    axes.set_xticks(range(0, len(layers), step), layers[::step])
    axes.set_xlabel("layer")
    if layers[0] == "lookup":  # centred, it would run into layer 0
        axes.get_xticklabels()[0].set_horizontalalignment("right")
