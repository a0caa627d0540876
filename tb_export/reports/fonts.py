"""Make every character of a figure readable: in a font that has it, or else as an escape."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.axis import Axis, XAxis
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, Formatter, FuncFormatter

from tb_export.base.wording import listed, visible
from tb_export.reports.paper import PaperFigure

_OWN_FONT = "DejaVu Sans"
# For Chinese, Japanese and Korean, of which each system has some. Any other installed font comes after these.
_PREFERRED = ("Noto Sans CJK JP", "Hiragino Sans", "PingFang SC", "Yu Gothic", "Microsoft YaHei", "Arial Unicode MS")


def make_readable(figure: PaperFigure, lines: list[Text]) -> None:
    """Only the texts in `lines`, and the titles of plots, may have line breaks."""
    labels = [label for own in figure.cell_labels.values() for label in own]
    labels += [label.get_text() for axis in _named_axes(figure) for label in axis.get_majorticklabels()]
    texts = [*labels, *(text.get_text() for text in figure.findobj(Text))]
    fonts, missing = _fonts_for({char for text in texts for char in visible(text, pictures=False)})
    if missing:
        figure.problems.append(
            f"No installed font has {listed(sorted(missing), 5)}, so the figure shows their code points. Install one "
            "that does, such as Noto Sans CJK for Chinese and Japanese (apt-get install fonts-noto-cjk), delete "
            f"matplotlib's list of fonts in {matplotlib.get_cachedir()}, and start again."
        )
    escapes = {ord(char): char.encode("unicode_escape").decode() for char in missing}
    readable = functools.partial(_readable, escapes)

    lines = [*lines, *(axes.title for axes in figure.axes)]
    for text in figure.findobj(Text):
        parts = text.get_text().split("\n") if text in lines else [text.get_text()]
        text.set_text("\n".join(map(readable, parts)))
    # Tick labels are written afresh whenever the figure is drawn.
    for axis in _named_axes(figure):
        axis.set_major_formatter(functools.partial(_tick_label, readable, axis.get_major_formatter()))
    for axis, own in figure.cell_labels.items():
        _label_cells(axis, list(map(readable, own)))

    outlined = {char for font, chars in fonts.items() if not _is_truetype(font) for char in chars}
    for axis in _named_axes(figure):
        axis.get_majorticklabels()
    for text in figure.findobj(Text):
        text.set_fontfamily(list(fonts))
        if outlined.intersection(text.get_text()):
            figure.outlined.append(text)


def _readable(escapes: dict[int, str], text: str) -> str:
    return visible(text, pictures=False).translate(escapes)


def _tick_label(readable: Callable[[str], str], formatter: Formatter, value: float, position: int | None) -> str:
    return readable(str(formatter(value, position)))


def _named_axes(figure: PaperFigure) -> Iterator[Axis]:
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(axis.get_major_formatter(), FixedFormatter | FuncFormatter):
                yield axis


def _label_cells(axis: Axis, labels: list[str]) -> None:
    """Under columns, long labels are turned on their side, and Chinese and Japanese ones are written downwards."""
    is_turned = isinstance(axis, XAxis) and any(len(label) > 2 or _is_wide(label) for label in labels)
    upright = [not is_turned or _is_wide(label) for label in labels]
    if is_turned:
        labels = [_downwards(label) if _is_wide(label) else label for label in labels]
    axis.set_ticks(range(len(labels)), labels)
    for text, is_upright in zip(axis.get_majorticklabels(), upright, strict=False):  # a shared axis may hide them
        text.set(rotation=0 if is_upright else 90, linespacing=1)


def _is_wide(text: str) -> bool:
    return any(unicodedata.east_asian_width(char) in "WF" for char in text)


def _downwards(label: str) -> str:
    """A combining mark stays with its character."""
    return "\n".join(re.findall(".[\u0300-\u036f\u3099\u309a\ufe00-\ufe0f]*", label))


def _fonts_for(characters: set[str]) -> tuple[dict[str, set[str]], set[str]]:
    """The fonts to use, each with the characters that it supplies, and the characters that no font has."""
    fonts: dict[str, set[str]] = {_OWN_FONT: set()}
    missing = set(characters)
    for font in (_OWN_FONT, *_installed()):
        if not missing:
            break
        glyph_of = font_manager.get_font(_file_of(font)).get_char_index
        if found := {char for char in missing if glyph_of(ord(char))}:
            fonts[font] = found
            missing -= found
    return fonts, missing


def _installed() -> list[str]:
    """Without matplotlib's own fonts for mathematics, and the last resorts that draw a box for any character."""
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if not Path(font.fname).is_relative_to(matplotlib.get_data_path()) and Path(font.fname).exists()
    }
    others = sorted(name for name in names if "lastresort" not in name.lower().replace(" ", ""))
    return [*(name for name in _PREFERRED if name in names), *others]


def _file_of(font: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[font]))


@functools.cache
def _is_truetype(font: str) -> bool:
    """matplotlib would embed PostScript outlines, such as Noto CJK's, as if they were TrueType, which is not valid."""
    from fontTools.ttLib import TTFont

    with TTFont(_file_of(font), fontNumber=0, lazy=True) as file:
        return "glyf" in file
