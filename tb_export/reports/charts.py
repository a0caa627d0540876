"""The figure on which a table is drawn, and its file."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from tb_export.base.wording import visible
from tb_export.errors import NotApplicableError
from tb_export.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.ticker import Formatter

# Fonts for scripts that matplotlib's own lacks, of which each system has some.
_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Yu Gothic", "Microsoft YaHei", "Arial Unicode MS")


@dataclass(frozen=True)
class Chart:
    figure: "Figure"
    run: Run
    options: dict[str, Any]  # those that the report takes

    def plots(
        self, title: str, size: tuple[float, float], count: int = 1, columns: int = 4, **shared: Any
    ) -> list[Any]:
        """`count` Axes in a grid under one title. `size` is that of each, in inches."""
        if not count:
            raise NotApplicableError("No measure of this table is defined, so there is none to draw. Export more rows.")
        columns = min(columns, count)
        rows = math.ceil(count / columns)
        self.figure.set_size_inches(size[0] * columns, size[1] * rows + 0.5)
        self.figure.suptitle(title)
        grid = self.figure.subplots(rows, columns, squeeze=False, **shared).ravel()
        for spare in grid[count:]:
            spare.remove()
        return list(grid[:count])

    def legend(self, axes: Any, place: Any = "outside lower center", columns: int = 6) -> None:
        """One legend for the whole figure, with the entries of these Axes."""
        self.figure.legend(*axes.get_legend_handles_labels(), loc=place, ncols=columns)


def chart_bytes(draw: Callable[["Figure"], None], form: str) -> bytes:
    from matplotlib import font_manager, style
    from matplotlib.figure import Figure

    installed = font_manager.get_font_names()
    settings = {
        "font.family": ["DejaVu Sans", *(font for font in _FONTS if font in installed)],
        "svg.fonttype": "none",
        "text.parse_math": False,  # $ is a token
        "legend.frameon": False,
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
