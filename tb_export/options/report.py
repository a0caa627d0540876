"""The options of tb-export report."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from tb_export.errors import ExportError
from tb_export.options.geometry import MapOptions, SpaceName
from tb_export.options.probe import ProbeOptions

# Of a figure, in inches.
NARROWEST = 2
WIDEST = 48


@dataclass(frozen=True, kw_only=True)
class ReportOptions(MapOptions, ProbeOptions):
    """What a report is about."""

    layer: str | None = None
    """For words (default: the last), attention, heads and steps (default: all), a probe's details (the best), etc."""

    by: str | None = None
    """For contextuality and words: measure each value of this column on its own. For structure: the column to score."""

    standardised: bool = False
    """For contextuality and words: first give every dimension mean 0 and variance 1."""

    space: SpaceName = "raw"
    """For the tables of the geometry panel: how the vectors are transformed first."""

    include_massive: bool = False
    """For measures over the corpus: also count the massive tokens, as older papers did."""

    row: int | None = None
    """For the tables about one row, such as attention and lens. Default: the first row that the table fits."""

    head: int | None = None
    """For attention and heads, counted from 1. Default: every head in a table, and their mean in a figure."""

    value_weighted: bool = False
    """For attention: multiply it by the length of the vector that each key passes on, and renormalise."""

    hide_special: bool = False
    """For attention: leave out special tokens, and renormalise. For map and neighbours: leave them out."""

    hide_first: bool = False
    """For attention: leave out the first token, which is a decoder's attention sink, and renormalise."""

    words: bool = False
    """For attention: merge pieces into words."""

    mean: bool = False
    """For attention: the mean over heads, in place of any one."""

    rollout: bool = False
    """For attention: follow it back to the input through every layer so far."""

    unusual: bool = False
    """For attention: show the difference from the head's corpus mean."""

    text: str | None = None
    """For lens, explanation and patching: a text to read, which may hold a mask. With --row, an edit of that row."""

    text_pair: str | None = None
    """The second sentence of that text."""

    contrast: str | None = None
    """For patching: a text of as many tokens, whose heads' outputs are patched in."""

    contrast_pair: str | None = None
    """The second sentence of the contrast. Default: the text's."""

    foil: str | None = None
    """For explanation and patching: a class, token or answer whose logit is subtracted from that of --target."""

    mask: tuple[int | str, ...] = ()
    """For lens, explanation and patching: a position or a word to mask. Repeat it for several."""

    positions: str | None = None
    """For lens: one position or a range, such as 0-19. Default: all."""

    model: Any = None
    """For the tables that run the model: its folder, if it came from one. In Python, what `load_model` gives."""

    gradients: bool = False
    """For attention: multiply it by its gradient, in a run that was exported with --gradients."""

    cross: bool = False
    """For attention and compare_heads: a decoder's attention to its source."""

    word: str | None = None
    """For word and occurrences: a token, as the table words spells it. Default: the most context-dependent."""

    token_id: int | None = None
    """The same by the token's id, in place of --word."""

    value: str | None = None
    """For occurrences: only those where the column --by has this value."""

    target: str | None = None
    """For the probe tables: a column, or segmentation. For explanation and patching: a class, token or answer."""

    relation: str | None = None
    """For syntax: list every head for this relation. Default: the best head for each relation."""

    direction: Literal["dependent_to_head", "head_to_dependent"] = "dependent_to_head"
    """For syntax_heads and arcs: which end of an arc attends to the other."""

    range: Literal["mid", "long"] | None = None
    """For ablation and movement: the first or the second half of the targets. Default: both."""

    ablation: str | None = None
    """For movement: only this ablation and the empty context, which are drawn as curves."""

    label_column: str | None = None
    """For a task head's tables: the column of gold labels or answers. Default: the export's."""

    label_map: str | None = None
    """For predictions, confusion and span_scores: the model's label for each value, such as 0=NEGATIVE,1=POSITIVE."""

    against: Path | None = None
    """For the compare_ tables: the run that this one is compared with."""

    overlay: tuple[Path, ...] = ()
    """For a figure of curves by layer: another run to draw beside this one. Repeat it for more."""

    measure: tuple[str, ...] = ()
    """For a figure of several measures: draw only this one. Repeat it for more."""

    no_spread: bool = False
    """For the figure of contextuality: leave out the bands."""

    linear: bool = False
    """For a figure of attention: a linear colour scale. The default, a square-root scale, shows weak attention too."""

    lines: bool = False
    """For a figure of attention: lines between tokens, in place of a heatmap."""

    token: int | None = None
    """A position in the row: the query of map, neighbours or attention, or where explanation and patching predict."""

    width: float | None = None
    """A figure's width in inches. Default: a paper's column or page, or wider if its labels need that."""

    title: str | None = None
    """A figure's title, or "" for none. Default: what it shows, and of which model and corpus."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width is not None and not NARROWEST <= self.width <= WIDEST:
            raise ExportError(
                f"--width is {self.width:g}. Give from {NARROWEST} to {WIDEST} inches, such as 3.3 for a column."
            )

    @property
    def given(self) -> list[str]:
        """The options that differ from their defaults."""
        return [field.name for field in fields(self) if getattr(self, field.name) != field.default]
