"""Which tensors the projector gets, and which rows each one shows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tb_export.arrays import Ints
from tb_export.layers import LOOKUP, Layer
from tb_export.sampling import even_sample, sentence_groups
from tb_export.store.reader import ordinary_tokens


@dataclass(frozen=True)
class View:
    """One tensor: these rows' tokens, or their sentence vectors, at each of these layers in turn."""

    name: str
    layers: list[Layer]
    rows: Ints
    sentences: bool
    shape: tuple[int, int]
    sampled: bool


def tensor_name(layer: Layer) -> str:
    """With two digits, because the projector sorts names as text."""
    return "layer_lookup" if layer == LOOKUP else f"layer_{layer:02}"


def plan_views(
    rows: pa.Table, tokens: pa.Table, widths: dict[Layer, int], max_points: int
) -> tuple[list[View], list[str]]:
    """The views, and notes on any that have no room."""
    groups, token_rows = sentence_groups(rows), tokens["row"].to_numpy()
    lengths = np.bincount(token_rows)
    has_vector = np.minimum(np.bincount(token_rows[ordinary_tokens(tokens)], minlength=len(rows)), 1)
    layers = list(widths)
    # ALBERT's lookup is narrower than its layers, and cannot share their cloud.
    cloud = [layer for layer in layers if widths[layer] == widths[layers[-1]]]

    wanted = [(tensor_name(layer), [layer], False) for layer in layers]
    wanted += [("all_layers", cloud, False)] * (len(cloud) > 1) + [("sentences", cloud, True)]
    views, crowded = [], []
    samples: dict[tuple[bool, int], Ints] = {}
    for name, own_layers, sentences in wanted:
        points = (has_vector if sentences else lengths) * len(own_layers)
        if (key := (sentences, len(own_layers))) not in samples:
            samples[key] = even_sample(groups, points, max_points)
        sample = samples[key][points[samples[key]] > 0]
        shape = (int(points[sample].sum()), widths[own_layers[0]])
        if shape[0] < 2:  # the projector lists nothing smaller
            crowded += [name] * bool(points.sum() > max_points)
            continue
        if sampled := bool(shape[0] < points.sum()):
            name += f"_sample_{len(sample)}_of_{len(rows)}_rows"
        views.append(View(name, own_layers, sample, sentences, shape, sampled))
    note = f"No whole row fits --max-points {max_points:,}, so the projector lacks {', '.join(crowded)}."
    return views, [note] * bool(crowded)
