"""How languages lie in a layer: the variance between them, and how close and how parallel translations are."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pyarrow as pa

from tb_export.analysis.columns import column_codes
from tb_export.analysis.finding import row_span
from tb_export.analysis.geometry.neighbours import nearest_in_blocks
from tb_export.analysis.tables import make_table, notes
from tb_export.analysis.vectors.pooling import group_means, group_sums
from tb_export.analysis.vectors.reading import blocks, normalise, raw
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Floats, Ints
from tb_export.base.sampling import even_pick, sentence_groups
from tb_export.base.threads import in_parallel
from tb_export.errors import NotApplicableError
from tb_export.options.geometry import SpaceName
from tb_export.schema.layers import Layer
from tb_export.store.reader import Store

_MOST_SOURCES = 2500
_MOST_LANGUAGES = 8
_NEEDS_TRANSLATIONS = (
    "This needs translations: rows that share a sentence_id and differ in lang. "
    "Run tb-export on such a corpus, or on line-aligned files such as news.en and news.ja."
)


@dataclass(frozen=True)
class Sentences:
    """A sentence is the ordinary tokens of the rows with one `sentence_id` and one `lang`, so parts are one."""

    index: Ints  # the ordinary tokens
    of_token: Ints  # the sentence of each
    group: Ints  # (sentence,), shared by translations
    language: Ints  # (sentence,)
    languages: list[str]

    @classmethod
    def of(cls, store: Store) -> "Sentences":
        language, names = column_codes(store, "lang")
        index = np.flatnonzero(store.ordinary)
        keys = (sentence_groups(store.rows) * len(names) + language)[store.token_rows[index]]
        distinct, of_token = np.unique(keys, return_inverse=True)
        return cls(index, of_token, distinct // len(names), distinct % len(names), names)

    def pairs(self, source: int, target: int) -> tuple[Ints, Ints]:
        """The sentences of one language that have a translation in another, and those translations."""
        sources, targets = np.flatnonzero(self.language == source), np.flatnonzero(self.language == target)
        _, left, right = np.intersect1d(self.group[sources], self.group[targets], return_indices=True)
        return sources[left], targets[right]

    def directions(self) -> list[tuple[int, int]]:
        """Among the commonest languages, the (source, target) that have translations."""
        common = np.sort(np.argsort(-np.bincount(self.language), kind="stable")[:_MOST_LANGUAGES]).tolist()
        if not (found := [pair for pair in permutations(common, 2) if len(self.pairs(*pair)[0])]):
            raise NotApplicableError(_NEEDS_TRANSLATIONS)
        return found


def retrieval_table(store: Store) -> pa.Table:
    sentences = Sentences.of(store)
    directions = sentences.directions()

    def of_layer(layer: Layer) -> Floats:
        vectors = group_means(store.vectors(layer), sentences.index, sentences.of_token)
        language = np.unique(sentences.language, return_inverse=True)[1]
        centred = vectors - group_means(vectors, np.arange(len(vectors)), language)[language]
        spaces = [normalise(vectors.copy()), normalise(centred)]
        scores = []
        for source, target in directions:
            left, right = sentences.pairs(source, target)
            asked = even_pick(np.arange(len(left)), _MOST_SOURCES)
            candidates = np.flatnonzero(sentences.language == target)
            found = [nearest_in_blocks(raw(space), left[asked], candidates, 1)[:, 0] for space in spaces]
            mismatched = np.roll(right, len(right) // 2)
            parallel = [_mean_cosine(vectors[ends] - vectors[left]) for ends in (right, mismatched)]
            accuracy = [np.mean(nearest == right[asked]) for nearest in found]
            scores.append([*accuracy, 1 / len(candidates), *parallel, len(asked)])
        return np.array(scores)

    scores = store.cache.get("retrieval", (), lambda: {"scores": np.stack(in_parallel(of_layer, store.layers), 1)})
    accuracy, centred, chance, parallel, parallel_chance, asked = scores["scores"].reshape(-1, 6).T
    source, target = np.repeat(np.array(sentences.languages)[np.array(directions)], len(store.layers), 0).T.tolist()
    return make_table(
        {"layer": list(store.manifest.widths) * len(directions), "source": source, "target": target}
        | {"accuracy": accuracy, "accuracy_centred": centred, "chance": chance}
        | {"parallel": parallel, "parallel_chance": parallel_chance, "sentences": asked.astype(int)}
        | {"note": notes(len(asked), {"parallel offsets need two pairs of translations": np.isnan(parallel)})}
    )


def _mean_cosine(offsets: Floats) -> float:
    units = normalise(offsets).astype(np.float64)
    pairs = len(units) * (len(units) - 1)
    return float(np.sum(units.sum(0) ** 2) - np.sum(units**2)) / pairs if pairs else np.nan


def variance_table(store: Store) -> pa.Table:
    """The share of the ordinary tokens' variance that lies between the languages' means."""
    index = np.flatnonzero(store.ordinary)
    _, language, sizes = np.unique(
        column_codes(store, "lang")[0][store.token_rows[index]], return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        raise NotApplicableError("This needs two languages. Run tb-export on a corpus with a lang column.")

    def share(layer: Layer) -> float:
        space = Space(store, layer, "centred")
        sums = np.zeros((len(sizes), 1))
        total = 0.0
        for places in blocks(np.arange(len(index))):
            vectors = space.read(index[places])
            sums = sums + group_sums(vectors, np.arange(len(places)), language[places], len(sizes))
            total += float(np.vecdot(vectors, vectors).sum(dtype=np.float64))
        return float(np.vecdot(sums, sums) @ (1 / sizes)) / total if total else np.nan

    shares = store.cache.get("language-variance", (), lambda: {"shares": np.array(in_parallel(share, store.layers))})
    chance = np.full(len(store.layers), (len(sizes) - 1) / (len(index) - 1))
    note = notes(len(chance), {"the layer's vectors do not vary": np.isnan(shares["shares"])})
    return make_table({"layer": list(store.manifest.widths), "share": shares["shares"], "chance": chance, "note": note})


def translations_of(store: Store, row: int) -> Ints:
    store.row_tokens(row)
    groups = sentence_groups(store.rows)
    language = column_codes(store, "lang")[0]
    return np.flatnonzero((groups == groups[row]) & (language != language[row]))


def alignment_table(store: Store, row: int, layer: Layer | str, other_row: int | None, space: SpaceName) -> pa.Table:
    """The cosine of each ordinary token of a row with each of another row, by default its first translation."""
    if other_row is None:
        if not len(found := translations_of(store, row)):
            raise NotApplicableError(f"Row {row} has no translation. {_NEEDS_TRANSLATIONS}")
        other_row = int(found[0])
    left, right = row_span(store, row), row_span(store, other_row)
    read = Space(store, layer, space).reader("cosine")
    cosines = read(left) @ read(right).T
    mutual = cosines.argmax(1)[:, None] == np.arange(len(right))
    mutual &= cosines.argmax(0) == np.arange(len(left))[:, None]
    columns: dict[str, pa.ChunkedArray] = {}
    for prefix, index in (("", left.repeat(len(right))), ("other_", np.tile(right, len(left)))):
        columns |= {prefix + name: store.tokens[name].take(index) for name in ("row", "position", "token")}
    return make_table(columns | {"cosine": cosines.ravel(), "mutual": mutual.ravel()})
