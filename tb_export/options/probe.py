"""The options of a probe. The command line, `Run.probe` and reports all read these."""

from dataclasses import dataclass
from typing import Literal

from tb_export.errors import ExportError

SEGMENTATION = "segmentation"


@dataclass(frozen=True, kw_only=True)
class ProbeOptions:
    """How a probe is trained and tested."""

    train_lang: str | None = None
    """Train probes on rows of this language only."""

    test_lang: str | None = None
    """Test probes on rows of this language only."""

    split: Literal["random", "ordered"] | None = None
    """Test probes on random sentences, or on each language's last. Default: random for a row column, else ordered."""

    test_share: float = 0.2
    """The share of the sentences that probes are tested on."""

    penalty: float = 10.0
    """The L2 penalty on a probe's weights: scikit-learn's 1/C, with standardised dimensions."""

    max_examples: int = 100_000
    """The most words or rows that a probe uses. Past it, whole sentences are drawn at random."""

    seed: int = 0
    """The seed of a probe's split, control task and confidence intervals."""

    def __post_init__(self) -> None:
        if self.split not in (None, "random", "ordered"):
            raise ExportError(f"--split is {self.split!r}. Choose from random, ordered.")
        if not 0 < self.test_share < 1:
            raise ExportError(f"--test-share is {self.test_share}. Give a number between 0 and 1, such as 0.2.")
        if not 0 < self.penalty < float("inf"):
            raise ExportError(f"--penalty is {self.penalty}. Give a number above 0.")
        if self.max_examples < 10:
            raise ExportError(f"--max-examples is {self.max_examples}. Give 10 or more.")
        if self.seed < 0:
            raise ExportError(f"--seed is {self.seed}. Give 0 or more.")
