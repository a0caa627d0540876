"""Bookmarks for the usual first views of a tensor."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tb_export.arrays import Flags, Floats


def write_bookmarks(path: Path, tensor: Floats, label: str, special: Flags | None, several_layers: bool) -> None:
    states = [_state("By language", "lang", label), _state("By sentence", "sentence_id", label)]
    if several_layers:
        states.append(_state("By layer", "layer", label))
    if special is not None and special.any() and np.sum(~special) > 1:
        kept = np.flatnonzero(~special)
        states.append(_state("Without special tokens", "lang", label) | {"filteredPoints": kept.tolist()})
    path.write_bytes(msgspec.json.encode(states))


def _state(name: str, colour: str, label: str) -> dict[str, Any]:
    """The projector throws on a bookmark that lacks any of these."""
    custom = {
        f"custom{axis}{field}": value
        for axis in ("XLeft", "XRight", "YUp", "YDown")
        for field, value in (("Text", ""), ("Regex", False))
    }
    return custom | {
        "label": name,
        "selectedColorOptionName": colour,
        "forceCategoricalColoring": True,
        "selectedLabelOption": label,
        "customSelectedSearchByMetadataOption": label,
        "selectedProjection": "pca",
        "pcaComponentDimensions": [0, 1],
        "projections": [],
        "selectedPoints": [],
        "tSNEIteration": 0,
        "tSNEPerplexity": 25,
        "tSNELearningRate": 1,
        "tSNEis3d": False,
        "umapIs3d": False,
        "umapNeighbors": 15,
        "umapMinDist": 0.1,
    }
