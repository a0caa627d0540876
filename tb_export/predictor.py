"""A classification head's logits, turned into columns of the rows or of the tokens."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import scipy.special

from tb_export.analysis.labels import CONFIDENCE, CORRECT, PREDICTION, Labelling, label_map, read_labels
from tb_export.arrays import Flags, Floats, Ints, members, offsets_of
from tb_export.errors import ModelError, NotApplicableError
from tb_export.options.export import ExportOptions
from tb_export.store.manifest import PredictionFacts
from tb_export.tokens.tokenize import Tokenized
from tb_export.words import in_words, word_firsts


@dataclass(frozen=True)
class Predictor:
    facts: PredictionFacts
    deciding: Flags | None  # for a tagger, the input's pieces that start a word; the word takes their label
    counts: Ints  # decisions in each row
    gold: Labelling | None
    notes: list[str]

    @property
    def unit(self) -> str:
        return self.facts.unit

    def tables(self, tokenized: Tokenized, logits: Floats, original: Ints) -> tuple[pa.Table, pa.Table]:
        """The rows and the tokens, one of them with the predictions. Only `original` rows have logits of their own."""
        if not np.isfinite(logits).all():
            raise ModelError(
                "The model's head gives NaN or infinite logits. Check its weights, or pass --no-predictions."
            )
        offsets = offsets_of(self.counts * (original == np.arange(len(original))))
        columns = self._columns(logits.reshape(-1, len(self.facts.labels))[members(offsets, original)])
        rows, tokens = tokenized.rows, tokenized.tokens
        table = rows if self.unit == "row" else tokens
        if self.unit == "word":
            word = pa.array(np.cumsum(word_firsts(tokens)) - 1, mask=~in_words(tokens))
            columns = {name: values.take(word) for name, values in columns.items()}
        if self.gold:
            columns[CORRECT] = self.gold.correct(columns[PREDICTION])
        for name, values in columns.items():
            table = table.append_column(name, values)
        return (table, tokens) if self.unit == "row" else (rows, table)

    def _columns(self, logits: Floats) -> dict[str, pa.Array]:
        if self.facts.scores == "value":
            names = [PREDICTION, *(f"{PREDICTION}_{number + 1}" for number in range(1, logits.shape[1]))]
            return {name: pa.array(values) for name, values in zip(names, logits.T, strict=True)}
        scores = scipy.special.softmax(logits, 1) if self.facts.scores == "softmax" else scipy.special.expit(logits)
        return {
            PREDICTION: pa.array(self.facts.labels, pa.string()).take(logits.argmax(1)),
            CONFIDENCE: pa.array(scores.max(1).astype(np.float64).round(6)),
        }


def plan_predictor(
    config: Any, unit: Literal["row", "word"], tokenized: Tokenized, options: ExportOptions
) -> Predictor:
    """Scores are taken as transformers' pipelines take them."""
    labels, problem = [str(config.id2label[n]) for n in range(config.num_labels)], getattr(config, "problem_type", None)
    apart = problem == "multi_label_classification" or len(labels) == 1
    facts = PredictionFacts(unit, labels, "value" if problem == "regression" else "sigmoid" if apart else "softmax")
    deciding, counts = None, np.ones(len(tokenized.rows), np.int64)
    if unit == "word":
        first = word_firsts(tokenized.tokens)
        counts = np.add.reduceat(first, tokenized.token_offsets[:-1], dtype=np.int64)
        token = np.repeat(tokenized.token_offsets[:-1], np.diff(tokenized.input_offsets)) + tokenized.inputs["unit"]
        deciding = first[token] & (np.diff(token, prepend=-1) > 0)
    table = tokenized.rows if unit == "row" else tokenized.tokens
    try:
        gold = read_labels(table, facts, options.label_column, label_map(options.label_map))
    except NotApplicableError:
        if options.label_column or options.label_map:
            raise
        return Predictor(facts, deciding, counts, None, [])
    if gold.question:
        return Predictor(facts, deciding, counts, None, [gold.question])
    return Predictor(facts, deciding, counts, gold, [gold.description] * gold.by_number)
