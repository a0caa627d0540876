"""Vector norms by layer, and the massive tokens (Sun et al. 2024)."""

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_table
from tb_export.analysis.tables import make_table, notes
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Floats
from tb_export.schema.layers import Layer
from tb_export.store.norms import OUTLIER_RATIO, median_norm, text_tokens
from tb_export.store.reader import Store


def norms_table(store: Store) -> pa.Table:
    """One row per layer: the median norm, and the largest norm of each kind of token as a multiple of it."""
    is_text = text_tokens(store.tokens)
    kinds = {"ordinary": is_text & ~store.massive, "massive": store.massive, "special": ~is_text}

    def of_layer(layer: Layer) -> list[float]:
        norms = Space(store, layer).norms
        median = median_norm(norms, is_text)
        largest = [norms[chosen].max() / median if chosen.any() else np.nan for chosen in kinds.values()]
        return [median, int(np.sum(norms[is_text] > OUTLIER_RATIO * median)), *largest]

    median, count, *largest = np.array([of_layer(layer) for layer in store.layers]).T
    columns = {"layer": list(store.manifest.widths), "median_norm": median, "massive_tokens": count.astype(int)}
    columns |= {f"largest_{kind}": ratios for kind, ratios in zip(kinds, largest, strict=True)}
    reasons = {
        "no token is massive": not store.massive.any(),
        "no token is special or unknown": is_text.all(),
        "the layer has no median norm": np.isnan(median),
    }
    return make_table(columns | {"note": notes(len(median), reasons)})


def massive_table(store: Store, most: int | None = None) -> pa.Table:
    """One row per massive token, the largest first, at the layer where its norm stands out most."""
    index = np.flatnonzero(store.massive)
    is_text = text_tokens(store.tokens)

    def at_layer(layer: Layer) -> tuple[Floats, float]:
        norms = Space(store, layer).norms
        return norms[index], median_norm(norms, is_text)

    norms, medians = map(np.array, zip(*map(at_layer, store.layers), strict=True))
    ratios = np.nan_to_num(norms / medians[:, None])
    order = np.argsort(-ratios.max(0), kind="stable")[:most]
    peak = ratios.argmax(0)[order]
    table = context_table(store, index[order])
    columns = {name: table[name] for name in table.column_names}
    columns["layer"] = pa.array(list(store.manifest.widths)).take(peak)
    return make_table(columns | {"norm": norms[peak, order], "ratio": ratios[peak, order]})
