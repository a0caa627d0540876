"""How long work reports its progress."""

from collections.abc import Callable

# Called with the stage's name, and how much of its total is done. The model stage counts tokens.
Progress = Callable[[str, int, int], None]

MODEL_STAGE = "Running the model"


def ignore_progress(stage: str, done: int, total: int) -> None:
    pass
