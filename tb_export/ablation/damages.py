"""The ablations. Each takes a context's words, and gives the words to put in their place."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from tb_export.ablation.passage import Passage
from tb_export.ablation.tagging import ADJECTIVE, ADVERB, ENTITIES, NOUN, OTHER, PARTS_OF_SPEECH, VERB, Need
from tb_export.base.arrays import Ints, positions_in
from tb_export.errors import ExportError, NotApplicableError

UNTOUCHED, EMPTY = "untouched", "empty"
EXTENDED = "nouns-verbs-extended"
# How many contexts' worth of older text may fill the room. It is enough if a fifth of the tokens are nouns or verbs.
EXTENSION_REACH = 4

_REMEDIES = {
    PARTS_OF_SPEECH: "a CoNLL-U corpus, or a --tagger for them",
    ENTITIES: "a BIO corpus, or a --tagger for them such as dslim/bert-base-NER",
}


@dataclass(frozen=True)
class Context:
    passage: Passage
    words: Ints
    older: Ints  # as many tokens' worth of the words before
    reach: Ints  # EXTENSION_REACH times as many, or all back to the start of the corpus
    tags: Mapping[Need, Ints]  # for each word of the passage
    random: np.random.Generator


@dataclass(frozen=True)
class Damage:
    apply: Callable[[Context], Ints]
    needs: Need | None = None


def _shuffle(what: str, within: str | None = None) -> Damage:
    """Put the words, trigrams or sentences in random order, each staying inside its trigram or sentence."""

    def apply(context: Context) -> Ints:
        count = len(context.words)
        sentences = np.unique(context.passage.sentence[context.words], return_inverse=True)[1]
        trigrams = np.cumsum(positions_in(np.bincount(sentences)) % 3 == 0) - 1  # afresh in each sentence
        units = {"words": np.arange(count), "trigrams": trigrams, "sentences": sentences}
        rank = context.random.permutation(count)[units[what]]
        return context.words[np.lexsort((rank, units[within] if within else np.zeros(count)))]

    return Damage(apply)


def _keep(needs: Need, *classes: int) -> Damage:
    return Damage(lambda context: context.words[np.isin(context.tags[needs][context.words], classes)], needs)


def _extend_with_nouns_and_verbs(context: Context) -> Ints:
    """More than may fit. As with any damage, the first words are then dropped."""
    words = np.concatenate([context.reach, context.words])
    return words[np.isin(context.tags[PARTS_OF_SPEECH][words], (NOUN, VERB))]


# Each has its description in analysis/ablation/descriptions.py.
DAMAGES = {
    UNTOUCHED: Damage(lambda context: context.words),
    EMPTY: Damage(lambda context: context.words[:0]),
    "shuffle-words": _shuffle("words"),
    "shuffle-trigrams": _shuffle("trigrams"),
    "shuffle-words-in-sentences": _shuffle("words", "sentences"),
    "shuffle-trigrams-in-sentences": _shuffle("trigrams", "sentences"),
    "shuffle-within-trigrams": _shuffle("words", "trigrams"),
    "shuffle-sentences": _shuffle("sentences"),
    "older-text": Damage(lambda context: context.older),
    "nouns": _keep(PARTS_OF_SPEECH, NOUN),
    "nouns-verbs": _keep(PARTS_OF_SPEECH, NOUN, VERB),
    EXTENDED: Damage(_extend_with_nouns_and_verbs, PARTS_OF_SPEECH),
    "nouns-verbs-adjectives": _keep(PARTS_OF_SPEECH, NOUN, VERB, ADJECTIVE),
    "content-words": _keep(PARTS_OF_SPEECH, NOUN, VERB, ADJECTIVE, ADVERB),
    "function-words": _keep(PARTS_OF_SPEECH, OTHER),
    "entities": _keep(ENTITIES, 1),
    "common-words": Damage(lambda context: context.words[context.passage.common[context.words]]),
    "rare-words": Damage(lambda context: context.words[~context.passage.common[context.words]]),
}


def choose_damages(choice: str | Collection[str], known: Collection[Need]) -> tuple[list[str], dict[str, str]]:
    """The baselines and the ablations to run, and the reason for each that "all" has to pass over."""
    asked = [name.strip() for name in (choice.split(",") if isinstance(choice, str) else choice)]
    if unknown := [name for name in asked if name not in ("all", *DAMAGES)]:
        raise ExportError(f"There is no ablation {unknown[0]!r}. Choose from all, {', '.join(list(DAMAGES)[2:])}.")
    wanted = [name for name in DAMAGES if "all" in asked or name in (UNTOUCHED, EMPTY, *asked)]
    needs = {name: DAMAGES[name].needs for name in wanted}
    skipped = {
        name: f"needs {need}: give {_REMEDIES[need]}" for name, need in needs.items() if need and need not in known
    }
    if lacking := [name for name in asked if name in skipped]:
        raise NotApplicableError(f"The ablation {lacking[0]} {skipped[lacking[0]]}.")
    return [name for name in wanted if name not in skipped], skipped
