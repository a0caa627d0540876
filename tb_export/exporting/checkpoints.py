"""A Trainer's folder of checkpoint-N folders, taken as a series of snapshots."""

import os
import re
from pathlib import Path
from typing import Any

from tb_export.base.wording import counted
from tb_export.errors import ModelError

_PATTERN = "checkpoint-*"


def find_checkpoints(model: Any) -> dict[int, Path]:
    """By ascending step. FOLDER/checkpoint-* means its checkpoints, and so does FOLDER unless it is a model itself."""
    if not isinstance(model, str | os.PathLike):
        return {}
    path = Path(model).expanduser()
    folder = path.parent if path.name == _PATTERN else path
    if folder == path and any((path / name).is_file() for name in ("config.json", "adapter_config.json")):
        return {}
    steps = _checkpoints_in(folder)
    if not steps and folder != path:
        raise ModelError(f"{folder} holds no folders such as checkpoint-500. Name a Trainer's output_dir.")
    return steps


def _checkpoints_in(folder: Path) -> dict[int, Path]:
    numbered = ((re.fullmatch(r"checkpoint-(\d+)", entry.name), entry) for entry in folder.glob(_PATTERN))
    return dict(sorted((int(match[1]), entry) for match, entry in numbered if match and entry.is_dir()))


def checkpoint_notes(model: Any) -> list[str]:
    """For a final model that has checkpoints beside it. A run records its notes, so this one holds no path."""
    if not isinstance(model, str | os.PathLike) or find_checkpoints(model):
        return []
    steps = _checkpoints_in(Path(model).expanduser())
    if not steps:
        return []
    return [
        f"Only the final model was read, and not the {counted(len(steps), 'checkpoint')} in its folder. For curves "
        f"over the training, give the model as 'FOLDER/{_PATTERN}'."
    ]


def tokenizer_of(checkpoint: Path) -> Path | None:
    """A Trainer that was given no tokenizer saves none, but its user often saves one beside the checkpoints."""
    return next((home for home in (checkpoint, checkpoint.parent) if (home / "tokenizer_config.json").is_file()), None)
