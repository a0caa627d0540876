"""Parts of speech and named entities, from any column of tags or from a token-classification model."""

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
import transformers

from tb_export.base.arrays import Ints, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.corpus import read_corpus
from tb_export.errors import ModelError
from tb_export.model.architecture import Architecture
from tb_export.model.forward import Forward, Inputs
from tb_export.model.loading.source import find_model
from tb_export.model.loading.weights import load_with_head
from tb_export.model.memory import BatchSplitter
from tb_export.options.export import ExportOptions
from tb_export.tokens.batches import assemble, plan_batches
from tb_export.tokens.tokenize import tokenize

Need = Literal["parts of speech", "named entities"]
PARTS_OF_SPEECH: Need = "parts of speech"
ENTITIES: Need = "named entities"

OTHER, NOUN, VERB, ADJECTIVE, ADVERB = range(5)

# Universal Dependencies' tags, and the Penn Treebank's.
_CLASSES = {NOUN: r"NOUN|PROPN|NNP?S?", VERB: r"VERB|VB[DGNPZ]?", ADJECTIVE: r"ADJ|JJ[RS]?", ADVERB: r"ADV|RB[RS]?"}
_PREFIX = re.compile(r"^[BIESLUM][-_]")
_PHRASES = {"NP", "VP", "PP"}
_BATCH_TOKENS = 1024


def read_tags(labels: Sequence[str]) -> tuple[Need, Ints] | None:
    """What these labels tell, if anything, and each one's class: a part of speech, or 1 for a part of a name."""
    bare = [_PREFIX.sub("", label).partition("+")[0] for label in labels]
    classes = [next((kind for kind, tags in _CLASSES.items() if re.fullmatch(tags, tag)), OTHER) for tag in bare]
    if NOUN in classes:
        return PARTS_OF_SPEECH, np.array(classes)
    has_prefixes = any(_PREFIX.match(label) or label in "BI" for label in labels if label)
    if "O" in labels and has_prefixes and not _PHRASES.intersection(bare):
        return ENTITIES, np.array([label not in ("O", "") for label in labels], np.int64)
    return None


class Tagger:
    def __init__(self, model: Any, trust_remote_code: bool) -> None:
        self.source = find_model(model, None, trust_remote_code)
        labels = [label for _, label in sorted(self.source.config.id2label.items())]
        if not (found := read_tags(labels)):
            raise ModelError(
                f"The labels of {self.source.name} ({', '.join(labels[:6])}) are neither parts of speech, such as "
                "NOUN or NN, nor entities, such as B-PER. Give --tagger a token-classification model for one of these."
            )
        self.need, self._classes = found
        self.notes: list[str] = []

    @torch.inference_mode()
    def tag(self, sentences: Sequence[str], places: Ints, device: torch.device, progress: Progress) -> Ints:
        """The word class of the piece at each place. Places count the characters of the sentences, laid end to end."""
        model = load_with_head(self.source, transformers.AutoModelForTokenClassification, device)
        if model is None:
            raise ModelError(
                f"{self.source.name} has no weights for tagging. Give --tagger a token-classification model."
            )
        forward = Forward(model, Architecture(self.source))
        options = ExportOptions()
        corpus = read_corpus({"text": list(sentences)}, options)
        tokenized = tokenize(corpus, self.source.tokenizer, forward.architecture.row_limit(None), options)
        lengths = np.diff(tokenized.input_offsets)
        self.notes = forward.warm_up(Inputs.longest_row(tokenized), "float32", _BATCH_TOKENS)
        batches = plan_batches(np.arange(len(lengths)), lengths, _BATCH_TOKENS, forward.may_pad)
        labels = np.zeros(len(tokenized.inputs), np.int64)

        def label(rows: Ints) -> None:
            batch = assemble(tokenized, rows)
            best = forward(Inputs.of(batch)).logits.argmax(-1).cpu().numpy()
            labels[members(tokenized.input_offsets, rows)] = best[batch.mask]

        splitter = BatchSplitter(lambda rows: lengths[rows].sum())
        for done, rows in enumerate(batches):
            progress("Tagging", done, len(batches))
            splitter.run(label, rows)

        # A long sentence is in parts, whose texts add up to the whole.
        source = tokenized.source_rows
        tokens = tokenized.tokens
        before = offsets_of(np.array([len(text) for text in tokenized.rows["text"].to_pylist()]))[:-1]
        origin = offsets_of(np.array([len(text) for text in sentences]))[source] + before
        origin -= before[np.searchsorted(source, source)]
        real = tokens["end"].to_numpy() > tokens["start"].to_numpy()
        ends = (origin[tokens["row"].to_numpy()] + tokens["end"].to_numpy())[real]
        pieces = np.searchsorted(ends, places, "right").clip(max=len(ends) - 1)
        classes: Ints = self._classes[labels[real][pieces]]
        return classes
