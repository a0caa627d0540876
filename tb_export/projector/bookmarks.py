"""Bookmarks for the usual first views of a tensor."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.vectors.eigen import leading_eigenvectors
from tb_export.analysis.vectors.reading import inverse_norms, normalise
from tb_export.base.arrays import Flags, Floats
from tb_export.base.sampling import spread
from tb_export.projector.metadata import LAYER_GRADIENT, Metadata

# Points that the axes are fitted on. The projector's own PCA is coarser: it works in 200 random dimensions.
_FITTED_POINTS = 2000
_GRID = 5000
_BLOCK = 256  # points that stay in the processor's cache


def write_bookmarks(
    path: Path, metadata: Metadata, several_layers: bool, tensor: Floats, special: Flags, outliers: Flags
) -> None:
    """The flags say which of the tensor's points are special tokens, and which have norms far above the rest."""
    label = metadata.label
    sentence = "sentence_id" if "sentence_id" in metadata.colourable else "row"
    states = [_state("By language", "lang", label), _state("By sentence", sentence, label)]
    if several_layers:
        states.append(_state("By layer", LAYER_GRADIENT, label) | {"forceCategoricalColoring": False})
    if special.any() and np.sum(~special & ~outliers) > 2:
        # A bookmark could filter instead, but the projector keeps a filter's tensor after another is opened, and the
        # next bookmark then shows the old layer under the new name. Points with no coordinates are simply not drawn.
        layout = _layout(tensor, ~special, ~special & ~outliers)
        states.append(_state("Without special tokens", "lang", label) | {"projections": layout})
    path.write_bytes(msgspec.json.encode(states))


def _layout(tensor: Floats, shown: Flags, typical: Flags) -> msgspec.Raw:
    """The shown points as JSON, on the typical ones' first 3 principal axes, spherized as the projector does."""
    fitted = tensor[np.flatnonzero(typical)[spread(int(typical.sum()))[:_FITTED_POINTS]]]
    centre = fitted.mean(0)
    fitted -= centre
    normalise(fitted)
    axes = leading_eigenvectors((fitted.T @ fitted)[None], 3)[1][0]
    points = np.empty((len(tensor), 3), np.float32)
    for start in range(0, len(tensor), _BLOCK):
        block = tensor[start : start + _BLOCK] - centre
        points[start : start + _BLOCK] = block @ axes * inverse_norms(block)[:, None]
    x, y, z = (pa.array(axis).cast(pa.string()) for axis in np.rint(_GRID * points.T).astype(np.int32))
    objects = pc.if_else(
        shown, pc.binary_join_element_wise('{"pca-0":', x, ',"pca-1":', y, ',"pca-2":', z, "}", ""), "{}"
    )
    joined = pc.binary_join(pa.ListArray.from_arrays([0, len(objects)], objects), ",")
    return msgspec.Raw(f"[{joined[0].as_py()}]")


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
