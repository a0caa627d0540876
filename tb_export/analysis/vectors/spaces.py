"""A layer's vectors, raw or transformed. Means and deviations are those of the run's ordinary tokens."""

from functools import cached_property
from typing import get_args

import numpy as np

from tb_export.analysis.columns import token_codes
from tb_export.analysis.vectors.pooling import group_sums
from tb_export.analysis.vectors.reading import BLOCK, Reader, blocks, inverse_norms, mean_of, moments, raw
from tb_export.base.arrays import Floats, Ints
from tb_export.base.threads import in_parallel
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, SpaceName
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays
from tb_export.store.norms import vector_norms
from tb_export.store.reader import Store


def check_choice(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise RunError(f"There is no {what} {value!r}. Choose from {', '.join(get_args(choices))}.")


class Space:
    """A token's vector here is (stored − origin) × scale, where the origin may depend on its language."""

    def __init__(self, store: Store, layer: Layer | str, name: SpaceName = "raw") -> None:
        check_choice("space", name, SpaceName)
        self.store, self.layer, self.name = store, store.layer(layer), name
        self._stored = store.vectors(layer)
        self._raw, self.width = raw(self._stored), self._stored.shape[1]
        self._group = token_codes(store, "lang")[0] if name == "language-centred" else None
        self._origins, self._scale = np.zeros((1, self.width), "f4"), np.ones(self.width, "f4")
        if name == "standardised":
            known = moments(store, layer, np.flatnonzero(store.ordinary))
            self._origins, self._scale = known["mean"][None], known["scale"]
        elif name != "raw":
            self._origins = store.cache.get("origins", (self.layer, name), self._find_origins)["origins"]

    def read(self, index: Ints) -> Floats:
        vectors = self._raw(index)
        if self.name != "raw":
            vectors -= self._origins[0 if self._group is None else self._group[index]]
            vectors *= self._scale
        return vectors

    def reader(self, metric: Metric) -> Reader:
        """Under cosine, the vectors have unit length."""
        check_choice("metric", metric, Metric)

        def read_units(index: Ints) -> Floats:
            vectors = self.read(index)
            vectors *= inverse_norms(vectors)[:, None]
            return vectors

        return read_units if metric == "cosine" else self.read

    @cached_property
    def norms(self) -> Floats:
        def compute() -> Arrays:
            if self.name == "raw":
                return {"norms": vector_norms(self._stored)}
            norms = in_parallel(lambda block: np.linalg.norm(self.read(block), axis=1), self._all_blocks())
            return {"norms": np.concatenate(norms)}

        return self.store.cache.get("norms", (self.layer, self.name), compute)["norms"]

    def dot(self, directions: Floats) -> Floats:
        """(token, direction) for every token, from one pass over the stored vectors as they lie."""
        scaled = np.ascontiguousarray((directions * self._scale).astype("f4"))
        parts = in_parallel(lambda block: np.stack([self._span(block) @ one for one in scaled], 1), self._all_blocks())
        products: Floats = np.concatenate(parts) - (self._origins @ scaled.T)[0 if self._group is None else self._group]
        return products

    def _all_blocks(self) -> list[Ints]:
        return list(blocks(np.arange(len(self._stored)), max(BLOCK, 2**21 // self.width)))

    def _span(self, block: Ints) -> Floats:
        return self._stored[block[0] : block[-1] + 1].astype(np.float32, copy=False)

    def _find_origins(self) -> Arrays:
        index = np.flatnonzero(self.store.ordinary)
        if self._group is None:
            return {"origins": mean_of(self._raw, index)[None]}
        group, count = self._group, int(self._group.max()) + 1
        sums = np.zeros((count, self.width))
        for block in blocks(index):
            sums += group_sums(self._stored, block, group[block], count)
        return {"origins": (sums / np.bincount(group[index], minlength=count).clip(1)[:, None]).astype("f4")}
