"""Every option of an ablation, with its default and its help text. The command line and `ablate()` both read these."""

from dataclasses import dataclass
from typing import get_args

from tb_export.errors import ExportError
from tb_export.options.export import ExportOptions, ModelOptions, Precision


@dataclass(frozen=True, kw_only=True)
class AblateOptions(ModelOptions):
    """Which contexts to damage, and how."""

    name: str | None = None
    """The result's name. Default: MODEL-CORPUS-ablation, with a number if that is taken."""

    ablations: str = "all"
    """The ablations to run, such as shuffle-words,nouns. Default: all that the tags allow."""

    windows: int = 32
    """How many places to measure at, spread evenly over the corpus. More give narrower intervals."""

    context: int | None = None
    """Tokens of context, opening special tokens included. Default: 512, or half of what the model reads."""

    targets: int | None = None
    """Untouched tokens after the context, half at mid range and half at long range. Default: 512, or what fits."""

    seed: int = 0
    """The seed of the shuffles and of the training."""

    train_windows: int = 2000
    """With --train: the most windows to train each copy on."""

    epochs: float = 1.0
    """With --train: passes over those windows."""

    learning_rate: float = 5e-5
    """With --train: AdamW's first learning rate, which then falls linearly."""

    train_batch: int = 2
    """With --train: windows in one step."""

    precision: Precision = ExportOptions.precision
    """The precision of the model's matrix multiplications while measuring. Training is in float32."""

    def __post_init__(self) -> None:
        for name, least in {"windows": 1, "context": 4, "targets": 4, "seed": 0, "train_windows": 1}.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise ExportError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")
        for name in ("epochs", "learning_rate", "train_batch"):
            if not 0 < getattr(self, name) < float("inf"):
                raise ExportError(f"--{name.replace('_', '-')} is {getattr(self, name)}. Give a number above 0.")
        if self.precision not in get_args(Precision):
            raise ExportError(f"--precision is {self.precision!r}. Choose from {', '.join(get_args(Precision))}.")
