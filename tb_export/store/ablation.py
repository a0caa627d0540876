"""The folder that holds an ablation's result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

FORMAT = 1

# The halves of the target tokens.
RANGES = ("mid", "long")
FIXED, TRAINED = "fixed", "trained"


class Record(msgspec.Struct, frozen=True):
    """What was measured, and how."""

    format: int
    model: str
    revision: str | None
    corpus: str
    train: str | None
    taggers: list[str]
    context: int
    targets: int
    windows: int
    ablations: list[str]  # the two baselines first
    skipped: dict[str, str]  # with the reason
    tokens: int  # that the fixed model read
    seconds: float  # that it took
    options: dict[str, Any]
    device: str
    versions: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def record(self) -> Path:
        return self.root / "ablation.json"

    @property
    def measures(self) -> Path:
        """`distance` (window, ablation, layer, range); the losses `fixed` and `trained` (window, ablation, range)."""
        return self.root / "measures.npz"

    @property
    def texts(self) -> Path:
        """A line for each window and ablation: its context, how many tokens that takes, and the targets."""
        return self.root / "texts.parquet"

    @property
    def events(self) -> Path:
        """Makes TensorBoard list the folder. A run's has another name, so that neither is taken for the other."""
        return self.root / "events.out.tfevents.0.tb-export-ablation"
