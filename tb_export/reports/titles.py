"""What panels and charts call each measure, and how to read it."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Measure:
    title: str
    quantity: str  # for an axis, which is all that a saved chart has to say what it shows
    hint: str = ""
    spread_over: str = ""  # what its quartiles are taken over


MEV_VARIANTS = {"mev": "uncentred", "mev_centred": "centred", "mev_truncated_svd": "truncated SVD"}
_ADJUSTABLE = {
    "self_similarity": Measure(
        "Self-similarity",
        "self-similarity",
        "Mean cosine between a word's occurrences. The lower, the more its vector depends on context.",
        "word types",
    ),
    "intra_similarity": Measure(
        "Intra-sentence similarity",
        "intra-sentence similarity",
        "Mean cosine between a token and its row's mean. The higher, the more a row's tokens converge.",
        "rows",
    ),
} | {
    column: Measure(
        f"Maximum explainable variance ({variant})",
        f"MEV ({variant})",
        "The share of the variance of a word's vectors that one static vector could account for.",
        "word types",
    )
    for column, variant in MEV_VARIANTS.items()
}


def _adjusted(raw: Measure) -> Measure:
    hint = f"{raw.hint} The score of unrelated tokens is subtracted."
    return replace(raw, title=f"{raw.title}, adjusted", quantity=f"adjusted {raw.quantity}", hint=hint)


# By the name of the measure's column.
TITLES = {
    "anisotropy": Measure(
        "Anisotropy",
        "anisotropy",
        "Mean cosine between tokens of different rows. Near 1, all vectors point one way.",
        "rows",
    ),
    **_ADJUSTABLE,
    **{f"{column}_adjusted": _adjusted(raw) for column, raw in _ADJUSTABLE.items()},
    "cka": Measure("CKA", "CKA"),
    "neighbours_kept": Measure("Neighbours kept", "share of 10 neighbours kept"),
    "moved": Measure(
        "Distance from the first snapshot",
        "moved (1 − cosine)",
        "The mean of 1 − cosine between a token's vector and its first one.",
    ),
    "attention_entropy": Measure(
        "Attention entropy", "attention entropy (nats)", "The mean over a layer's heads. It falls as they focus."
    ),
}
LARGEST_NORMS = {
    "largest_ordinary": "ordinary tokens",
    "largest_massive": "massive tokens",
    "largest_special": "special or unknown tokens",
}
# The statistic that finds each kind of head. With a minus, it sorts from the smallest.
KINDS_OF_HEAD = {
    "nearby": "Local",
    "distance_without_sinks": "Far-reaching",
    "-entropy": "Focused",
    "entropy": "Broad",
    "previous": "Previous token",
    "next": "Next token",
    "self": "Self",
    "duplicate": "Duplicate token",
    "induction": "Induction",
    "same_sentence": "Stay inside one sentence",
    "other_sentence": "Cross between sentences",
    "first_token": "First token",
    "class_token": "Class token",
    "separator": "Separators",
    "punctuation": "Punctuation",
}


def quantity_of(column: str) -> str:
    return TITLES[column].quantity if column in TITLES else column.replace("_", " ")
