"""Layer names. Layer k is transformers' `hidden_states[k]`; `lookup` is the bare token embedding."""

import re
from collections.abc import Iterable
from typing import Final, Literal

from tb_export.errors import ExportError

LOOKUP: Final = "lookup"
Layer = int | Literal["lookup"]


def from_name(name: str) -> Layer:
    return LOOKUP if name == LOOKUP else int(name)


def level(layer: Layer) -> int:
    """The layer as a number, with `lookup` just below layer 0."""
    return -1 if layer == LOOKUP else layer


def select_layers(choice: str | int | Iterable[str | int], depth: int) -> list[Layer]:
    """The layers that a choice such as "lookup,0,8-12" names, in the model's order."""
    text = str(choice) if isinstance(choice, str | int) else ",".join(map(str, choice))
    chosen: set[Layer] = set()
    for item in text.lower().replace("last", str(depth)).replace(" ", "").split(","):
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
        if item == "all":
            chosen.update([LOOKUP, *range(depth + 1)])
        elif item == LOOKUP:
            chosen.add(LOOKUP)
        elif span and int(span[1]) <= int(span[2] or span[1]) <= depth:
            chosen.update(range(int(span[1]), int(span[2] or span[1]) + 1))
        else:
            raise ExportError(
                f"--layers {text!r} does not fit this model, whose layers are lookup and 0 to {depth}. "
                f"Write them like lookup,0,1-{depth} or last."
            )
    return sorted(chosen, key=level)
