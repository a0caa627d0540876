"""Do tokens cluster by language, row or phrase? Neighbour purity says so as a number."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tb_export.analysis.columns import column_codes, column_names
from tb_export.analysis.geometry.neighbours import nearest_in_blocks
from tb_export.analysis.geometry.phrases import PHRASE, codes_with_phrases, phrase_source
from tb_export.analysis.tables import make_table, notes
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Floats, Ints
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_pick
from tb_export.base.threads import with_progress
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.geometry import SpaceName
from tb_export.schema.columns import Role
from tb_export.schema.layers import Layer
from tb_export.store.reader import Store

NEIGHBOURS = 10
# Tokens whose neighbours are found. Past it they are an even sample; the neighbours still come from the whole run.
QUERIES = 2500

_ALWAYS = ("lang", "row", PHRASE, "token")
_MOST_VALUES = 50
_LENGTH_BANDS = 8


def find_neighbours(store: Store, space: SpaceName, queries: int, progress: Progress) -> tuple[Ints, Ints]:
    """Ordinary tokens, and (layer, token, neighbour) their nearest ordinary tokens by cosine."""
    ordinary = np.flatnonzero(store.ordinary)
    if len(ordinary) <= NEIGHBOURS:
        raise NotApplicableError(f"Purity needs more than {NEIGHBOURS} ordinary tokens. Export a larger corpus.")
    if queries < 1:
        raise RunError(f"queries is {queries}. Give 1 or more.")
    asked = even_pick(ordinary, queries)

    def of_layer(layer: Layer) -> Ints:
        def compute() -> dict[str, Ints]:
            read = Space(store, layer, space).reader("cosine")
            return {"nearest": nearest_in_blocks(read, asked, ordinary, NEIGHBOURS)}

        return store.cache.get("nearest", (layer, space, len(asked)), compute)["nearest"]

    return asked, np.stack(with_progress("Finding neighbours", progress, of_layer, store.layers))


def _purities(store: Store, column: str, asked: Ints, nearest: Ints) -> tuple[Floats, Floats]:
    """(layer, token) purity, and (token,) what neighbours drawn at random would give."""
    value = codes_with_phrases(store, column)[0]
    counts = np.bincount(value[store.ordinary])
    return (value[nearest] == value[asked, None]).mean(2), (counts[value[asked]] - 1) / (counts.sum() - 1)


def structure_table(
    store: Store,
    columns: Sequence[str] | None = None,
    space: SpaceName = "raw",
    queries: int = QUERIES,
    progress: Progress = ignore_progress,
) -> pa.Table:
    if columns is None:
        own = [name for name in column_names(store, Role.PURITY) if name not in _ALWAYS]
        columns = [*_ALWAYS, *(name for name in own if 1 < len(column_codes(store, name)[1]) <= _MOST_VALUES)]
    asked, nearest = find_neighbours(store, space, queries, progress)
    tables = []
    count = len(store.layers)
    for column in [columns] if isinstance(columns, str) else columns:
        purity, chance = _purities(store, column, asked, nearest)
        constant = bool(chance.min() == 1)
        needs = "two languages: give the corpus a lang column" if column == "lang" else f"two values of {column}"
        values = {
            "layer": list(store.manifest.widths),
            "column": [column] * count,
            "purity": np.where(constant, np.nan, purity.mean(1)),
            "chance": np.full(count, np.nan if constant else chance.mean()),
            "queries": np.full(count, len(asked)),
            "source": pa.array([phrase_source(store) if column == PHRASE else None] * count, pa.string()),
            "note": notes(count, {f"purity needs {needs}": constant}),
        }
        tables.append(make_table(values))
    return pa.concat_tables(tables)


def length_table(store: Store, space: SpaceName = "raw", progress: Progress = ignore_progress) -> pa.Table:
    """Purity of `row` by the row's ordinary tokens. A row of n tokens can fill only n − 1 places, which is `most`."""
    asked, nearest = find_neighbours(store, space, QUERIES, progress)
    purity, chance = _purities(store, "row", asked, nearest)
    length = np.bincount(store.token_rows[store.ordinary])[store.token_rows[asked]]
    edges = np.unique(np.quantile(length, np.arange(1, _LENGTH_BANDS) / _LENGTH_BANDS, method="lower"))
    band = np.unique(np.searchsorted(edges, length), return_inverse=True)[1]
    sizes = np.bincount(band)
    count = len(store.layers)

    def means(values: Floats | Ints) -> Floats:
        return np.bincount(band, values) / sizes

    return make_table(
        {
            "layer": np.repeat(list(store.manifest.widths), len(sizes)).tolist(),
            "length": np.tile(means(length), count),
            "purity": np.concatenate([means(layer) for layer in purity]),
            "chance": np.tile(means(chance), count),
            "most": np.tile(means(np.minimum(1, (length - 1) / NEIGHBOURS)), count),
            "queries": np.tile(sizes, count),
        }
    )
