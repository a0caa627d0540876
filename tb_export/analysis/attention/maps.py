"""One row's attention maps, as stored or through the panel's switches."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tb_export.analysis.attention.switches import Switches
from tb_export.base.arrays import Floats, Ints
from tb_export.base.threads import in_parallel, limit_blas_threads
from tb_export.errors import NotApplicableError, RunError
from tb_export.schema.words import label_firsts
from tb_export.store.reader import Store

TOP = 5
_MOST_PIXELS = 2_900_000  # in all the thumbnails of a row

# Cells worked on at a time: few enough to stay in the processor's cache through every step.
_CELLS = 2**18

# Gives (head, query, key) maps of a block.
Source = Callable[[int, slice], Floats]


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


class _Axis:
    """The queries or the keys of a map, as the switches group and hide them."""

    def __init__(self, tokens: pa.Table, switches: Switches) -> None:
        first = label_firsts(tokens) if switches.words else np.ones(len(tokens), bool)
        shown = ~tokens["special"].to_numpy() if switches.hide_special else np.ones(len(tokens), bool)
        if switches.hide_first:
            shown[0] = False
            first[1:2] = True  # the rest of its word stays
        if not shown.any():
            hidden = "hidden" if switches.hide_first else "special"
            problem = f"Row {tokens['row'][0]} holds only {hidden} tokens."
            raise NotApplicableError(f"{problem} Show them, or choose another row.")
        self.positions = np.flatnonzero(first & shown)
        self.labels: list[str] = tokens["word" if switches.words else "token"].take(self.positions).to_pylist()
        self.sizes = np.bincount(np.cumsum(first & shown)[shown] - 1)  # pieces under each label
        self.unchanged = len(self.positions) == len(tokens)

    def sum_pieces(self, maps: Floats, axis: int) -> Floats:
        sums = maps.take(self.positions, axis, mode="wrap")  # the default mode checks every index, and is slower
        for piece in range(1, self.sizes.max()):
            longer = np.flatnonzero(self.sizes > piece)
            sums.swapaxes(0, axis)[longer] += maps.swapaxes(0, axis)[self.positions[longer] + piece]
        return sums


class RowAttention:
    def __init__(self, store: Store, row: int, switches: Switches) -> None:
        self.store, self.row, self.switches = store, row, switches
        read = store.gradients if switches.gradients else store.cross_attention if switches.cross else store.attention
        self._maps: NDArray[Any] = read(row)
        self._norms = store.value_norms(row, switches.cross) if switches.value_weighted else None
        self._tokens = store.row_tokens(row)
        self._queries = self._keys = _Axis(self._tokens, switches)
        if switches.cross:
            self._keys = _Axis(store.source_tokens(row), switches)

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
        queries, keys = self._queries, self._keys
        first = int(np.sum(self._tokens["segment"].to_numpy()[queries.positions] == 0))
        boundary = first if 0 < first < len(queries.labels) else None
        return Map(
            queries.labels, queries.positions.tolist(), values[0], boundary, keys.labels, keys.positions.tolist()
        )

    def layers(self, blocks: list[int], heads: slice = slice(None), mean: bool = False) -> Iterator[Floats]:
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
    def _batches(self) -> list[slice]:
        step = max(1, _CELLS // len(self._tokens) ** 2)
        return [slice(first, first + step) for first in range(0, self._maps.shape[1], step)]

    def _mean(self, source: Source, block: int) -> Floats:
        total = np.zeros((1, *self._maps.shape[2:]), np.float32)
        for heads in self._batches:
            for one in source(block, heads):
                total += one
        total /= self._maps.shape[1]
        return total

    def _through_switches(self, source: Source, blocks: list[int], heads: slice, mean: bool) -> Iterator[Floats]:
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

    def _observed(self, block: int, heads: slice) -> Floats:
        if self.switches.gradients:
            return np.array(self._maps[block, heads])
        maps = widened(self._maps[block, heads])
        if self._norms is None:
            return maps
        maps *= self._norms[block, heads, None]
        return _normalised(maps)

    def _expected(self, block: int, heads: slice) -> Floats:
        """Each cell gets the head's corpus mean for its bin, and each query is then scaled to sum to 1."""
        sums = self.store.attention_sums
        means = sums.mass[block, heads] / np.maximum(sums.cells, 1)
        return _normalised(means.reshape(len(means), -1).take(self._bins, 1, mode="wrap"))

    @cached_property
    def _bins(self) -> Ints:
        columns = {name: self._tokens[name].to_numpy().astype(int)[None] for name in ("position", "segment", "kind")}
        return self.store.attention_sums.filled_bins(**columns)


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


def top_keys(values: Floats) -> Iterator[Ints]:
    """Each query's key with the largest value, then the second, and so on. Of equal values, the earlier comes first."""
    values = values.copy()
    for _ in range(min(TOP, values.shape[1])):
        keys = values.argmax(1)
        values[np.arange(len(values)), keys] = -np.inf
        yield keys


def top_table(row: RowAttention, layer: int | str | None, head: int | None, mean: bool = False) -> pa.Table:
    """For each token, its top keys as `token{position} (probability)`. Keys that get nothing, such as a decoder's
    later tokens, are left out."""
    manifest = row.store.manifest
    layers = range(1, manifest.attention_layers + 1) if layer is None else [layer]
    heads = [None] if mean or row.switches.rollout else range(1, manifest.model.heads + 1) if head is None else [head]
    number_format = ".3g" if row.switches.gradients else ".3f"  # most gradients are far below 0.001
    tables = []
    for one_layer, one_head in itertools.product(layers, heads):
        drawn = row.map(one_layer, one_head)
        count = len(drawn.labels)
        names = [f"{label}{{{position}}}" for label, position in zip(drawn.keys, drawn.key_positions, strict=True)]
        place = {"row": [row.row] * count, "layer": [str(one_layer)] * count}
        columns = {"head": pa.array([one_head] * count, "int64"), "position": drawn.positions, "token": drawn.labels}
        for rank, keys in enumerate(top_keys(drawn.values), 1):
            values = drawn.values[np.arange(count), keys]
            cells = [f"{names[k]} ({v:{number_format}})" for k, v in zip(keys.tolist(), values.tolist(), strict=True)]
            columns[f"top_{rank}"] = pa.array(cells, pa.string(), mask=values <= 0)
        tables.append(pa.table(place | columns))
    return pa.concat_tables(tables)


def peak(*maps: Floats) -> float:
    """Where the colour scale of these maps ends."""
    return max(float(np.abs(values).max()) for values in maps)


def thumbnail_pixels(row: RowAttention, blocks: list[int], size: int, mean: bool) -> NDArray[np.int8]:
    """(layer, head, query, key). A pixel is 127 times the signed square root of its share of its map's peak."""
    largest = int((_MOST_PIXELS / len(blocks) / row.store.manifest.model.heads) ** 0.5)
    maps = row.thumbnails(blocks, min(largest, size), mean)
    shares = np.abs(maps) / np.abs(maps).max((2, 3), keepdims=True).clip(1e-30)
    return np.asarray(np.rint(127 * np.copysign(np.sqrt(shares), maps)).astype(np.int8))
