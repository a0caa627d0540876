"""The text that stands for a piece on screen."""

import numpy as np

from tb_export.tokens.pieces import Pieces
from tb_export.tokens.text import Text
from tb_export.tokens.vocabulary import SPACE_MARKERS, Entries


def piece_labels(pieces: Pieces, entries: Entries, text: Text) -> list[str]:
    """The vocabulary's own spelling, except where that hides the source: `[UNK]:鎖`, and `鎖(1/3)` for its bytes."""
    labels = list(entries.label)
    start, end = pieces["start"], pieces["end"]
    unknown = np.flatnonzero(entries.unknown)
    for index, source in zip(unknown, text.slices(start[unknown], end[unknown]), strict=True):
        if source and source != labels[index]:
            labels[index] += f":{source}"

    fragments = np.flatnonzero(entries.fragment)
    start, end = start[fragments], end[fragments]
    group = np.cumsum(start >= np.concatenate([[0], end[:-1]]))
    number = np.arange(len(group)) - np.searchsorted(group, group) + 1
    for index, source, k, n in zip(fragments, text.slices(start, end), number, np.bincount(group)[group], strict=True):
        space = labels[index][0] if labels[index].startswith(SPACE_MARKERS) else ""
        labels[index] = f"{space}{source}({k}/{n})" if n > 1 else space + source
    return labels
