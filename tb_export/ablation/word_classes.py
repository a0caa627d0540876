"""Parts of speech and named entities, read from any column of tags or from a tagger's labels."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tb_export.base.arrays import Ints

Need = Literal["parts of speech", "named entities"]
PARTS_OF_SPEECH: Need = "parts of speech"
ENTITIES: Need = "named entities"

OTHER, NOUN, VERB, ADJECTIVE, ADVERB = range(5)

# Universal Dependencies' tags, and the Penn Treebank's.
_CLASSES = {NOUN: r"NOUN|PROPN|NNP?S?", VERB: r"VERB|VB[DGNPZ]?", ADJECTIVE: r"ADJ|JJ[RS]?", ADVERB: r"ADV|RB[RS]?"}
_PREFIX = re.compile(r"^[BIESLUM][-_]")
_PHRASES = {"NP", "VP", "PP"}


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
