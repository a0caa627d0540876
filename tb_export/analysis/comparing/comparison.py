"""Two runs of one corpus, side by side."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.analysis.attention.maps import Map, RowAttention
from tb_export.analysis.attention.switches import Switches
from tb_export.analysis.columns import column_codes
from tb_export.analysis.comparing import change
from tb_export.analysis.comparing.alignment import Units, align
from tb_export.analysis.contexts import joined_texts
from tb_export.analysis.contextuality import curves as contextuality
from tb_export.analysis.geometry.cka import MOST_TOKENS, linear_cka
from tb_export.analysis.geometry.purity import structure_table
from tb_export.analysis.tables import grid_columns, make_table, notes
from tb_export.analysis.vectors.reading import Reader, blocks
from tb_export.base.arrays import Floats, Ints, codes, group_starts
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_pick
from tb_export.base.threads import in_parallel, with_progress
from tb_export.errors import NotApplicableError, RunError
from tb_export.schema.columns import PREDICTION
from tb_export.schema.layers import LOOKUP, Layer, level
from tb_export.store.layout import CROSS
from tb_export.store.reader import Store

_CURVES = (*contextuality.MEASURES[:4], *(f"{name}_adjusted" for name in contextuality.MEASURES[1:4]))
# Cells of attention that a core is handed at a time.
_SHARE = 2**22
_UNRELATED = "the models do not descend from the same weights"
# The largest relative gap that rounding alone leaves between two exports of one model, by --precision and --store.
_ROUNDING = {"float32": 5e-5, "tf32": 5e-3, "float16": 5e-3, "bfloat16": 3e-2}
_Curves = dict[tuple[str, str], float | None]  # by measure and layer


@dataclass(frozen=True)
class Maps:
    """One row's attention map in run `a` and in run `b`, and the (query, key) `difference`, b minus a."""

    a: Map
    b: Map
    difference: Floats


class Comparison:
    """Two runs of one corpus, from `tb_export.compare`. Differences are b minus a, and rows are numbered as in b.

    Where the tokenizers differ, the runs are compared on words in place of tokens.
    """

    def __init__(self, a: Store, b: Store) -> None:
        self.a = a
        self.b = b
        self.alignment = align(a, b)

    def __repr__(self) -> str:
        return f"<Comparison of {self.a.layout.root} and {self.b.layout.root}>"

    @cached_property
    def related(self) -> bool:
        """Whether the models descend from the same weights, so that their dimensions and heads correspond."""
        a, b = self.a, self.b
        shapes = [(model.type, model.depth, model.heads, model.stack) for model in (a.manifest.model, b.manifest.model)]
        shared = [layer for layer in b.layers if a.manifest.widths.get(str(layer)) == b.manifest.widths[str(layer)]]
        if shapes[0] != shapes[1] or not shared:
            return False
        one_series = a.manifest.snapshot and b.manifest.snapshot and a.layout.root.parent == b.layout.root.parent
        return bool(one_series) or change.same_axes(*self._readers(shared[0], shared[0]))

    @cached_property
    def same_weights(self) -> bool:
        """Whether the vectors at the highest layer that both runs keep are equal, to within rounding."""
        if not (self.related and self.pairs):
            return False
        layer = list(self.pairs)[-1]
        types = [store.manifest.options[name] for store in (self.a, self.b) for name in ("precision", "store")]
        return change.relative_gap(*self._readers(layer, layer)) <= max(_ROUNDING[name] for name in types)

    @cached_property
    def pairs(self) -> dict[Layer, Layer]:
        """For each of b's layers, a's at the same depth, or at the nearest relative depth if the models' differ."""
        depth_a, depth_b = self.a.manifest.model.depth, self.b.manifest.model.depth
        wanted = {b: b if b == LOOKUP else int(level(b) * depth_a / depth_b + 0.5) for b in self.b.layers}
        return {b: a for b, a in wanted.items() if a in self.a.layers}

    def description(self) -> str:
        """What the runs are compared on, and whether their models are the same, related or unrelated."""
        units = f"{self.b.manifest.options['unit']}s that both runs share"
        if self.alignment.rows is None:
            units = "words aligned by their spans, since the tokens differ"
        sentences = [f"Compared on {len(self.alignment):,} {units}."]
        if self.same_weights:
            sentences.append(
                f"The runs have the same weights, as far as their vectors show: at layer {list(self.pairs)[-1]} these "
                "are equal to within rounding."
            )
        elif self.related:
            sentences.append("The models descend from the same weights.")
        else:
            sentences.append("The models are unrelated, so their heads and dimensions are not compared one by one.")
        if self.a.manifest.model.depth != self.b.manifest.model.depth:
            sentences.append("Each layer of B is set against A's at the nearest relative depth.")
        massive_a, massive_b = (np.sum(store.massive & store.left_out) for store in (self.a, self.b))
        if massive_a or massive_b:
            sentences.append(f"Massive tokens are left out: {massive_a:,} in A and {massive_b:,} in B.")
        return " ".join(sentences)

    def cka(self) -> pa.Table:
        """Linear CKA between every layer of a and every layer of b, on an even sample of 2,500 tokens.

        Returns:
            For each `layer_a` and each `layer` of b: their `cka`, and a `note` if it is undefined.
        """
        cka = self._cka.ravel()
        columns = grid_columns(layer_a=list(self.a.manifest.widths), layer=list(self.b.manifest.widths)) | {"cka": cka}
        return make_table(columns | {"note": notes(len(cka), {"a layer's vectors do not vary": np.isnan(cka)})})

    def layers(self, progress: Progress = ignore_progress) -> pa.Table:
        """How much each layer changed.

        Args:
            progress: Called with a stage's name, the layers done and their total.

        Returns:
            For each `layer` of b and its counterpart `layer_a`: their `cka`; for related models `moved`, the mean of
            1 − cosine between a token's two vectors, with its quartiles `moved_q1` and `moved_q3`; `neighbours_kept`,
            the share of a token's 10 nearest neighbours that stayed so; and a `note` on any empty cell.
        """
        moved = self.movement()
        cka = np.array([self._cka[self.a.layers.index(a), self.b.layers.index(b)] for b, a in self.pairs.items()])
        kept = self._cached("kept", lambda: with_progress("Finding neighbours", progress, self._kept, [*self.pairs]))
        reasons = {
            f"{_UNRELATED}, so no vector can be said to move": not self.related,
            f"neighbours need more than {change.NEIGHBOURS + 1} tokens": np.isnan(kept),
        }
        columns = self._layer_columns() | {"cka": cka} | {name: moved[name] for name in moved.column_names}
        return make_table(columns | {"neighbours_kept": kept, "note": notes(len(cka), reasons)})

    def movement(self) -> pa.Table:
        """The quick part of `layers`: its columns `layer`, `moved`, `moved_q1` and `moved_q3`."""

        def summary(layer: str) -> list[float]:
            moved = self._changes(layer)
            return [moved.mean(dtype=np.float64), *np.quantile(moved, [0.25, 0.75])]

        layers = self._layer_columns()["layer"]
        values = np.full((len(self.pairs), 3), np.nan)
        if self.related:
            values = self._cached("moved", lambda: in_parallel(summary, layers))
        return make_table({"layer": layers, **dict(zip(("moved", "moved_q1", "moved_q3"), values.T, strict=True))})

    def words(self, layer: Layer | str | None = None, min_occurrences: int = 1) -> pa.Table:
        """How much each word type changed, the most changed first.

        Args:
            layer: A layer of b. By default, the last one that both runs keep.
            min_occurrences: Leave out the words that occur less often than this.

        Returns:
            For each `word`: its mean `change`, its `occurrences`, and the `row` in which it changed most. Change is
            1 − cosine, or for unrelated models 1 − the correlation of a token's cosines to the same 500 tokens.
        """
        changes = self._changes(layer)
        word, names, occurrences = self._words
        largest = np.full(len(names), -np.inf, changes.dtype)
        np.maximum.at(largest, word, changes)
        tops = np.flatnonzero(changes == largest[word])
        most = self.alignment.b.firsts[tops[np.unique(word[tops], return_index=True)[1]]]
        columns = {"word": names, "change": np.bincount(word, changes) / np.bincount(word), "occurrences": occurrences}
        table = make_table(columns | {"row": self.b.token_rows[most]})
        return table.filter(occurrences >= min_occurrences).sort_by([("change", "descending")])

    def rows(self, layer: Layer | str | None = None) -> pa.Table:
        """How much each corpus row changed, the most changed first.

        Args:
            layer: A layer of b. By default, the last one that both runs keep.

        Returns:
            For each `row`: its tokens' mean `change`, as in `words`; `prediction_a` and `prediction_b`, where a model
            classifies rows; and its `text`.
        """
        changes = self._changes(layer)
        first = np.flatnonzero(group_starts(self.b.token_rows[self.alignment.b.firsts]))
        rows = self.b.token_rows[self.alignment.b.firsts[first]]
        means = np.add.reduceat(changes, first, dtype=np.float64) / np.diff(first, append=len(changes))
        columns: dict[str, Any] = {"row": rows, "change": means}
        for name, units in (("a", self.alignment.a), ("b", self.alignment.b)):
            if (facts := units.store.manifest.predictions) and facts.unit == "row":
                own = units.store.token_rows[units.firsts[first]]
                columns[f"{PREDICTION}_{name}"] = units.store.rows[PREDICTION].take(own)
        columns["text"] = joined_texts(self.b.rows.select(["text", "text_pair"]).take(rows))
        return make_table(columns).sort_by([("change", "descending")])

    def heads(self, cross: bool = False) -> pa.Table:
        """How much each head changed, the most changed first. The models must be related and read the same tokens.

        Args:
            cross: Rank a decoder's heads by `cross_change`.

        Returns:
            For each `layer` and `head`: its `rank`; `change`, the share of a token's attention that went elsewhere;
            for decoders `cross_change`, the same for cross-attention; and how many `rows` were compared.
        """
        rows = self.attention_rows()
        depth = min(self.a.manifest.attention_layers, self.b.manifest.attention_layers)
        kinds = {"change": Store.attention}
        if CROSS in self.b.manifest.extras:
            kinds["cross_change"] = Store.cross_attention
        elif cross:
            raise NotApplicableError("Only a decoder's run has cross-attention to rank its heads by.")

        def moved(some: Ints) -> Any:
            # A block's views are taken together, so that they share one mapping of each file.
            sides = list(zip((self.a, self.b), some.T.tolist(), strict=True))
            views = ([[maps(store, row)[:depth] for row in own] for store, own in sides] for maps in kinds.values())
            return np.stack([change.attention_moved(a, b) for a, b in views])

        lengths = np.diff(self.b.token_offsets)[rows[:, 1]]
        share = 1 + int(_SHARE / np.mean(lengths**2) / depth / self.b.manifest.model.heads)
        values = self._cached("heads", lambda: sum(in_parallel(moved, blocks(rows, share))) / lengths.sum())
        columns = grid_columns(layer=list(map(str, range(1, depth + 1))), head=range(1, values.shape[2] + 1))
        columns |= {name: changes.ravel() for name, changes in zip(kinds, values, strict=True)}
        table = make_table(columns | {"rows": np.full(values[0].size, len(rows))})
        table = table.sort_by([("cross_change" if cross else "change", "descending")])
        return table.add_column(0, "rank", pa.array(np.arange(1, len(table) + 1)))

    def attention_rows(self) -> Ints:
        """(row, run): the rows whose maps both runs kept."""
        rows = self.alignment.rows
        if not self.related:
            raise NotApplicableError(
                f"Heads are not compared, because {_UNRELATED}, and a head of one is no counterpart of the other's "
                "head of the same number. Compare a model with its own fine-tune or checkpoint."
            )
        if rows is None:
            raise NotApplicableError(
                "Heads need the same tokens. Export both with one tokenizer, --unit and --max-length."
            )
        rows = rows[(self.a.attention_offsets[rows[:, 0]] >= 0) & (self.b.attention_offsets[rows[:, 1]] >= 0)]
        if not len(rows):
            raise NotApplicableError("No row kept its maps in both runs. Export them with a larger --attention-budget.")
        return rows

    def attention(self, row: int, layer: int | str, head: int | None = None, **switches: bool) -> Maps:
        """One row's attention map in both runs.

        Args:
            row: A row whose maps both runs kept.
            layer: The block, from 1.
            head: The head, from 1. By default, the mean over heads.
            switches: Those of `Run.attention_view`.

        Returns:
            The maps `a` and `b`, and their (query, key) `difference`.
        """
        rows = self.attention_rows()
        if row not in rows[:, 1]:
            raise NotApplicableError(
                f"Row {row} does not have its maps in both runs. Choose one that has, such as {rows[0, 1]}."
            )
        places = zip((self.a, self.b), rows[rows[:, 1] == row][0].tolist(), strict=True)
        a, b = (RowAttention(store, own, Switches(**switches)).map(layer, head) for store, own in places)
        return Maps(a, b, b.values - a.values)

    def contextuality(self) -> pa.Table:
        """Each run's contextuality, as `Run.contextuality` measures it.

        Returns:
            For each `measure`, `layer` of b and its counterpart `layer_a`: the values `a` and `b`, and their
            `difference`.
        """
        tables = (contextuality.curves_table(store, contextuality.Settings()) for store in (self.a, self.b))
        return self._curves(*({(m, row["layer"]): row[m] for m in _CURVES for row in t.to_pylist()} for t in tables))

    def structure(self, progress: Progress = ignore_progress) -> pa.Table:
        """Each run's neighbour purity, as `Run.structure` measures it.

        Args:
            progress: Called with a stage's name, the layers done and their total.

        Returns:
            The columns of `contextuality`, where `measure` names a column that both runs have.
        """
        tables = (structure_table(store, progress=progress).to_pylist() for store in (self.a, self.b))
        return self._curves(*({(row["column"], row["layer"]): row["purity"] for row in rows} for rows in tables))

    def _curves(self, in_a: _Curves, in_b: _Curves) -> pa.Table:
        layers = self._layer_columns()
        defined = [{name for (name, _), value in side.items() if value is not None} for side in (in_a, in_b)]
        names = [name for name in dict.fromkeys(name for name, _ in in_b) if name in defined[0] & defined[1]]
        a = np.array([in_a[name, layer] for name in names for layer in layers["layer_a"]], float)
        b = np.array([in_b[name, layer] for name in names for layer in layers["layer"]], float)
        columns = {"measure": [name for name in names for _ in self.pairs]}
        columns |= {column: values * len(names) for column, values in layers.items()}
        return make_table(columns | {"a": a, "b": b, "difference": b - a})

    def _layer_columns(self) -> dict[str, Any]:
        if not self.pairs:
            raise NotApplicableError("These runs keep no layer at the same depth. Export both with the same --layers.")
        return {"layer": list(map(str, self.pairs)), "layer_a": list(map(str, self.pairs.values()))}

    @cached_property
    def _cka(self) -> Floats:
        def briefly(units: Units, layer: Layer) -> Reader:
            return lambda index: units.reader(layer)(index)  # so that one layer is mapped at a time

        readers = [briefly(side, layer) for side in (self.alignment.a, self.alignment.b) for layer in side.store.layers]
        sample = even_pick(np.arange(len(self.alignment)), MOST_TOKENS)
        count = len(self.a.layers)
        return self._cached("cka", lambda: linear_cka(readers, sample)[:count, count:])

    def _changes(self, name: Layer | str | None) -> Floats:
        known = self._layer_columns()["layer"]
        if name is not None and str(name) not in known:
            raise RunError(f"Layer {name} is not in both runs. Choose from {', '.join(known)}.")
        layer = self.b.layer(known[-1] if name is None else name)
        distances = change.cosine_distances if self.related else change.profile_distances
        return self._cached(f"change-{layer}", lambda: distances(*self._readers(self.pairs[layer], layer)))

    def _kept(self, layer: Layer) -> float:
        return change.neighbours_kept(*self._readers(self.pairs[layer], layer))

    @cached_property
    def _words(self) -> tuple[Ints, pa.Array, Ints]:
        """Each unit's word among the distinct ones, those as text, and how often each occurs."""
        firsts = self.alignment.b.firsts
        spelling, names = column_codes(self.b, "word")
        word, used = codes(pa.array(spelling[firsts]))
        starts = group_starts(word, self.b.token_rows[firsts], self.b.tokens["word_index"].to_numpy()[firsts])
        return word, pa.array(names, pa.string()).take(used), np.bincount(word[starts])

    def _readers(self, a: Layer, b: Layer) -> tuple[Reader, Reader, int]:
        """What the measures in `change` take: a reader for each run, and the number of units."""
        return self.alignment.a.reader(a), self.alignment.b.reader(b), len(self.alignment)

    def _cached(self, name: str, compute: Callable[[], Any]) -> Floats:
        settings = (self.a.identity, MOST_TOKENS, change.QUERIES)
        return self.b.cache.get(f"compare-{name}", settings, lambda: {"values": np.asarray(compute())})["values"]
