"""The tables that attribute a prediction to words or to heads, and what their metadata says about them."""

from collections.abc import Callable
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.arrays import Flags, Floats, group_starts
from tb_export.store.reader import Store

# Called with a table that is not finished yet.
TableProgress = Callable[[pa.Table], None]

# As a target, the empty answer to a question.
NO_ANSWER = "(no answer)"

# Scores that miss the change in the logit by more than this share of it get a warning.
_TOLERATED_ERROR = 0.05


class TargetFacts(msgspec.Struct, frozen=True, kw_only=True):
    """They travel as a table's metadata, each as plain text."""

    target: str
    foil: str | None = None
    position: int | None = None
    prediction: str  # the model's own, which the target need not be
    quantity: str  # such as: logit of “Mary” after “to”, minus that of “John”

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        texts = {name.decode(): value.decode() for name, value in table.schema.metadata.items()}
        numbers = {field.name for field in msgspec.structs.fields(cls) if field.type not in (str, str | None)}
        return cls(**texts | {name: msgspec.json.decode(texts[name]) for name in numbers & texts.keys()})

    def attach(self, table: pa.Table) -> pa.Table:
        facts = msgspec.structs.asdict(self)
        return table.replace_schema_metadata({name: str(value) for name, value in facts.items() if value is not None})


class Explanation(TargetFacts, frozen=True, kw_only=True):
    baseline: str
    logit: float
    baseline_logit: float
    total: float
    error: float
    steps: int

    @property
    def summary(self) -> str:
        change = self.logit - self.baseline_logit
        return (
            f"The {_closed(self.quantity)} is {_number(self.logit)}. On the baseline, which has “{self.baseline}” in "
            f"place of each token but the special ones, it is {_number(self.baseline_logit)}. "
            f"After {self.steps:,} steps the scores add up to {_number(self.total)}, "
            f"which is {self.error:.1%} off that change of {_number(change)}."
        )

    @property
    def doubt(self) -> str | None:
        if self.error <= _TOLERATED_ERROR:
            return None
        return (
            f"Do not rely on these scores: after {self.steps:,} steps their sum is still {self.error:.0%} off the "
            "change in the logit. Either that change is tiny, or the logit jumps on the way from the baseline."
        )


class Patching(TargetFacts, frozen=True, kw_only=True):
    logit: float
    contrast_logit: float
    contrast_prediction: str
    changes: str  # such as: John→Mary

    @property
    def summary(self) -> str:
        return (
            f"The {_closed(self.quantity)} is {_number(self.logit)} on the original and {_number(self.contrast_logit)} "
            f"on the contrast ({self.changes or 'the same tokens'}). The model predicts “{self.prediction}” for the "
            f"original and “{self.contrast_prediction}” for the contrast."
        )


def token_scores(tokens: pa.Table, scores: Floats) -> pa.Table:
    """The tokens' `position`, `token`, `word`, `score` and `word_index`, and the `word_score` of each one's word."""
    word = np.cumsum(_starts_word(tokens)) - 1
    table = tokens.select(["position", "token", "word"]).append_column("score", pa.array(scores, pa.float64()))
    table = table.append_column("word_index", tokens["word_index"])
    return table.append_column("word_score", pa.array(np.bincount(word, scores)[word]))


def word_scores(table: pa.Table) -> pa.Table:
    """From `token_scores`: each `word_index`, `word` and its `score`. A special token stands alone."""
    words = table.filter(_starts_word(table)).select(["word_index", "word", "word_score"])
    return words.rename_columns({"word_score": "score"})


def scored_words(table: pa.Table, summary: str) -> dict[str, Any]:
    """What a panel needs to shade the words of these `token_scores`."""
    words = word_scores(table)
    return {"table": table, "words": words, "peak": scale_end(words["score"]), "summary": summary}


def gradient_totals(store: Store, row: int) -> pa.Table:
    """As `token_scores`: attention times its gradient, summed over every link of every head to each token."""
    return token_scores(store.row_tokens(row), store.gradients(row).sum((0, 1, 2), dtype=np.float64))


def describe_gradient_totals(store: Store) -> str:
    facts = store.manifest.predictions
    logit = "the summed logits of all words' labels" if facts and facts.unit == "word" else "the prediction's logit"
    return (
        f"These are not integrated gradients. Each is attention × its gradient, summed over all links to the word: to "
        f"first order, the fall in {logit} if no head attended to it. They need not add up to anything."
    )


def scale_end(values: pa.ChunkedArray) -> float:
    """Where a colour scale ends. Rounding alone stays pale."""
    return max(0.01, pc.max(pc.abs(values)).as_py() or 0)


def _starts_word(tokens: pa.Table) -> Flags:
    index = tokens["word_index"].to_numpy()
    return np.asarray(group_starts(index) | (index < 0))


def _closed(quantity: str) -> str:
    """A clause that a comma opened needs one at its end."""
    return f"{quantity}," if ", minus " in quantity else quantity


def _number(value: float) -> str:
    return f"{value:.2f}".replace("-", "−")
