"""Vector norms by layer, and the massive tokens (Sun et al. 2024)."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_table
from tb_export.analysis.tables import make_table, notes
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Flags, Floats
from tb_export.store.norms import judge_layers, text_tokens
from tb_export.store.reader import Store


def norms_table(store: Store) -> pa.Table:
    """One row per layer: the median norm, and the largest norm of each kind of token as a multiple of it."""
    is_text = text_tokens(store.tokens)
    kinds = {"ordinary": is_text & ~store.massive, "massive": store.massive, "special": ~is_text}

    lines = []
    for norms, median, outliers in _judged(store):
        largest = [norms[chosen].max() / median if chosen.any() else np.nan for chosen in kinds.values()]
        lines.append([median, np.sum(outliers & is_text), *largest])
    medians, count, *ratios = np.array(lines).T
    columns = {"layer": list(store.manifest.widths), "median_norm": medians, "massive_tokens": count.astype(int)}
    columns |= {f"largest_{kind}": ratio for kind, ratio in zip(kinds, ratios, strict=True)}
    reasons = {
        "no token is massive": not store.massive.any(),
        "no token is special or unknown": is_text.all(),
        "the layer has no median norm": np.isnan(medians),
    }
    return make_table(columns | {"note": notes(len(medians), reasons)})


def massive_table(store: Store, most: int | None = None) -> pa.Table:
    """One row per massive token, the largest first, at the layer where its norm stands out most."""
    index = np.flatnonzero(store.massive)
    layers = [(norms[index], median) for norms, median, _ in _judged(store)]
    norms, medians = map(np.array, zip(*layers, strict=True))
    ratios = np.nan_to_num(norms / medians[:, None])
    order = np.argsort(-ratios.max(0), kind="stable")[:most]
    peak = ratios.argmax(0)[order]
    table = context_table(store, index[order])
    columns = {name: table[name] for name in table.column_names}
    columns["layer"] = pa.array(list(store.manifest.widths)).take(peak)
    return make_table(columns | {"norm": norms[peak, order], "ratio": ratios[peak, order]})


def _judged(store: Store) -> Iterator[tuple[Floats, float, Flags]]:
    return judge_layers(store.tokens, store.layers, lambda layer: Space(store, layer).norms)
