"""How long work reports its progress."""

import time
from collections.abc import Callable

# Called with the stage's name, and how much of its total is done. The model stage counts tokens.
Progress = Callable[[str, int, int], None]

MODEL_STAGE = "Running the model"
# A shorter time gives no rate worth showing.
_LEAST_SECONDS = 0.001


def ignore_progress(stage: str, done: int, total: int) -> None:
    pass


class Stage:
    """One stage of the work, timed from its first report."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._began = time.monotonic()

    def detail(self, done: int, total: int) -> str:
        """The text beside a progress bar."""
        if self.name != MODEL_STAGE:
            return f"{done}/{total}" if total else ""
        elapsed = time.monotonic() - self._began
        if not done or elapsed < _LEAST_SECONDS:
            return ""
        rate = done / elapsed
        minutes, seconds = divmod(round((total - done) / rate), 60)
        return f"{done:,}/{total:,} tokens, {rate:,.0f}/s, {minutes}:{seconds:02} left"
