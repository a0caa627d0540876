"""Cut a passage into windows: a context to damage, and the target tokens after it."""

import bisect
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tb_export.ablation.damages import DAMAGES, Context
from tb_export.ablation.passage import Passage
from tb_export.ablation.word_classes import Need
from tb_export.base.arrays import Flags, Ints, offsets_of
from tb_export.errors import CorpusError, ModelError

_PAPER_LENGTH = 512
# How far to look for a word that follows a space, where a cut changes no token.
_WORDS_TO_A_SPACE = 8


@dataclass(frozen=True)
class Frame:
    """Every input has these parts: opening tokens, a gap, the context, the targets, closing tokens.

    What an ablation deletes widens the gap, so the targets never move.
    """

    opening: list[int]
    closing: list[int]
    types: Ints  # the token type at each position
    filler: int
    masked: bool  # whether the gap is hidden from the model
    context: int  # positions before the targets
    targets: int

    @property
    def room(self) -> int:
        return self.context - len(self.opening)

    @property
    def target_positions(self) -> slice:
        return slice(self.context, self.context + self.targets)

    def fill(self, context: list[int], targets: list[int]) -> tuple[Ints, Flags]:
        """The input's ids, and which of them the model may see."""
        gap = self.room - len(context)
        ids = np.array([*self.opening, *[self.filler] * gap, *context, *targets, *self.closing])
        mask = np.ones(len(ids), bool)
        mask[len(self.opening) : len(self.opening) + gap] = not self.masked
        return ids, mask


def make_frame(tokenizer: Any, causal: bool, limit: int | None, context: int | None, targets: int | None) -> Frame:
    sample = tokenizer("a", return_special_tokens_mask=True, return_token_type_ids=True)
    ids, types = sample["input_ids"], sample["token_type_ids"]
    text = np.flatnonzero(np.equal(sample["special_tokens_mask"], 0))
    opening = ids[: text[0]]
    closing = [] if causal else ids[text[-1] + 1 :]
    if causal and not opening:
        # Heads rest their attention on the first position. Left empty, it would pass for lost information.
        opening = [mark for mark in (tokenizer.bos_token_id, tokenizer.eos_token_id) if mark is not None][:1]
    most = (limit or 2**30) - len(closing)
    context = context or min(_PAPER_LENGTH, (most + 1) // 2 if limit else most, max(4, most - (targets or 0)))
    targets = targets or max(4, min(_PAPER_LENGTH, most - context))
    if context + targets > most:
        raise ModelError(
            f"--context {context} and --targets {targets} are more than the {most:,} tokens that the model reads. "
            "Lower one of them."
        )
    token_types = np.array([types[text[0]]] * (context + targets) + types[len(types) - len(closing) :])
    # GPT-2 reads badly after a masked gap, which doubles what the context seems to be worth. After blank lines it
    # reads as it does at the start of a text.
    blank = tokenizer("\n", add_special_tokens=False)["input_ids"][-1:]
    masked = not (causal and blank and tokenizer.decode(blank) == "\n")
    # RoBERTa gives no position to its padding token, so a masked gap holds another.
    return Frame(opening, closing, token_types, ids[text[-1]] if masked else blank[0], masked, context, targets)


@dataclass(frozen=True)
class Window:
    older: Ints  # words
    context: Ints  # words
    targets: list[int]  # token ids
    target_text: str


class Windows:
    """Up to `count` windows, evenly spread, whose targets do not overlap."""

    def __init__(self, passage: Passage, tokenizer: Any, frame: Frame, count: int, seed: int, name: str) -> None:
        self.passage = passage
        self.frame = frame
        self._tokenizer = tokenizer
        self._seed = seed
        # Byte-level tokenizers need the space before a text's first word, and SentencePiece adds its own.
        self._lead = " " if self._encode("a") + self._encode(" b") == self._encode("a b") else ""
        self._before = offsets_of(passage.pieces)
        places = np.arange(2 * frame.room, self._before[-1] - frame.targets + 1, frame.targets)
        chosen = places[np.unique(((np.arange(count) + 0.5) * len(places) / count).astype(int))] if len(places) else []
        cuts = (self._cut(int(word)) for word in np.unique(np.searchsorted(self._before, chosen)))
        self.all = [window for window in cuts if len(window.targets) == frame.targets and len(window.context)]
        if not self.all:
            raise CorpusError(
                f"{name} has about {self._before[-1]:,} tokens, and one window takes "
                f"{2 * frame.room + frame.targets:,}: older text, a context and its targets. "
                "Give more text, or lower --context and --targets."
            )

    def damaged(self, index: int, name: str, tags: Mapping[Need, Ints]) -> tuple[str, list[int]]:
        """A window's context under an ablation, as text and as ids. It does not depend on which others are run."""
        window = self.all[index]
        random = np.random.default_rng([self._seed, index, zlib.crc32(name.encode())])
        words = DAMAGES[name].apply(Context(self.passage, window.context, window.older, tags, random))
        ids = self._tokens(words)
        if len(ids) > self.frame.room:  # a word may take more tokens in its new place
            words = self._last_that_fit(words)
            ids = self._tokens(words)
        return self.passage.write(words), ids

    def _cut(self, word: int) -> Window:
        word += int(np.append(self.passage.after_space[word : word + _WORDS_TO_A_SPACE], False).argmax())
        context = self._last_that_fit(np.arange(max(0, word - self.frame.room), word))
        first = word - len(context)
        older = self._last_that_fit(np.arange(max(0, first - self.frame.room), first))
        after = np.arange(word, min(len(self.passage.start), word + self.frame.targets + 1))
        targets = self._tokens(after)[: self.frame.targets]
        shown = after[: np.searchsorted(self._before[after] - self._before[word], self.frame.targets)]
        return Window(older, context, targets, self.passage.write(shown))

    def _last_that_fit(self, words: Ints) -> Ints:
        first = bisect.bisect(range(len(words)), False, key=lambda at: len(self._tokens(words[at:])) <= self.frame.room)
        return words[first:]

    def _tokens(self, words: Ints) -> list[int]:
        text = self.passage.write(words)
        if not text:
            return []
        return self._encode(self._lead + text if self.passage.after_space[words[0]] else text)

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        return ids
