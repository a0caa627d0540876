"""An extractive question-answering model's answers, and their scores against the corpus's own."""

import contextlib
from functools import cached_property

import numpy as np
import pyarrow as pa

from tb_export.analysis.contexts import context_columns, in_context
from tb_export.analysis.predictions.decisions import run_decisions, sample_of
from tb_export.analysis.predictions.gold_answers import read_gold, score_answer
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import ANSWER_START, CONFIDENCE, PREDICTION
from tb_export.store.reader import Store


class Answers:
    """One for each question of the corpus, however many parts its context was cut into."""

    def __init__(self, store: Store, column: str | None = None) -> None:
        if (facts := store.manifest.predictions) is None or facts.unit != "answer":
            raise NotApplicableError(
                "This run has no answers. Export a question-answering model on questions with their contexts, such "
                "as: tb-export --model distilbert/distilbert-base-cased-distilled-squad squad.json"
            )
        self._store = store
        self._column = column or store.manifest.options.get("label_column")
        self._decisions = run_decisions(store, facts)

    def spans(self) -> pa.Table:
        """Each answer in its context."""
        decisions = self._decisions
        spans = zip(*decisions.select(["text_pair", ANSWER_START, PREDICTION]).to_pydict().values(), strict=True)
        found = [in_context(text, at, at + len(answer)) if answer else ("", "", "") for text, at, answer in spans]
        around = context_columns(found)
        columns = {
            "row": decisions["row"],
            "question": decisions["text"],
            "answer": decisions[PREDICTION],
            CONFIDENCE: decisions[CONFIDENCE],
            "start": decisions[ANSWER_START],
        }
        return pa.table(columns | {"before": around["before"], "after": around["after"]})

    def listing(self) -> pa.Table:
        """The `spans`, with their scores if there are gold answers."""
        table = self.spans()
        try:
            for name, values in self._scored.items():
                table = table.add_column(table.column_names.index("start"), name, values)
        except NotApplicableError:
            if self._column:
                raise
        return table

    def scores(self) -> pa.Table:
        """The means over all questions, and over those with and without an answer if the corpus has both."""
        scored = pa.table(self._scored).drop_null()
        if not len(scored):
            raise NotApplicableError("No question has both a context and a gold answer. Check the corpus's columns.")
        answerable = np.array([bool(gold) for gold in scored["gold"].to_pylist()])
        groups = {"all": scored}
        if answerable.any() and not answerable.all():
            groups |= {"answerable": scored.filter(answerable), "unanswerable": scored.filter(~answerable)}
        columns = {"questions": list(groups), "count": [len(group) for group in groups.values()]}
        means = {name: [group[name].to_numpy().mean() for group in groups.values()] for name in ("exact_match", "f1")}
        table = pa.table(columns | means)
        if sample := sample_of(self._store, self._decisions):
            table = table.append_column("sample", pa.repeat(sample, len(table)))
        return table

    def description(self) -> str:
        text = "an answer to each question, in the column 'prediction'"
        with contextlib.suppress(NotApplicableError):
            total = self.scores().to_pylist()[0]
            text += f"; exact match {total['exact_match']:.1%} and F1 {total['f1']:.1%}"
            text += f" on {counted(total['count'], 'question')}"
            text += f" in {total['sample']}" if "sample" in total else ""
        return text

    @cached_property
    def _scored(self) -> dict[str, pa.Array]:
        gold = read_gold(self._decisions, self._column)
        exact, f1 = zip(*map(score_answer, self._decisions[PREDICTION].to_pylist(), gold), strict=True)
        shown = [None if texts is None else " | ".join(dict.fromkeys(texts)) for texts in gold]
        return {
            "gold": pa.array(shown, pa.string()),
            "exact_match": pa.array(exact, pa.bool_()),
            "f1": pa.array(f1, pa.float64()),
        }
