"""A matplotlib Figure that brings its own settings, so that it looks the same whoever draws or saves it."""

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import Any

from matplotlib import patheffects, style
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text

from tb_export.reports.drawing import COLOURS

_PRINT_DPI = 300
_MOST_PIXELS = 6000  # along a side of a PNG
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "figure.titlesize": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.prop_cycle": cycler("color", COLOURS),
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "figure.dpi": 150,
    "text.parse_math": False,  # $ is a token
    "text.hinting": "no_hinting",  # so that text is as wide in every format
    "pdf.fonttype": 42,  # TrueType. Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "tb-export",
}
# matplotlib's settings and font objects belong to the whole process, and TensorBoard answers in several threads.
_lock = threading.RLock()


@contextlib.contextmanager
def paper_style(**settings: Any) -> Iterator[None]:
    with _lock, style.context(["default", _SETTINGS, settings]):
        yield


class PaperFigure(Figure):
    def __init__(self) -> None:
        super().__init__(layout="constrained")
        FigureCanvasAgg(self)
        self.cell_labels: dict[Axis, list[str]] = {}  # of the axes that name each row or column of a matrix
        self.outlined: list[Text] = []  # in a font that a PDF cannot embed as TrueType
        self.problems: list[str] = []  # what the user should know about this drawing

    def draw(self, renderer: RendererBase) -> None:
        is_pdf = self.canvas.get_default_filetype() == "pdf"
        for text in self.outlined:
            text.set_path_effects([patheffects.Normal()] if is_pdf else [])
        with paper_style():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        dpi = min(_PRINT_DPI, int(_MOST_PIXELS / max(self.get_size_inches())))
        with paper_style(**{"savefig.dpi": dpi}):
            super().savefig(*arguments, **options)

    def to_bytes(self, form: str) -> bytes:
        """Without the date, so that the same figure is always the same file."""
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
        content = io.BytesIO()
        self.savefig(content, format=form, metadata=undated.get(form))
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        """A notebook has no other way to show a figure until pyplot has been used."""
        content = io.BytesIO()
        self.savefig(content, format="png", dpi=min(self.dpi, _MOST_PIXELS / max(self.get_size_inches())))
        return content.getvalue()
