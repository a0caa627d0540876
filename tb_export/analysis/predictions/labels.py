"""Match a corpus's gold labels with the names that a model gives its classes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from tb_export.base.wording import listed
from tb_export.errors import ExportError, NotApplicableError
from tb_export.schema.columns import Role, with_role
from tb_export.store.manifest import PredictionFacts

_ROW_LABELS = ("label", "labels", "gold_label", "gold", "class", "quality", "sentiment", "target")
_WORD_LABELS = ("tag", "ner", "ner_tags", "pos_tags", "upos", "xpos", "label")
# How data sets mark a row that has no label.
_UNLABELLED = ("", "-", "-1", "-100", "_")
MOST_LABELS = 500

LabelMap = Mapping[str, str | None]


@dataclass(frozen=True)
class Labelling:
    column: str
    labels: list[str]  # the model's
    names: dict[str, str | None]  # the model's label for each value of the column; None leaves it out
    unclear: list[str]  # values that have no entry in `names`
    by_number: bool  # whether the values were taken as the model's class numbers

    def gold(self, table: pa.Table) -> pa.ChunkedArray:
        """Each cell of the table's column under the model's name, or null."""
        place = pc.index_in(table[self.column], pa.array(list(self.names), pa.string()))
        return pa.chunked_array([pa.array(list(self.names.values()), pa.string())]).take(place)

    @property
    def description(self) -> str:
        pairs = ", ".join(f"{value}={name}" for value, name in list(self.names.items())[:12] if name)
        return f"The column {self.column!r} is read as the model's class numbers: {pairs}. --label-map changes that."

    @property
    def question(self) -> str | None:
        if not self.unclear:
            return None
        example = ",".join(f"{value}={name}" for value, name in zip(self.unclear[:2], self.labels, strict=False))
        return (
            f"Which of the model's labels ({listed(self.labels)}) stand for {listed(self.unclear)} in the column "
            f"{self.column!r}? Say so with --label-map, such as {example}; nothing after = leaves a value out."
        )


def label_map(choice: str | Mapping[str, str | None] | None) -> dict[str, str | None]:
    """From "0=NEGATIVE,1=POSITIVE", or from a dict."""
    if not isinstance(choice, str):
        return {str(value): name or None for value, name in (choice or {}).items()}
    pairs = [item.rpartition("=") for item in choice.split(",")]
    if not all(sign for _, sign, _ in pairs):
        raise ExportError(f"--label-map is {choice!r}. Write it like 0=NEGATIVE,1=POSITIVE, the corpus's value first.")
    return {value.strip(): name.strip() or None for value, _, name in pairs}


def label_columns(table: pa.Table) -> list[str]:
    texts = with_role([field.name for field in table.schema if pa.types.is_string(field.type)], Role.GOLD)
    return [name for name in texts if pc.count_distinct(table[name]).as_py() <= MOST_LABELS]


def read_labels(table: pa.Table, facts: PredictionFacts, column: str | None, given: LabelMap) -> Labelling:
    """Values are matched by `given`, then by name, and then by class number if all of them are such numbers."""
    if facts.scores == "value" or len(facts.labels) < 2:
        raise NotApplicableError("This model predicts a number, so there are no classes to match labels with.")
    known = {_fold(label): label for label in facts.labels} | {label: label for label in facts.labels}
    column = _label_column(table, facts, column, known)
    values = sorted(set(pc.unique(table[column]).drop_null().to_pylist()))
    if wrong := [name for name in given.values() if name and name not in known and _fold(name) not in known]:
        raise ExportError(f"--label-map names {wrong[0]!r}, but the model's labels are {listed(facts.labels)}.")

    def named(text: str | None) -> str | None:
        return text and (known.get(text) or known.get(_fold(text)))

    names = {value: named(given.get(value, value)) for value in values if value in given or named(value)}
    rest = [value for value in values if value not in names and value.strip() not in _UNLABELLED]
    if rest and not names and f"{column}_number" in table.column_names:  # a dataset's class numbers, beside their names
        by_class = read_labels(table, facts, f"{column}_number", given)
        if not by_class.unclear:
            return by_class
    numbers = {text: label for n, label in enumerate(facts.labels) for text in (str(n), f"{n}.0")}
    # Numbers that do not start at 0, or that leave classes out, may as well follow another scheme.
    by_number = bool(rest) and not names and {numbers.get(value.strip()) for value in rest} <= set(facts.labels)
    anonymous = all(re.fullmatch(r"LABEL_\d+", label) for label in facts.labels)
    if by_number := by_number and (anonymous or len(rest) == len(facts.labels) or len(facts.labels) == 2):
        names = {value: numbers[value.strip()] for value in rest}
        rest = []
    return Labelling(column, facts.labels, names, rest, by_number)


def _label_column(table: pa.Table, facts: PredictionFacts, chosen: str | None, known: Mapping[str, str]) -> str:
    candidates = label_columns(table)
    if chosen in candidates:
        return str(chosen)
    if chosen is None:
        usual = _ROW_LABELS if facts.unit == "row" else _WORD_LABELS

        def evidence(name: str) -> tuple[int, int]:
            matches = sum(_fold(value) in known for value in pc.unique(table[name]).drop_null().to_pylist())
            preference = len(usual) - usual.index(name.lower()) if name.lower() in usual else 0
            return matches if matches > 1 else 0, preference

        if candidates and any(evidence(best := max(candidates, key=evidence))):
            return best
    problem = f"There is no column {chosen!r} of labels" if chosen else "No column looks like gold labels"
    remedy = f"Name one of {listed(candidates)} with --label-column." if candidates else "Export a corpus that has one."
    problem += f" for the {facts.unit}s."
    in_tab = f"{problem} Choose a column under Gold labels in the sidebar." if candidates else None
    raise NotApplicableError(f"{problem} {remedy}", in_tab=in_tab)


def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name.strip().casefold())
