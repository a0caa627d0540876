"""A corpus made ready for ablation: its windows, and the tags of their words."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tb_export.ablation.damages import DAMAGES
from tb_export.ablation.passage import read_passage
from tb_export.ablation.windows import Frame, Windows
from tb_export.ablation.word_classes import Need, read_tags
from tb_export.base.arrays import Flags, Ints, codes, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.corpus import Corpus
from tb_export.errors import ModelError

if TYPE_CHECKING:
    import torch

    from tb_export.ablation.tagging import Tagger


@dataclass(frozen=True)
class Inputs:
    ids: Ints  # (window, ablation, slot)
    masks: Flags  # the same
    texts: pa.Table  # a line for each window and ablation


@dataclass
class Material:
    windows: Windows
    tags: dict[Need, Ints] = field(default_factory=dict)  # for each word of the passage

    @classmethod
    def of(cls, corpus: Corpus, tokenizer: Any, frame: Frame, count: int, seed: int) -> "Material":
        passage = read_passage(corpus, tokenizer)
        material = cls(Windows(passage, tokenizer, frame, count, seed, f"The corpus {corpus.name}"))
        for name in passage.columns.column_names:
            index, labels = codes(passage.columns[name].fill_null(""))
            if name != "lemma" and (found := read_tags(labels)):
                material.tags.setdefault(found[0], found[1][index])
        return material

    def tag(self, taggers: Sequence["Tagger"], names: list[str], device: "torch.device", progress: Progress) -> None:
        """Tag the sentences that the contexts touch, if these ablations need it. A tagger overrides the corpus."""
        passage = self.windows.passage
        chosen = np.unique(passage.sentence[np.concatenate([window.context for window in self.windows.all])])
        offsets = offsets_of(np.bincount(passage.sentence))
        words, sizes = members(offsets, chosen), np.diff(offsets)[chosen]
        start, end = passage.start[offsets[chosen]], passage.end[offsets[chosen + 1] - 1]
        sentences = [passage.text[low:high] for low, high in zip(start.tolist(), end.tolist(), strict=True)]
        places = passage.start[words] + np.repeat(offsets_of(end - start)[:-1] - start, sizes)
        for tagger in taggers:
            need, classes = tagger_classes(tagger)
            if any(DAMAGES[name].needs == need for name in names):
                self.tags[need] = np.zeros(len(passage.start), np.int64)
                self.tags[need][words] = classes[tagger.tag(sentences, places, device, progress)]

    def inputs(self, names: list[str]) -> Inputs:
        windows, shape = self.windows, (len(self.windows.all), len(names), -1)
        cells = list(itertools.product(range(len(windows.all)), names))
        texts, contexts = zip(*(windows.damaged(window, name, self.tags) for window, name in cells), strict=True)
        targets = [windows.all[window].targets for window, _ in cells]
        ids, masks = zip(*map(windows.frame.fill, contexts, targets), strict=True)
        table = {
            "window": [window for window, _ in cells],
            "ablation": [name for _, name in cells],
            "tokens": list(map(len, contexts)),
            "context": texts,
            "targets": [windows.all[window].target_text for window, _ in cells],
        }
        return Inputs(np.reshape(ids, shape), np.reshape(masks, shape), pa.table(table))


def tagger_classes(tagger: "Tagger") -> tuple[Need, Ints]:
    if found := read_tags(tagger.labels):
        return found
    raise ModelError(
        f"The labels of {tagger.source.name} ({', '.join(tagger.labels[:6])}) are neither parts of speech, such as "
        "NOUN or NN, nor entities, such as B-PER. Give --tagger a token-classification model for one of these."
    )
