"""A layer's vectors, raw or transformed."""

from functools import cached_property
from typing import Any, get_args

import numpy as np

from tb_export.analysis.columns import column_codes, token_codes
from tb_export.analysis.vectors.pooling import group_sums
from tb_export.analysis.vectors.reading import BLOCK, Reader, blocks, mean_of, normalise, raw, reciprocal
from tb_export.base.arrays import Floats, Ints
from tb_export.base.threads import in_parallel
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.geometry import Metric, SpaceName
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays, digest
from tb_export.store.norms import vector_norms
from tb_export.store.reader import Store


def check_choice(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise RunError(f"There is no {what} {value!r}. Choose from {', '.join(get_args(choices))}.")


class Space:
    """A token's vector here is (stored − origin) × scale, where the origin may depend on its language.

    Means and deviations (Timkey and van Schijndel 2021) are those of the ordinary tokens, unless `over` gives others.
    """

    def __init__(self, store: Store, layer: Layer | str, name: SpaceName = "raw", over: Ints | None = None) -> None:
        check_choice("space", name, SpaceName)
        self.store = store
        self.layer = store.layer(layer)
        self.name = name
        self._stored = store.vectors(layer)
        self._raw = raw(self._stored)
        self.width = self._stored.shape[1]
        self._group = token_codes(store, "lang")[0] if name == "language-centred" else None
        self._key = (self.layer, name) if over is None else (self.layer, name, digest(over))
        known = {} if name == "raw" else store.cache.get("space", self._key, lambda: self._fit(over))
        self._origins = known.get("origins", np.zeros((1, self.width), "f4"))
        self._scale = known.get("scale", np.ones(self.width, "f4"))

    def read(self, index: Ints) -> Floats:
        vectors = self._raw(index)
        if self.name != "raw":
            vectors -= self._origins[0 if self._group is None else self._group[index]]
            vectors *= self._scale
        return vectors

    def read_from(self, source: Store, index: Ints) -> Floats:
        """Tokens of this run, or of another run of its model. Those of another must be in one row."""
        if source is self.store:
            return self.read(index)
        lang = source.rows["lang"][source.token_rows[index[0]]].as_py()
        return self.transform(raw(source.vectors(self.layer))(index), lang)

    def transform(self, vectors: Floats, lang: str | None = None) -> Floats:
        """Raw vectors from outside the run, with the run's own means and deviations."""
        languages: list[Any] = [lang] if len(self._origins) == 1 else column_codes(self.store, "lang")[1]
        if lang not in languages:
            raise NotApplicableError(
                "The query is in none of the run's languages, so it cannot be centred by language. "
                "Choose raw, centred or standardised vectors."
            )
        transformed: Floats = (vectors - self._origins[languages.index(lang)]) * self._scale
        return transformed

    def reader(self, metric: Metric) -> Reader:
        """Under cosine, the vectors have unit length."""
        check_choice("metric", metric, Metric)
        return (lambda index: normalise(self.read(index))) if metric == "cosine" else self.read

    @cached_property
    def norms(self) -> Floats:
        def compute() -> Arrays:
            if self.name == "raw":
                return {"norms": vector_norms(self._stored)}
            norms = in_parallel(lambda block: np.linalg.norm(self.read(block), axis=1), self._all_blocks())
            return {"norms": np.concatenate(norms)}

        return self.store.cache.get("norms", self._key, compute)["norms"]

    def dot(self, directions: Floats) -> Floats:
        """(token, direction) for every token, from one pass over the stored vectors as they lie."""
        scaled = np.ascontiguousarray((directions * self._scale).astype("f4"))
        parts = in_parallel(lambda block: np.stack([self._span(block) @ one for one in scaled], 1), self._all_blocks())
        return np.asarray(np.concatenate(parts) - (self._origins @ scaled.T)[0 if self._group is None else self._group])

    def _all_blocks(self) -> list[Ints]:
        return list(blocks(np.arange(len(self._stored)), max(BLOCK, 2**21 // self.width)))

    def _span(self, block: Ints) -> Floats:
        return self._stored[block[0] : block[-1] + 1].astype(np.float32, copy=False)

    def _fit(self, over: Ints | None) -> Arrays:
        index = np.flatnonzero(self.store.ordinary) if over is None else over
        if self._group is not None:
            count = int(self._group.max()) + 1
            sums = np.zeros((count, self.width))
            for block in blocks(index):
                sums += group_sums(self._stored, block, self._group[block], count)
            return {"origins": (sums / np.bincount(self._group[index], minlength=count).clip(1)[:, None]).astype("f4")}
        mean = mean_of(self._raw, index)
        if self.name == "centred":
            return {"origins": mean[None]}
        variance = mean_of(lambda block: np.square(self._raw(block) - mean), index)
        return {"origins": mean[None], "scale": reciprocal(np.sqrt(variance))}
