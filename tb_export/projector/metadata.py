"""The projector's metadata files, written so that every label reaches the screen as it is.

The projector's parser has no quoting, rewrites whatever JavaScript takes for a number, throws on empty cells, and
decodes the file in pieces without regard for characters. Each of those is worked around here.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.contexts import contexts, joined_texts
from tb_export.base.arrays import Ints, codes
from tb_export.base.wording import visible
from tb_export.schema.columns import Role, with_role
from tb_export.schema.layers import Layer, level
from tb_export.store.reader import Store

# Invisible, and not white space, so that JavaScript finds no number in a cell that ends with it.
WORD_JOINER = "\u2060"
LONGEST_CELL = 500
MOST_CATEGORIES = 50
DECODED_PIECE = 1_000_000
LAYER_GRADIENT = "layer (gradient)"
_CONTEXT = 30

_JS_SPACE = "\t\n\v\f\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_DECIMAL = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_JS_NUMBER = re.compile(
    rf"[{_JS_SPACE}]*(?:(?:{_DECIMAL}|[+-]?Infinity|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+)[{_JS_SPACE}]*)?"
)
# Numbers that JavaScript prints as they are written, provided that they have at most 15 digits.
_UNCHANGED = re.compile(r"0|-?[1-9][0-9]*(?:\.[0-9]*[1-9])?|-?0\.0{0,5}[1-9](?:[0-9]*[1-9])?")


def cell(text: str, never_a_number: bool = False) -> str:
    if len(text) > LONGEST_CELL:
        text = text[: LONGEST_CELL - 1] + "…"
    text = visible(text)
    if _JS_NUMBER.fullmatch(text) and (never_a_number or len(text) > 15 or not _UNCHANGED.fullmatch(text)):
        return text + WORD_JOINER
    return text


class Metadata:
    """The columns of a set of points, ready to be written out for any layers. The first is the label."""

    def __init__(self, columns: dict[str, pa.Array | pa.ChunkedArray]) -> None:
        cells: dict[str, pa.Array] = {}
        self.colourable: set[str] = set()  # the projector offers no others
        for name, column in columns.items():
            index, values = codes(column.cast(pa.string()).fill_null(""))
            # Any other mark for a missing number would leave a column, such as surprisal, without its colour scale.
            is_float = pa.types.is_floating(column.type)
            shown = ["" if is_float and not value else cell(value) for value in values]
            if not cells and all(_JS_NUMBER.fullmatch(text) for text in shown):
                shown = [cell(value, never_a_number=True) for value in values]  # else it is not taken as the label
            if len(values) <= MOST_CATEGORIES or all(_JS_NUMBER.fullmatch(text) for text in shown):
                self.colourable.add(name)
            # Values such as 3.60 are shown as written, and coloured by a twin. There, an empty cell is a missing value.
            is_measure = len(values) > MOST_CATEGORIES and all(re.fullmatch(f"(?:{_DECIMAL})?", one) for one in values)
            if cells and is_measure and shown != values:
                cells[f"{name} (number)"] = pa.array(values, pa.large_string()).take(index)
            cells[name] = pa.array(shown, pa.large_string()).take(index)
        self.names = [cell(name) for name in cells]
        self.label = self.names[0]
        self._split = list(cells).index("row") + 1
        arrays = list(cells.values())
        self._before = _join(*arrays[: self._split])
        self._after = _join(_join(*arrays[self._split :]), _text(""), separator="\n")

    def content(self, layers: list[Layer]) -> bytearray:
        own = ["layer", LAYER_GRADIENT] if len(layers) > 1 else ["layer"]
        header = "\t".join([*self.names[: self._split], *own, *self.names[self._split :]])
        content = bytearray(f"{header}\n".encode())
        for layer in layers:
            gradient = [_spellings(level(layer), len(self._before), len(layers))] if len(layers) > 1 else []
            lines = _join(self._before, _text(str(layer)), *gradient, self._after)
            content += lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]
        for edge in range(DECODED_PIECE, 2 * len(content), DECODED_PIECE):
            # The last column is text, in which spaces at the end do not show.
            while edge < len(content) and content[edge] & 0xC0 == 0x80:
                line_end = content.rfind(b"\n", edge - DECODED_PIECE + 1, edge)
                if line_end <= len(header.encode()):
                    break
                content.insert(line_end, ord(" "))
        return content


def token_metadata(store: Store, index: Ints) -> Metadata:
    tokens = store.tokens.take(index)
    rows = store.rows.take(tokens["row"])
    special = np.where(tokens["special"].to_numpy(), np.where(tokens["typed"].to_numpy(), "typed", "yes"), "no")
    columns = {name: tokens[name] for name in ("token", "word")}
    columns |= {name: rows[name] for name in ("lang", "sentence_id", "row")}
    columns |= {"position": tokens["position"], "segment": tokens["segment"], "special": pa.array(special)}
    for table in (tokens, rows):
        columns |= {name: table[name] for name in with_role(table.column_names, Role.PROJECTOR) if name not in columns}
    context = [f"{before}«{text}»{after}" for before, text, after in contexts(store, index, _CONTEXT)]
    return Metadata(columns | {"context": pa.array(context)})


def sentence_metadata(store: Store, row_numbers: Ints) -> Metadata:
    rows = store.rows.take(row_numbers)
    text = joined_texts(rows)
    columns = {"text": text} | {name: rows[name] for name in ("lang", "sentence_id", "row")}
    columns |= {name: rows[name] for name in with_role(rows.column_names, Role.PROJECTOR)}
    return Metadata(columns | {"context": pc.binary_join_element_wise("«", text, "»", "")})


def _spellings(number: int, points: int, layers: int) -> pa.Array:
    """A layer's number for each point, as 8, 8.0, 8.00 and so on.

    The projector colours up to 50 values as categories, in 10 colours, and more as a gradient. It counts them as they
    are written, and only then reads them as numbers.
    """
    written = [str(number), *(f"{number:.{places}f}" for places in range(1, MOST_CATEGORIES // layers + 1))]
    choice = np.arange(points)
    return pa.array(written, pa.large_string()).take(np.where(choice < len(written), choice, 0))


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _join(*columns: pa.Array | pa.Scalar, separator: str = "\t") -> pa.Array:
    return pc.binary_join_element_wise(*columns, _text(separator))
