"""The folder that holds an ablation's result."""

from pathlib import Path
from typing import Any

import msgspec

from tb_export.store.layout import Layout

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


class Folder:
    def __init__(self, root: Path) -> None:
        self.record = root / "ablation.json"
        # `distance` (window, ablation, layer, range), and the losses `fixed` and `trained` (window, ablation, range).
        self.measures = root / "measures.npz"
        # One row per window and ablation: its context, how many tokens that takes, and the targets.
        self.texts = root / "texts.parquet"
        self.events = Layout(root).events_of("ablation")
