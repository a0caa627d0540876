"""A Trainer's folder of checkpoint-N folders, taken as a series of snapshots."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tb_export.errors import ModelError

PATTERN = "checkpoint-*"


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    steps: dict[int, Path]  # in ascending order

    def tokenizer_for(self, step: int) -> Path | None:
        """A Trainer that was given no tokenizer saves none, but its user often saves one beside the checkpoints."""
        homes = (self.steps[step], self.folder)
        return next((home for home in homes if (home / "tokenizer_config.json").is_file()), None)


def find_checkpoints(model: Any) -> Checkpoints | None:
    """FOLDER/checkpoint-* means its checkpoints, and so does FOLDER unless it is a model itself."""
    if not isinstance(model, str | os.PathLike):
        return None
    path = Path(model).expanduser()
    folder = path.parent if path.name == PATTERN else path
    if folder == path and any((path / name).is_file() for name in ("config.json", "adapter_config.json")):
        return None
    numbered = ((re.fullmatch(r"checkpoint-(\d+)", entry.name), entry) for entry in folder.glob(PATTERN))
    steps = {int(match[1]): entry for match, entry in numbered if match and entry.is_dir()}
    if not steps and folder != path:
        raise ModelError(f"{folder} holds no folders such as checkpoint-500. Name a Trainer's output_dir.")
    return Checkpoints(folder.resolve(), dict(sorted(steps.items()))) if steps else None
