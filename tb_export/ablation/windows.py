"""Cut a passage into windows: a context to damage, and the target tokens after it."""

import bisect
import itertools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tb_export.ablation.damages import DAMAGES, EXTENDED, EXTENSION_REACH, Context
from tb_export.ablation.passage import read_passage
from tb_export.ablation.tagging import Need, Tagger, read_tags
from tb_export.base.arrays import Flags, Ints, codes, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError, ModelError
from tb_export.model.forward import Inputs

_PAPER_LENGTH = 512
# How far to look for a word that follows a space, where a cut changes no token.
_WORDS_TO_A_SPACE = 8


class Frame:
    """Every input has these parts: opening tokens, a gap, the context, the targets, closing tokens.

    What an ablation deletes widens the gap, so the targets never move.
    """

    def __init__(self, tokenizer: Any, causal: bool, limit: int | None, context: int | None, targets: int | None):
        sample = tokenizer("a", return_special_tokens_mask=True, return_token_type_ids=True)
        ids, types = sample["input_ids"], sample["token_type_ids"]
        text = np.flatnonzero(np.equal(sample["special_tokens_mask"], 0))
        self.opening = ids[: text[0]]
        self.closing = [] if causal else ids[text[-1] + 1 :]
        if causal and not self.opening:
            # Heads rest their attention on the first position. Left empty, it would pass for lost information.
            self.opening = [mark for mark in (tokenizer.bos_token_id, tokenizer.eos_token_id) if mark is not None][:1]
        most = (limit or 2**30) - len(self.closing)
        context = context or min(_PAPER_LENGTH, (most + 1) // 2 if limit else most, max(4, most - (targets or 0)))
        targets = targets or max(4, min(_PAPER_LENGTH, most - context))
        if context + targets > most:
            raise ModelError(
                f"--context {context} and --targets {targets} are more than the {most:,} tokens that the model reads. "
                "Lower one of them."
            )
        self.context = context  # positions before the targets
        self.room = context - len(self.opening)
        self.targets = targets
        self.target_positions = slice(context, context + targets)
        self.types = np.array([types[text[0]]] * (context + targets) + types[len(types) - len(self.closing) :])
        # GPT-2 reads badly after a masked gap, which doubles what the context seems to be worth. After blank lines it
        # reads as it does at the start of a text.
        blank = tokenizer("\n", add_special_tokens=False)["input_ids"][-1:]
        self.masked = not (causal and blank and tokenizer.decode(blank) == "\n")
        # RoBERTa gives no position to its padding token, so a masked gap holds another.
        self.filler = ids[text[-1]] if self.masked else blank[0]

    def fill(self, context: list[int], targets: list[int]) -> tuple[Ints, Flags]:
        """The input's ids, and which of them the model may see."""
        gap = self.room - len(context)
        ids = np.array([*self.opening, *[self.filler] * gap, *context, *targets, *self.closing])
        mask = np.ones(len(ids), bool)
        mask[len(self.opening) : len(self.opening) + gap] = not self.masked
        return ids, mask


@dataclass(frozen=True)
class Window:
    reach: Ints  # words
    older: Ints  # words
    context: Ints  # words
    targets: list[int]  # token ids
    target_text: str


class Windows:
    """Up to `count` windows of a corpus, evenly spread, whose targets do not overlap."""

    def __init__(self, corpus: Corpus, tokenizer: Any, frame: Frame, count: int, seed: int) -> None:
        self.corpus = corpus
        self.passage = passage = read_passage(corpus, tokenizer)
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
                f"The corpus {corpus.name} has about {self._before[-1]:,} tokens, and one window takes "
                f"{2 * frame.room + frame.targets:,}: older text, a context and its targets. "
                "Give more text, or lower --context and --targets."
            )
        self.tags: dict[Need, Ints] = {}  # for each word of the passage
        for name in passage.columns.column_names:
            index, labels = codes(passage.columns[name].fill_null(""))
            if name != "lemma" and (found := read_tags(labels)):
                need, classes = found
                self.tags.setdefault(need, classes[index])

    def tag(self, taggers: Sequence[Tagger], names: list[str], device: torch.device, progress: Progress) -> None:
        """Tag the sentences that these ablations read, if they need it. A tagger overrides the corpus."""
        for tagger in taggers:
            if users := [name for name in names if DAMAGES[name].needs == tagger.need]:
                read = [window.context for window in self.all]
                if EXTENDED in users:
                    read += [window.reach for window in self.all]
                self.tags[tagger.need] = self._tags_around(np.concatenate(read), tagger, device, progress)

    def _tags_around(self, read: Ints, tagger: Tagger, device: torch.device, progress: Progress) -> Ints:
        """For each word of the passage. Those in sentences that hold none of these words get 0."""
        passage = self.passage
        chosen = np.unique(passage.sentence[read])
        offsets = offsets_of(np.bincount(passage.sentence))
        words = members(offsets, chosen)
        start, end = passage.start[offsets[chosen]], passage.end[offsets[chosen + 1] - 1]
        sentences = [passage.text[low:high] for low, high in zip(start.tolist(), end.tolist(), strict=True)]
        places = passage.start[words] + np.repeat(offsets_of(end - start)[:-1] - start, np.diff(offsets)[chosen])
        tags = np.zeros(len(passage.start), np.int64)
        tags[words] = tagger.tag(sentences, places, device, progress)
        return tags

    def inputs(self, names: list[str]) -> tuple[Inputs, pa.Table]:
        """The (window, ablation, position) inputs, and their texts with one row per window and ablation."""
        filled, texts = [], []
        for (index, window), name in itertools.product(enumerate(self.all), names):
            words = self._damaged(index, name)
            ids = self._tokens(words)
            if len(ids) > self.frame.room:  # a word may take more tokens in its new place
                words = self._last_that_fit(words)
                ids = self._tokens(words)
            filled.append(self.frame.fill(ids, window.targets))
            texts.append((index, name, len(ids), self.passage.write(words), window.target_text))
        shape = (len(self.all), len(names), len(self.frame.types))
        all_ids, mask = (np.reshape(part, shape) for part in zip(*filled, strict=True))
        table = pa.table(list(zip(*texts, strict=True)), ["window", "ablation", "tokens", "context", "targets"])
        return Inputs(all_ids, np.broadcast_to(self.frame.types, shape), mask), table

    def count_unfilled(self) -> int:
        """The windows whose older text has too few nouns and verbs to extend the context to its full length."""
        lengths = [len(self._tokens(self._damaged(index, EXTENDED))) for index in range(len(self.all))]
        return sum(length < self.frame.room for length in lengths)

    def _damaged(self, index: int, name: str) -> Ints:
        window = self.all[index]
        # A context's damage does not depend on which other ablations are run.
        random = np.random.default_rng([self._seed, index, zlib.crc32(name.encode())])
        return DAMAGES[name].apply(Context(self.passage, window.context, window.older, window.reach, self.tags, random))

    def _cut(self, word: int) -> Window:
        word += int(np.append(self.passage.after_space[word : word + _WORDS_TO_A_SPACE], False).argmax())
        context = self._last_that_fit(np.arange(max(0, word - self.frame.room), word))
        first = word - len(context)
        older = self._last_that_fit(np.arange(max(0, first - self.frame.room), first))
        reach = np.arange(np.searchsorted(self._before, self._before[first] - EXTENSION_REACH * self.frame.room), first)
        after = np.arange(word, min(len(self.passage.start), word + self.frame.targets + 1))
        targets = self._tokens(after)[: self.frame.targets]
        shown = after[: np.searchsorted(self._before[after] - self._before[word], self.frame.targets)]
        return Window(reach, older, context, targets, self.passage.write(shown))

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
