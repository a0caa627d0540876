"""What each ablation does to a context, in words."""

# The paper's common words are the fewest word types that make up this share of the text.
COMMON_SHARE = 0.8

DESCRIPTIONS = {
    "untouched": "The context as it is",
    "empty": "No context",
    "shuffle-words": "All words shuffled",
    "shuffle-trigrams": "All trigrams shuffled",
    "shuffle-words-in-sentences": "Words shuffled within sentences",
    "shuffle-trigrams-in-sentences": "Trigrams shuffled within sentences",
    "shuffle-within-trigrams": "Words shuffled within trigrams",
    "shuffle-sentences": "Sentences shuffled",
    "older-text": "Replaced with the text before it",
    "nouns": "Only nouns",
    "nouns-verbs": "Only nouns and verbs",
    "nouns-verbs-extended": "Only nouns and verbs, with those of older text in the room that this frees",
    "nouns-verbs-adjectives": "Only nouns, verbs and adjectives",
    "content-words": "Only nouns, verbs, adjectives and adverbs",
    "function-words": "Only function words, numbers and punctuation",
    "entities": "Only named entities",
    "common-words": f"Only the commonest words, which make up {COMMON_SHARE:.0%} of the corpus",
    "rare-words": f"Only the rarest words, which make up {1 - COMMON_SHARE:.0%} of the corpus",
}


def keeps_only(name: str) -> bool:
    """Whether an ablation is named for the words that it keeps. A reader would take them for the ones removed."""
    return DESCRIPTIONS[name].startswith("Only ")


def label_of(name: str) -> str:
    """For an axis."""
    return f"only {name}" if keeps_only(name) else name
