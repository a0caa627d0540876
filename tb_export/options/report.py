"""The options of tb-export report."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tb_export.options.geometry import SpaceName
from tb_export.options.probe import ProbeOptions


@dataclass(frozen=True, kw_only=True)
class ReportOptions(ProbeOptions):
    """What a report is about."""

    layer: str | None = None
    """For words (default: the last), attention, heads and steps (default: all), a probe's details (the best), etc."""

    by: str | None = None
    """For contextuality: measure each value of this column on its own. For structure: the one column to score."""

    standardised: bool = False
    """For contextuality and words: first give every dimension mean 0 and variance 1."""

    space: SpaceName = "raw"
    """For structure, lengths and alignment: how the vectors are transformed first."""

    include_massive: bool = False
    """For measures over the corpus: also count the massive tokens, as older papers did."""

    row: int | None = None
    """For attention and alignment. Default: the first row that has maps, or a translation."""

    head: int | None = None
    """For attention and heads, counted from 1. Default: every head in a table, and their mean in a chart."""

    hide_special: bool = False
    """For attention: leave out special tokens, and renormalise."""

    hide_first: bool = False
    """For attention: leave out the first token, which is a decoder's attention sink, and renormalise."""

    words: bool = False
    """For attention: merge pieces into words."""

    rollout: bool = False
    """For attention: follow it back to the input through every layer so far."""

    unusual: bool = False
    """For attention: show the difference from the head's corpus mean."""

    text: str | None = None
    """For lens: a text to read in place of a row, in which a mask such as [MASK] may be typed."""

    text_pair: str | None = None
    """For lens: the second sentence of that text."""

    mask: tuple[int | str, ...] = ()
    """For lens: a position or a word to mask. Repeat it for several."""

    positions: str | None = None
    """For lens: one position or a range, such as 0-19. Default: all."""

    model: Any = None
    """For lens: the folder of the run's model, if it came from one. In Python, what `load_model` gives for the run."""

    target: str | None = None
    """For probe, probe_labels, probe_confusion and probe_errors: a column, or segmentation."""

    relation: str | None = None
    """For syntax: list every head for this relation. Default: the best head for each relation."""

    label_column: str | None = None
    """For a task head's tables: the column of gold labels or answers. Default: the export's."""

    label_map: str | None = None
    """For predictions, confusion and span_scores: the model's label for each value, such as 0=NEGATIVE,1=POSITIVE."""

    against: Path | None = None
    """For the compare_ tables: the run that this one is compared with."""

    @property
    def given(self) -> list[str]:
        """The options that differ from their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]
