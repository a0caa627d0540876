"""One row's attention maps, as stored or through the panel's switches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.analysis.attention.axes import Axis
from tb_export.analysis.attention.switches import Switches
from tb_export.base.arrays import Floats, Ints
from tb_export.base.threads import in_parallel, limit_blas_threads
from tb_export.errors import RunError
from tb_export.schema.attention_sums import cell_bins
from tb_export.store.reader import Store

TOP = 5

# Cells worked on at a time: few enough to stay in the processor's cache through every step.
_CELLS = 2**18

Heads = slice
# Gives (head, query, key) maps of a block.
Source = Callable[[int, Heads], Floats]


@dataclass(frozen=True)
class Map:
    """One row's attention map, with its labels.

    Attributes:
        labels: The queries' tokens, or their words if pieces are merged.
        positions: The position in the row of each query's first token.
        values: The (query, key) array.
        boundary: In a pair, the index in `labels` at which the second sentence starts. Otherwise None.
        keys: The keys' labels: the same as `labels`, or the source's under cross-attention.
        key_positions: The position of each key's first token.
    """

    labels: list[str]
    positions: list[int]
    values: Floats
    boundary: int | None
    keys: list[str]
    key_positions: list[int]


class RowAttention:
    def __init__(self, store: Store, row: int, switches: Switches) -> None:
        self.store, self.row, self.switches = store, row, switches
        read = store.gradients if switches.gradients else store.cross_attention if switches.cross else store.attention
        self._maps: NDArray[Any] = read(row)
        self._tokens = store.row_tokens(row)
        self._queries = self._keys = Axis(self._tokens, switches.words, switches.hide_special, switches.hide_first)
        if switches.cross:
            self._keys = Axis(store.source_tokens(row), switches.words, switches.hide_special, switches.hide_first)
        self.labels = self._queries.labels

    @property
    def causal(self) -> bool:
        """Whether later tokens are masked, as in a decoder."""
        return not (self.switches.cross or self.store.attention(self.row)[0, :, 0, 1:].any())

    def map(self, layer: int | str, head: int | None) -> Map:
        """One head, counted from 1, or the mean over heads."""
        if head is not None and not 1 <= head <= self._maps.shape[1]:
            raise RunError(f"This model has no head {head}. Its heads are 1 to {self._maps.shape[1]}.")
        heads = slice(None) if head is None else slice(head - 1, head)
        (values,) = self.layers([self.store.attention_layer(layer)], heads, mean=head is None)
        first = int(np.sum(self._queries.segments == 0))
        boundary = first if 0 < first < len(self.labels) else None
        queries, keys = self._queries, self._keys
        return Map(
            queries.labels, queries.positions.tolist(), values[0], boundary, keys.labels, keys.positions.tolist()
        )

    def layers(self, blocks: list[int], heads: Heads = slice(None), mean: bool = False) -> Iterator[Floats]:
        """(head, query, key) for each of these blocks, in ascending order. A mean or a rollout is of all heads."""
        observed = self._through_switches(self._observed, blocks, heads, mean)
        if not self.switches.unusual:
            return observed
        expected = self._through_switches(self._expected, blocks, heads, mean)
        return (own - corpus_mean for own, corpus_mean in zip(observed, expected, strict=True))

    def thumbnails(self, blocks: list[int], size: int, mean: bool) -> Floats:
        """(layer, head, query, key), at most `size` a side. Each pixel keeps its strongest cell, so thin lines last."""
        if self.switches.rollout:
            return np.stack([self._pooled(maps, size) for maps in self.layers(blocks)])

        def one_block(block: int) -> Floats:
            if mean:
                return self._pooled(next(self.layers([block], mean=True)), size)
            if self.switches == Switches():
                # Attention is never negative, so its bits compare as its values do, and only the result is converted.
                return widened(strongest(self._maps[block].view(np.uint16), size).view(np.float16))
            return np.concatenate([self._pooled(next(self.layers([block], heads)), size) for heads in self._batches])

        return np.stack(in_parallel(one_block, blocks))

    def _pooled(self, maps: Floats, size: int) -> Floats:
        high = strongest(maps, size)
        if not self.switches.signed:
            return high
        low = strongest(maps, size, np.minimum)
        return np.where(high >= -low, high, low)

    @property
    def _batches(self) -> list[Heads]:
        step = max(1, _CELLS // len(self._tokens) ** 2)
        return [slice(first, first + step) for first in range(0, self._maps.shape[1], step)]

    def _mean(self, source: Source, block: int) -> Floats:
        total = np.zeros((1, *self._maps.shape[2:]), np.float32)
        for heads in self._batches:
            for one in source(block, heads):
                total += one
        total /= self._maps.shape[1]
        return total

    def _through_switches(self, source: Source, blocks: list[int], heads: Heads, mean: bool) -> Iterator[Floats]:
        if self.switches.rollout:
            flow: Floats = np.eye(len(self._tokens), dtype=np.float32)[None]
            for block in range(blocks[-1] + 1):
                with limit_blas_threads():
                    step = self._mean(source, block) @ flow
                flow = (step + flow) / 2  # half goes by the residual connection
                if block in blocks:
                    yield self._regroup(flow)
        else:
            for block in blocks:
                yield self._regroup(self._mean(source, block) if mean else source(block, heads))

    def _regroup(self, maps: Floats) -> Floats:
        if self._queries.unchanged and self._keys.unchanged:
            return maps
        merged = self._keys.sum_pieces(self._queries.sum_pieces(maps, 1), 2)
        if (self.switches.hide_special or self.switches.hide_first) and not self.switches.gradients:
            return _normalised(merged)
        merged /= self._queries.sizes.astype(np.float32)[:, None]
        return merged

    def _observed(self, block: int, heads: Heads) -> Floats:
        return np.array(self._maps[block, heads]) if self.switches.gradients else widened(self._maps[block, heads])

    def _expected(self, block: int, heads: Heads) -> Floats:
        """Each cell gets the head's corpus mean for its bin, and each query is then scaled to sum to 1."""
        sums = self.store.attention_sums
        means = sums.mass[block, heads] / np.maximum(sums.cells, 1)
        return _normalised(means.reshape(len(means), -1).take(self._bins, 1, mode="wrap"))

    @cached_property
    def _bins(self) -> Ints:
        columns = (self._tokens[name].to_numpy().astype(np.int64)[None] for name in ("position", "segment", "kind"))
        position, segment, kind = columns
        bins: Ints = cell_bins(position, segment, kind, self.store.attention_sums.length)[0]
        return bins


def _normalised(maps: Floats) -> Floats:
    maps *= 1 / np.einsum("hqk->hq", maps).clip(1e-30)[..., None]
    return maps


def widened(halves: NDArray[np.float16]) -> Floats:
    """Finite float16 values that are not negative, as float32. Exact, and 3 to 5 times as fast as numpy's cast."""
    bits = halves.view(np.uint16).astype(np.uint32)
    bits <<= 13
    bits += (127 - 15) << 23  # from one exponent's bias to the other's
    values = bits.view(np.float32)
    # That reads a subnormal x as x/2 + 2⁻¹⁵. Undoing it lowers those, and would raise every other value.
    undone = values + values
    undone -= 2.0**-14
    np.minimum(values, undone, out=values)
    return values


def strongest(maps: NDArray[Any], size: int, pick: np.ufunc = np.maximum) -> NDArray[Any]:
    """(head, query, key) maps as squares of at most `size` a side, each pixel with the largest of its cells."""
    size = min(size, max(maps.shape[1:]))
    if maps.shape[1:] == (size, size):
        return maps
    for _ in ("queries", "keys"):
        edges = np.arange(size + 1) * maps.shape[1] // size
        pooled = maps[:, edges[:-1]]
        for step in range(1, np.diff(edges).max()):
            pick(pooled, maps[:, np.minimum(edges[:-1] + step, edges[1:] - 1)], out=pooled)
        maps = np.ascontiguousarray(pooled.mT)
    return maps


def top_keys(values: Floats) -> Ints:
    """(query, rank): the keys with the largest values. Of equal values, the earlier comes first."""
    values = values.copy()
    keys = []
    for _ in range(min(TOP, values.shape[1])):
        keys.append(values.argmax(1))
        values[np.arange(len(values)), keys[-1]] = -np.inf
    return np.stack(keys, 1)


def top_columns(drawn: Map, number_format: str) -> dict[str, Any]:
    """For each token, its top keys as `token{position} (probability)`. Keys that get nothing, such as a decoder's
    later tokens, are left out."""
    keys = top_keys(drawn.values)
    names = [f"{label}{{{position}}}" for label, position in zip(drawn.keys, drawn.key_positions, strict=True)]
    columns: dict[str, Any] = {"position": drawn.positions, "token": drawn.labels}
    for rank, (key, value) in enumerate(zip(keys.T, np.take_along_axis(drawn.values, keys, 1).T, strict=True), 1):
        cells = [f"{names[k]} ({v:{number_format}})" for k, v in zip(key.tolist(), value.tolist(), strict=True)]
        columns[f"top_{rank}"] = pa.array(cells, pa.string(), mask=value <= 0)
    return columns


def top_table(row: RowAttention, layer: int | str | None, head: int | None, mean: bool = False) -> pa.Table:
    manifest = row.store.manifest
    mean = mean or row.switches.rollout
    layers = range(1, manifest.attention_layers + 1) if layer is None else [layer]
    heads = [None] if mean else range(1, manifest.model.heads + 1) if head is None else [head]
    count = len(row.labels)
    number_format = ".3g" if row.switches.gradients else ".3f"  # most gradients are far below 0.001
    return pa.concat_tables(
        pa.table(
            {"row": [row.row] * count, "layer": [str(one_layer)] * count, "head": pa.array([one_head] * count, "int64")}
            | top_columns(row.map(one_layer, one_head), number_format)
        )
        for one_layer in layers
        for one_head in heads
    )
