"""Which tensors the projector gets, and which rows each one shows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, Ints
from tb_export.base.sampling import even_sample, sentence_groups
from tb_export.schema.layers import LOOKUP, Layer

Points = Literal["tokens", "means", "embeddings"]


@dataclass(frozen=True)
class View:
    """One tensor: at each of these layers in turn, these rows' tokens, their means, or the model's own embeddings."""

    name: str
    layers: list[Layer]
    rows: Ints
    points: Points
    shape: tuple[int, int]
    sampled: bool


def tensor_name(layer: Layer) -> str:
    """With two digits, because the projector sorts names as text."""
    return "layer_lookup" if layer == LOOKUP else f"layer_{layer:02}"


def plan_views(
    rows: pa.Table,
    token_rows: Ints,
    ordinary: Flags,
    widths: dict[Layer, int],
    embedding_widths: dict[Layer, int],
    max_points: int,
) -> tuple[list[View], list[str]]:
    """The views, and notes on any that have no room. `embedding_widths` is empty, or holds the model's last layer."""
    groups = sentence_groups(rows)
    points_of_row = {
        "tokens": np.bincount(token_rows),
        "means": np.minimum(np.bincount(token_rows[ordinary], minlength=len(rows)), 1),
        "embeddings": np.ones(len(rows), np.int64),
    }
    # ALBERT's lookup and OPT-350m's last layer are narrower than the other layers, and cannot share their cloud.
    cloud = {layer: width for layer, width in widths.items() if width == max(widths.values())}
    wanted: list[tuple[str, dict[Layer, int], Points]] = [
        (tensor_name(layer), {layer: width}, "tokens") for layer, width in widths.items()
    ]
    if len(cloud) > 1:
        wanted.append(("all_layers", cloud, "tokens"))
    if embedding_widths:
        wanted += [("sentences", embedding_widths, "embeddings"), ("token_means", cloud, "means")]
    else:
        wanted.append(("sentences", cloud, "means"))

    views, crowded = [], []
    samples: dict[tuple[Points, int], Ints] = {}
    for name, own_widths, kind in wanted:
        points = points_of_row[kind] * len(own_widths)
        if (key := (kind, len(own_widths))) not in samples:
            samples[key] = even_sample(groups, points, max_points)
        sample = samples[key][points[samples[key]] > 0]
        shape = (int(points[sample].sum()), max(own_widths.values()))
        if shape[0] < 2:  # the projector lists nothing smaller
            if points.sum() > max_points:
                crowded.append(name)
            continue
        if sampled := bool(shape[0] < points.sum()):
            name += f"_sample_{len(sample)}_of_{len(rows)}_rows"
        views.append(View(name, list(own_widths), sample, kind, shape, sampled))
    note = f"No whole row fits --max-points {max_points:,}, so the projector lacks {', '.join(crowded)}."
    return views, [note] if crowded else []
