"""What a report draws on: a figure, with its title, legend and explanations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tb_export.base.wording import listed
from tb_export.errors import NotApplicableError, RunError
from tb_export.run import Run
from tb_export.store.manifest import TYPED_TEXT
from tb_export.store.names import default_name

if TYPE_CHECKING:
    from tb_export.reports.paper import PaperFigure

# Plots go on another row rather than shrink past this share of their width.
_NARROWEST = 0.65


@dataclass
class Chart:
    figure: "PaperFigure"
    run: Run
    options: dict[str, Any]  # those that the report takes or draws
    tables: list[tuple[Run, pa.Table]]  # of the run, and then of each that is laid over it
    width: float | None = None  # in inches, if the user chose one
    title: str = ""
    explanations: list[str] = field(default_factory=list)
    keys: dict[str, Any] = field(default_factory=dict)  # the legend's marks, by their labels

    def plots(
        self,
        subject: str,
        size: tuple[float, float],
        count: int = 1,
        columns: int = 4,
        source: str | None = None,
        **shared: Any,
    ) -> list[Any]:
        """`count` Axes in a grid. `size` is that of each in inches, unless the user chose a width.

        The title is the `subject` over its `source`, which is by default the model and the corpus.
        """
        if not count:
            raise NotApplicableError("No measure of this table is defined, so there is none to draw. Export more rows.")
        if source is None:
            source = describe(self.run) if len(self.tables) == 1 else _corpora([run for run, _ in self.tables])
        self.title = "\n".join(filter(None, [subject, source]))
        if self.options.get("include_massive"):
            self.explain("Massive tokens are counted.")
        columns = min(columns, count)
        width = self.width or size[0] * columns
        columns = max(1, min(columns, int(width / (_NARROWEST * size[0]))))
        rows = math.ceil(count / columns)
        columns = math.ceil(count / rows)
        # Text does not shrink with a plot, so a narrow plot keeps its height.
        self.figure.set_size_inches(width, rows * size[1] * max(1, width / columns / size[0]) ** 0.5)
        grid = self.figure.subplots(rows, columns, squeeze=False, **shared).ravel()
        for spare in grid[count:]:
            spare.remove()
        return list(grid[:count])

    def legend(self, *plots: Any) -> None:
        """Add the entries of these Axes to the one legend under the figure."""
        for axes in plots:
            marks, labels = axes.get_legend_handles_labels()
            self.keys |= dict(zip(labels, marks, strict=True))

    def name_of(self, run: Run) -> str:
        """For the legend of overlaid runs. The title names a corpus that they share."""
        if len({other.manifest.corpus.name for other, _ in self.tables}) > 1:
            return describe(run)
        return run.manifest.model.name + _own_name(run)

    def explain(self, sentence: str) -> None:
        """Say under the figure how to read it. A user's own title does not replace this."""
        if sentence not in self.explanations:
            self.explanations.append(sentence)

    def measures(self, names: Sequence[str], default: Sequence[str] | None = None) -> list[str]:
        """Those of `names` that the user chose, or else the `default` ones, or else all."""
        chosen = self.options["measure"]
        for name in chosen:
            if name not in names:
                raise RunError(f"This figure has no --measure {name!r}. Choose from {listed(list(names), 20)}.")
        return list(chosen or default or names)


def run_name(run: Run) -> str:
    """Its folder's name, with the folders above it where that is only a step or a stack."""
    facts = run.manifest.snapshot, run.manifest.model.stack
    parts = 1 + sum(fact is not None for fact in facts)
    return "/".join(run.path.resolve().parts[-parts:])


def describe(run: Run) -> str:
    """The model and the corpus that a figure's numbers come from."""
    if run.manifest.corpus.description == TYPED_TEXT:
        return run.manifest.model.name
    return f"{run.manifest.model.name} on {run.manifest.corpus.name}{_own_name(run)}"


def _own_name(run: Run) -> str:
    """The run's name in brackets, unless it only repeats the model's and the corpus's."""
    is_default = run_name(run) == default_name(run.manifest.model.name, run.manifest.corpus.name)
    return "" if is_default else f" ({run_name(run)})"


def row_name(run: Run, row: int) -> str:
    return TYPED_TEXT if run.manifest.corpus.description == TYPED_TEXT and run.manifest.rows == 1 else f"row {row}"


def _corpora(runs: list[Run]) -> str:
    return "on " + " and ".join(dict.fromkeys(run.manifest.corpus.name for run in runs))
