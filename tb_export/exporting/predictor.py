"""A task head's logits, turned into columns of the rows or of the tokens."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.predictions.decisions import class_scores, decisions_table, prediction_columns, starts_word
from tb_export.analysis.predictions.gold_answers import Gold, read_gold, score_answer
from tb_export.analysis.predictions.labels import Labelling, label_map, read_labels
from tb_export.base.arrays import Flags, Floats, Ints, members, offsets_of
from tb_export.errors import ModelError, NotApplicableError
from tb_export.exporting.answer_spans import answer_columns
from tb_export.exporting.stack_inputs import StackInput
from tb_export.model.loading.source import Unit
from tb_export.options.export import ExportOptions
from tb_export.schema.columns import CORRECT, PREDICTION
from tb_export.schema.words import in_words, word_firsts
from tb_export.store.manifest import PredictionFacts
from tb_export.tokens.batches import Batch, padded
from tb_export.tokens.tokenize import Tokenized


@dataclass(frozen=True)
class Predictor:
    facts: PredictionFacts
    tokenized: Tokenized
    corpus_rows: Ints
    deciding: Flags | None  # for a tagger, the input's pieces that start a word; the word takes their label
    counts: Ints  # decisions in each row
    gold: Labelling | None = None
    notes: tuple[str, ...] = ()
    unstored: "Predictor | None" = None  # for the rows that are classified although their vectors are not kept

    @property
    def labelled(self) -> pa.Table:
        """The table that holds the gold labels."""
        return self.tokenized.tokens if self.facts.unit == "word" else self.tokenized.rows

    def deciding_in(self, batch: Batch) -> Flags | None:
        """For a tagger, the (row, piece) mask of the pieces whose logits give their words' labels."""
        if self.deciding is None:
            return None
        return padded(self.deciding[members(self.tokenized.input_offsets, batch.rows)], batch.mask)

    def tables(self, logits: Floats, original: Ints) -> tuple[pa.Table, pa.Table]:
        """The rows and the tokens, one of them with the predictions. Only `original` rows have logits of their own."""
        if not np.isfinite(logits).all():
            raise ModelError(
                "The model's head gives NaN or infinite logits. Check its weights, or pass --no-predictions."
            )
        offsets = offsets_of(self.counts * (original == np.arange(len(original))))
        logits = logits.reshape(-1, len(self.facts.labels))[members(offsets, original)]
        table = self.labelled
        for name, values in self._columns(logits).items():
            table = table.append_column(name, values)
        return (self.tokenized.rows, table) if self.facts.unit == "word" else (table, self.tokenized.tokens)

    def _columns(self, logits: Floats) -> dict[str, pa.Array]:
        columns = prediction_columns(class_scores(logits, self.facts), self.facts)
        table = self.labelled
        if self.facts.unit == "word":
            starts = starts_word(table, self.corpus_rows)
            columns = {name: values.filter(starts) for name, values in columns.items()}
            first = word_firsts(table)
            first[first] = starts
            word = pa.array(np.cumsum(first) - 1, mask=~in_words(table))
            columns = {name: values.take(word) for name, values in columns.items()}
        if self.gold:
            columns[CORRECT] = pc.equal(self.gold.gold(table), columns[PREDICTION])
        return columns

    def decisions(self, logits: Floats) -> pa.Table:
        """From the (decision, label) logits of every row."""
        rows, tokens = self.tables(logits, np.arange(len(self.counts)))
        return decisions_table(rows, tokens, self.corpus_rows, self.facts, logits)


@dataclass(frozen=True, kw_only=True)
class Answerer(Predictor):
    """A question-answering head. Every piece has two logits: that the answer starts there, and that it ends there."""

    gold_answers: list[Gold] | None  # for each row
    may_abstain: bool

    def _columns(self, logits: Floats) -> dict[str, pa.Array]:
        columns = answer_columns(logits, self.tokenized, self.may_abstain)
        if self.gold_answers:
            scores = map(score_answer, columns[PREDICTION].to_pylist(), self.gold_answers)
            columns[CORRECT] = pa.array([exact for exact, _ in scores], pa.bool_())
        return columns


def plan_predictor(config: Any, unit: Unit, stack: StackInput, options: ExportOptions) -> Predictor:
    if unit == "answer":
        return _plan_answerer(stack, options)
    labels = [str(config.id2label[n]) for n in range(config.num_labels)]
    problem = getattr(config, "problem_type", None)
    independent = problem == "multi_label_classification" or len(labels) == 1
    facts = PredictionFacts(
        unit, labels, "value" if problem == "regression" else "sigmoid" if independent else "softmax"
    )
    predictor = _unlabelled(facts, stack)
    tables = [predictor.labelled]
    if stack.unstored:
        unstored = _unlabelled(facts, stack.unstored)
        predictor = replace(predictor, unstored=unstored)
        tables.append(unstored.labelled)
    try:
        every_label = pa.concat_tables(tables, promote_options="default")
        gold = read_labels(every_label, facts, options.label_column, label_map(options.label_map))
    except NotApplicableError:
        if options.label_column or options.label_map:
            raise
        return predictor
    if gold.question:
        return replace(predictor, notes=(gold.question,))
    return replace(predictor, gold=gold, notes=(gold.description,) if gold.by_number else ())


def _plan_answerer(stack: StackInput, options: ExportOptions) -> Answerer:
    if options.gradients or options.label_map:
        raise ModelError("--gradients and --label-map need classes, and this model answers questions. Leave them out.")
    every_row = pa.concat_tables(
        [part.tokenized.rows for part in (stack, stack.unstored) if part], promote_options="default"
    )
    gold = None
    notes: tuple[str, ...] = ()
    try:
        gold = read_gold(every_row, options.label_column)
    except NotApplicableError as error:
        if options.label_column:
            raise
        notes = (error.args[0],)
    # Nothing in a model says whether it learnt to abstain, so the corpus decides, as its version does in SQuAD.
    if may_abstain := [] in (gold or ()):
        notes = ("Some questions have no answer, as in SQuAD 2.0, so the model may give the empty one.",)

    def answerer(part: StackInput, own_gold: list[Gold] | None) -> Answerer:
        facts = PredictionFacts("answer", ["start", "end"], "softmax")
        tokenized = part.tokenized
        deciding = np.ones(len(tokenized.inputs), bool)
        counts = np.diff(tokenized.input_offsets)
        return Answerer(
            facts, tokenized, part.corpus_rows, deciding, counts, gold_answers=own_gold, may_abstain=may_abstain
        )

    stored = len(stack.tokenized.rows)
    unstored = answerer(stack.unstored, gold and gold[stored:]) if stack.unstored else None
    return replace(answerer(stack, gold and gold[:stored]), notes=notes, unstored=unstored)


def _unlabelled(facts: PredictionFacts, stack: StackInput) -> Predictor:
    tokenized = stack.tokenized
    deciding = None
    counts = np.ones(len(tokenized.rows), np.int64)
    if facts.unit == "word":
        first = word_firsts(tokenized.tokens)
        counts = np.add.reduceat(first, tokenized.token_offsets[:-1], dtype=np.int64)
        token = np.repeat(tokenized.token_offsets[:-1], np.diff(tokenized.input_offsets)) + tokenized.inputs["unit"]
        deciding = first[token] & (np.diff(token, prepend=-1) > 0)
    return Predictor(facts, tokenized, stack.corpus_rows, deciding, counts)
