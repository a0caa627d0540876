"""A task head's decisions: one for each row of the corpus, or for each word if the model is a tagger."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.special

from tb_export.analysis.vectors.pooling import group_sums
from tb_export.base.arrays import Flags, Floats, Ints, group_starts, with_columns
from tb_export.schema.columns import ANSWER_START, CONFIDENCE, PREDICTION, ROLE, Role, with_role
from tb_export.schema.words import word_firsts
from tb_export.store.layout import LOGITS
from tb_export.store.manifest import PredictionFacts
from tb_export.store.reader import Store

# Columns that a table of decisions adds, under names that no column of a corpus can have.
CORPUS_ROW = "index"
SENTENCE = "context"  # the text that a word stands in
SCORES = "__scores__"  # a list of each class's score


def class_scores(logits: Floats, facts: PredictionFacts) -> Floats:
    """(decision, label) probabilities, as transformers' pipelines take them, or a regression head's own numbers."""
    if facts.scores == "value":
        return logits
    scores: Floats = scipy.special.softmax(logits, 1) if facts.scores == "softmax" else scipy.special.expit(logits)
    return scores


def prediction_columns(scores: Floats, facts: PredictionFacts) -> dict[str, pa.Array]:
    if facts.scores == "value":
        names = [PREDICTION, *(f"{PREDICTION}_{number + 1}" for number in range(1, scores.shape[1]))]
        return {name: pa.array(values) for name, values in zip(names, scores.T, strict=True)}
    return {
        PREDICTION: pa.array(facts.labels, pa.string()).take(scores.argmax(1)),
        CONFIDENCE: pa.array(scores.max(1).astype(np.float64).round(6)),
    }


def run_decisions(store: Store, facts: PredictionFacts) -> pa.Table:
    """In corpus order. `row` is null for a decision on a row whose vectors were not kept."""
    counts = np.zeros(len(store.rows), np.int64)  # an answer is in the rows already, and needs no logits
    if facts.unit == "row":
        counts += 1
    elif facts.unit == "word":
        counts = np.add.reduceat(word_firsts(store.tokens), store.token_offsets[:-1], dtype=np.int64)
    logits = store.row_vectors(LOGITS, len(facts.labels), counts)
    own = decisions_table(store.rows, store.tokens, store.corpus_rows, facts, logits)
    if store.unstored_decisions is None:
        return own
    both = pa.concat_tables([own, store.unstored_decisions.drop_columns("row")], promote_options="default")
    return both.sort_by(CORPUS_ROW)


def sample_of(store: Store, decisions: pa.Table) -> str | None:
    """What was predicted, unless it is the whole corpus."""
    predicted = pc.count_distinct(decisions[CORPUS_ROW]).as_py()
    total = store.manifest.corpus.sampled_from
    return None if total in (None, predicted) else f"a sample of {predicted:,} of the corpus's {total:,} rows"


def decisions_table(
    rows: pa.Table, tokens: pa.Table, corpus_rows: Ints, facts: PredictionFacts, logits: Floats
) -> pa.Table:
    """The entries of `rows`, or of `tokens`, that hold a decision. `logits` are (decision, label)."""
    scores = class_scores(logits, facts)
    if facts.unit == "word":
        return _with_scores(_word_decisions(rows, tokens, corpus_rows), scores).filter(starts_word(tokens, corpus_rows))
    rows = rows.append_column(CORPUS_ROW, pa.array(corpus_rows, pa.int64()))
    _, firsts, example = np.unique(corpus_rows, return_index=True, return_inverse=True)
    if facts.unit == "answer":  # the part that gave the answer stands for its question
        answering = np.flatnonzero(rows[ANSWER_START].is_valid())
        firsts[example[answering]] = answering
        return rows.take(firsts)
    if len(firsts) == len(rows):
        return _with_scores(rows, scores)

    # A long row counts once, with its parts' scores averaged by their lengths.
    lengths = np.bincount(tokens["row"].to_numpy())
    weights = (lengths / np.bincount(example, lengths)[example]).astype(np.float32)
    scores = group_sums(scores, np.arange(len(rows)), example, len(firsts), weights)
    parts = rows["text"].to_pylist()
    texts = ["".join(parts[start:end]) for start, end in pairwise([*firsts, len(parts)])]
    whole = with_columns(rows.take(firsts), prediction_columns(scores, facts) | {"text": texts})
    return _with_scores(whole, scores)


def starts_word(tokens: pa.Table, corpus_rows: Ints) -> Flags:
    """For each of `word_firsts`: False if it only goes on with a labelled word that is longer than a part.

    The corpus's own words are numbered through all the parts of a row. Others start again in each, and have no labels.
    """
    words = tokens.filter(word_firsts(tokens))
    if not set(with_role(words.column_names, Role.GOLD)) - {ROLE}:
        return np.ones(len(words), bool)
    return group_starts(corpus_rows[words["row"].to_numpy()], words["word_index"].to_numpy())


def _with_scores(decisions: pa.Table, scores: Floats) -> pa.Table:
    offsets = np.arange(0, scores.size + 1, scores.shape[1])
    return decisions.append_column(SCORES, pa.LargeListArray.from_arrays(offsets, scores.astype(np.float32).ravel()))


def _word_decisions(rows: pa.Table, tokens: pa.Table, corpus_rows: Ints) -> pa.Table:
    words = tokens.filter(word_firsts(tokens))
    row, segment = (words[name].to_numpy().astype(np.int32) for name in ("row", "segment"))
    texts = pa.concat_arrays([rows[name].fill_null("").combine_chunks() for name in ("text", "text_pair")])
    words = words.append_column(SENTENCE, pa.DictionaryArray.from_arrays(segment * len(rows) + row, texts))
    return words.append_column(CORPUS_ROW, pa.array(corpus_rows[row], pa.int64()))
