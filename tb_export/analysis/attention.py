"""One row's attention maps, as stored or through the panel's switches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse
from numpy.typing import NDArray

from tb_export.arrays import Floats, Ints
from tb_export.attention_sums import cell_bins
from tb_export.errors import RunError
from tb_export.store.reader import Store

TOP = 5

# Every float16 as a float32. Looking them up is several times quicker than numpy's conversion.
_FLOAT32 = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)

Heads = slice
# Gives (head, query, key) maps of a block.
Source = Callable[[int, Heads], Floats]


@dataclass(frozen=True)
class Switches:
    hide_special: bool = False  # and renormalise each query over the keys that remain
    words: bool = False  # sum over a key's pieces, and average over a query's (Clark et al. 2019)
    rollout: bool = False  # attention back to the input through every block so far (Abnar and Zuidema 2020)
    unusual: bool = False  # minus what the head does on average over the corpus


@dataclass(frozen=True)
class Map:
    labels: list[str]
    positions: list[int]  # of each label's first token in the row
    values: Floats  # (query, key)


class RowAttention:
    def __init__(self, store: Store, row: int, switches: Switches) -> None:
        self.store, self.row, self.switches = store, row, switches
        self._maps, self._tokens = store.attention(row), store.row_tokens(row)
        special, word, segment = (self._tokens[name].to_numpy() for name in ("special", "word_index", "segment"))
        first = np.ones(len(word), bool)
        if switches.words:
            first[1:] = (word[1:] != word[:-1]) | (word[1:] < 0) | special[1:] | special[:-1]
        shown = ~special if switches.hide_special else np.ones(len(word), bool)
        if not shown.any():
            raise RunError(f"Row {row} holds only special tokens. Show them, or choose another row.")
        self.positions = np.flatnonzero(first & shown)
        self.segments = segment[self.positions]
        self.labels: list[str] = self._tokens["word" if switches.words else "token"].take(self.positions).to_pylist()
        unit, tokens = np.cumsum(first & shown)[shown] - 1, np.flatnonzero(shown)
        self._members = scipy.sparse.csr_array((np.ones(len(unit), "f4"), (unit, tokens)), (unit[-1] + 1, len(word)))

    def map(self, layer: int | str, head: int | None) -> Map:
        """One head, counted from 1, or the mean over heads."""
        heads, count = slice(None), self._maps.shape[1]
        if head is not None:
            if not 1 <= head <= count:
                raise RunError(f"This model has no head {head}. Its heads are 1 to {count}.")
            heads = heads if self.switches.rollout else slice(head - 1, head)
        (values,) = self.layers([self.store.attention_layer(layer)], heads, mean=True)
        return Map(self.labels, self.positions.tolist(), values[0])

    def layers(self, blocks: list[int], heads: Heads = slice(None), mean: bool = False) -> Iterator[Floats]:
        """(head, query, key) for each of these blocks, in ascending order. A mean or a rollout has one head."""
        observed = self._through_switches(self._observed, blocks, heads, mean)
        if not self.switches.unusual:
            return observed
        expected = self._through_switches(self._expected, blocks, heads, mean)
        return (seen - usual for seen, usual in zip(observed, expected, strict=True))

    def thumbnails(self, blocks: list[int], size: int, mean: bool) -> Floats:
        """(layer, head, query, key), at most `size` a side. Each pixel keeps its strongest cell, so thin lines last."""
        if not mean and self.switches == Switches():
            # Attention is never negative, so its bits compare as its values do, and only the result is converted.
            return np.stack([_FLOAT32[_strongest(self._maps[block].view(np.uint16), size)] for block in blocks])
        result = []
        for maps in self.layers(blocks, mean=mean):
            high = _strongest(maps, size)
            low = _strongest(-maps, size) if self.switches.unusual else high
            result.append(np.where(high >= low, high, -low))
        return np.stack(result)

    def _through_switches(self, source: Source, blocks: list[int], heads: Heads, mean: bool) -> Iterator[Floats]:
        if self.switches.rollout:
            flow = np.eye(len(self._tokens), dtype=np.float32)[None]
            for block in range(blocks[-1] + 1):
                flow = (source(block, slice(None)).mean(0) @ flow + flow) / 2  # half goes by the residual connection
                if block in blocks:
                    yield self._regroup(flow)
        else:
            for block in blocks:
                maps = source(block, heads)
                yield self._regroup(maps.mean(0, keepdims=True) if mean and len(maps) > 1 else maps)

    def _regroup(self, maps: Floats) -> Floats:
        if len(self.positions) == len(self._tokens):
            return maps
        merged = np.stack([(self._members @ (self._members @ one).T).T for one in maps])
        return _normalised(merged) if self.switches.hide_special else merged / self._members.sum(1)[:, None]

    def _observed(self, block: int, heads: Heads) -> Floats:
        return _FLOAT32.take(self._maps[block, heads].view(np.uint16))

    def _expected(self, block: int, heads: Heads) -> Floats:
        """Each cell gets the head's corpus mean for its bin, and each query is then scaled to sum to 1."""
        sums = self.store.attention_sums
        means = sums.mass[block, heads] / np.maximum(sums.cells, 1)
        return _normalised(means.reshape(len(means), -1).take(self._bins, 1))

    @cached_property
    def _bins(self) -> Ints:
        columns = (self._tokens[name].to_numpy().astype(np.int64)[None] for name in ("position", "segment", "kind"))
        position, segment, kind = columns
        bins: Ints = cell_bins(position, segment, kind, self.store.attention_sums.length)[0]
        return bins


def _normalised(maps: Floats) -> Floats:
    maps /= maps.sum(-1, keepdims=True).clip(1e-30)
    return maps


def _strongest(maps: NDArray[Any], size: int) -> NDArray[Any]:
    if maps.shape[-1] <= size:
        return maps
    edges = np.arange(size + 1) * maps.shape[-1] // size
    for _ in ("queries", "keys"):
        pooled = maps[:, edges[:-1]]
        for step in range(1, np.diff(edges).max()):
            np.maximum(pooled, maps[:, np.minimum(edges[:-1] + step, edges[1:] - 1)], out=pooled)
        maps = np.ascontiguousarray(pooled.mT)
    return maps


def top_keys(values: Floats) -> Ints:
    """(query, rank): the keys with the largest values. Of equal values, the earlier comes first."""
    values, keys = values.copy(), []
    for _ in range(min(TOP, values.shape[1])):
        keys.append(values.argmax(1))
        values[np.arange(len(values)), keys[-1]] = -np.inf
    return np.stack(keys, 1)


def top_columns(drawn: Map) -> dict[str, list[Any]]:
    """For each token, its top keys as `token{position} (probability)`."""
    keys = top_keys(drawn.values)
    names = [f"{label}{{{position}}}" for label, position in zip(drawn.labels, drawn.positions, strict=True)]
    columns: dict[str, list[Any]] = {"position": drawn.positions, "token": drawn.labels}
    for rank, (key, value) in enumerate(zip(keys.T, np.take_along_axis(drawn.values, keys, 1).T, strict=True), 1):
        columns[f"top_{rank}"] = [f"{names[k]} ({v:.3f})" for k, v in zip(key.tolist(), value.tolist(), strict=True)]
    return columns


def top_table(row: RowAttention, layer: int | str | None, head: int | None, mean: bool = False) -> pa.Table:
    manifest, mean = row.store.manifest, mean or row.switches.rollout
    layers = range(1, manifest.attention_layers + 1) if layer is None else [layer]
    heads = [None] if mean else range(1, manifest.model.heads + 1) if head is None else [head]
    count = len(row.labels)
    return pa.concat_tables(
        pa.table(
            {"row": [row.row] * count, "layer": [str(one_layer)] * count, "head": pa.array([one_head] * count, "int64")}
            | top_columns(row.map(one_layer, one_head))
        )
        for one_layer in layers
        for one_head in heads
    )
