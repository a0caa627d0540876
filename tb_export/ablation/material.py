"""A corpus made ready for ablation: its windows, and the tags of their words."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from tb_export.ablation.damages import DAMAGES
from tb_export.ablation.passage import read_passage
from tb_export.ablation.tagging import Tagger
from tb_export.ablation.windows import Frame, Windows
from tb_export.ablation.word_classes import Need, read_tags
from tb_export.base.arrays import Ints, codes, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.corpus import Corpus
from tb_export.model.forward import Inputs


class Material:
    def __init__(self, corpus: Corpus, tokenizer: Any, frame: Frame, count: int, seed: int) -> None:
        passage = read_passage(corpus, tokenizer)
        self.corpus = corpus
        self.windows = Windows(passage, tokenizer, frame, count, seed, f"The corpus {corpus.name}")
        self.tags: dict[Need, Ints] = {}  # for each word of the passage
        for name in passage.columns.column_names:
            index, labels = codes(passage.columns[name].fill_null(""))
            if name != "lemma" and (found := read_tags(labels)):
                need, classes = found
                self.tags.setdefault(need, classes[index])

    def tag(self, taggers: Sequence[Tagger], names: list[str], device: torch.device, progress: Progress) -> None:
        """Tag the sentences that the contexts touch, if these ablations need it. A tagger overrides the corpus."""
        passage = self.windows.passage
        chosen = np.unique(passage.sentence[np.concatenate([window.context for window in self.windows.all])])
        offsets = offsets_of(np.bincount(passage.sentence))
        words = members(offsets, chosen)
        start, end = passage.start[offsets[chosen]], passage.end[offsets[chosen + 1] - 1]
        sentences = [passage.text[low:high] for low, high in zip(start.tolist(), end.tolist(), strict=True)]
        places = passage.start[words] + np.repeat(offsets_of(end - start)[:-1] - start, np.diff(offsets)[chosen])
        for tagger in taggers:
            if any(DAMAGES[name].needs == tagger.need for name in names):
                self.tags[tagger.need] = np.zeros(len(passage.start), np.int64)
                self.tags[tagger.need][words] = tagger.tag(sentences, places, device, progress)

    def inputs(self, names: list[str]) -> tuple[Inputs, pa.Table]:
        """The (window, ablation, position) inputs, and their texts with one row per window and ablation."""
        frame = self.windows.frame
        filled, texts = [], []
        for (index, window), name in itertools.product(enumerate(self.windows.all), names):
            text, ids = self.windows.damaged(index, name, self.tags)
            filled.append(frame.fill(ids, window.targets))
            texts.append((index, name, len(ids), text, window.target_text))
        shape = (len(self.windows.all), len(names), len(frame.types))
        all_ids, mask = (np.reshape(part, shape) for part in zip(*filled, strict=True))
        table = pa.table(list(zip(*texts, strict=True)), ["window", "ablation", "tokens", "context", "targets"])
        return Inputs(all_ids, np.broadcast_to(frame.types, shape), mask), table
