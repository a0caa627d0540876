"""Tags that mark spans (BIO, BIOES, B/M/E/S): which sequences are valid, the best valid one, and its spans."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tb_export.base.arrays import Flags, Floats, Ints

OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)

_ROLES = {"O": OUTSIDE, "B": BEGIN, "I": INSIDE, "M": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
_TAG = re.compile(r"O|[BIMELSU](?:[-_].+)?")


@dataclass(frozen=True)
class Scheme:
    """Sequences lie end to end, and `first` flags where each begins."""

    tags: list[str]
    kinds: list[str]  # what the spans are of, such as PER
    role: Ints  # (tag,)
    kind: Ints  # (tag,); -1 for O
    closed: bool  # whether a span must end on E or S

    @classmethod
    def of(cls, values: Sequence[str]) -> "Scheme | None":
        """The scheme that these values are tags of, if any, with the tags that they leave out."""
        letters = {value[:1] for value in values}
        if not all(_TAG.fullmatch(value) for value in values) or letters <= {"O"}:
            return None
        if not letters & {"B", "I"} and any(len(value) == 1 for value in set(values) - {"O"}):
            return None  # sizes S, M and L, say
        closed = bool(letters & set("ELSU"))
        spelled = {_ROLES[letter]: letter for letter in [*"BIES", *sorted(letters)]}
        endings = {value[2:]: value[1:] for value in sorted(values) if value != "O"}
        kinds = sorted(endings)
        roles = (BEGIN, INSIDE, END, SINGLE)[: 4 if closed else 2]
        entries = [("O", OUTSIDE, -1)] if "O" in letters else []
        entries += [(spelled[role] + endings[name], role, kind) for kind, name in enumerate(kinds) for role in roles]
        tags, role, kind = zip(*entries, strict=True)
        return cls(list(tags), kinds, np.array(role), np.array(kind), closed)

    def read(self, values: Sequence[str]) -> Ints:
        """The number of each tag, however it is spelled."""
        kinds = [-1 if value == "O" else self.kinds.index(value[2:]) for value in values]
        return self._numbers(np.array([_ROLES[value[0]] for value in values]), np.array(kinds))

    def viterbi(self, scores: Floats, first: Flags) -> Ints:
        """The valid tags with the highest sum of (token, tag) scores. All sequences advance together."""
        continues = np.isin(self.role, (INSIDE, END))
        may_end = ~(self.closed & np.isin(self.role, (BEGIN, INSIDE)))
        every = np.arange(len(self.tags))
        allowed = np.where(continues, self._joins(every[:, None], every), may_end[:, None])  # (before, after)
        barrier = np.where(allowed, 0, -np.inf)

        starts = np.flatnonzero(first)
        lengths = np.diff(starts, append=len(first))
        best = scores.astype(np.float64)
        back = np.zeros(scores.shape, np.int16)
        best[np.ix_(starts, continues)] = -np.inf
        for step in range(1, lengths.max(initial=0)):
            at = starts[lengths > step] + step
            paths = best[at - 1, :, None] + barrier
            back[at] = paths.argmax(1)
            best[at] += paths.max(1)
        tags = np.zeros(len(first), np.int64)
        last = starts + lengths - 1
        tags[last] = np.where(may_end, best[last], -np.inf).argmax(1)
        for step in range(lengths.max(initial=0) - 1, 0, -1):
            at = starts[lengths > step] + step
            tags[at - 1] = back[at, tags[at]]
        return tags

    def spans(self, tags: Ints, first: Flags) -> Ints:
        """(span, 3): its first token, its last token and its kind. A malformed span is none."""
        start, end = (np.flatnonzero(edge) for edge in self._edges(tags, first))
        valid = np.isin(self.role[tags[start]], (BEGIN, SINGLE))
        if self.closed:
            valid &= np.isin(self.role[tags[end]], (END, SINGLE))
        return np.stack([start, end, self.kind[tags[start]]], 1)[valid]

    def repair(self, tags: Ints, first: Flags) -> Ints:
        """Valid tags for the spans that were meant. In IOB1, as in CoNLL-2003, a span begins with I."""
        start, end = self._edges(tags, first)
        role = np.array([[INSIDE, END], [BEGIN, SINGLE]])[start.astype(int), (end & self.closed).astype(int)]
        return self._numbers(np.where(self.kind[tags] < 0, OUTSIDE, role), self.kind[tags])

    def _joins(self, before: Ints, after: Ints) -> Flags:
        """Whether the two tags are of one span."""
        roles = np.isin(self.role[before], (BEGIN, INSIDE)) & np.isin(self.role[after], (INSIDE, END))
        return np.asarray(roles & (self.kind[before] == self.kind[after]))

    def _edges(self, tags: Ints, first: Flags) -> tuple[Flags, Flags]:
        start = first | ~self._joins(np.roll(tags, 1), tags)
        return start, np.roll(start, -1)

    def _numbers(self, role: Ints, kind: Ints) -> Ints:
        table = np.zeros((SINGLE + 1, len(self.kinds) + 1), np.int64)
        table[self.role, self.kind] = np.arange(len(self.tags))
        return table[role, kind]
