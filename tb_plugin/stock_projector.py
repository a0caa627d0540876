"""Keep TensorBoard's own projector from serving a deleted run's vectors to a new run of the same name.

The projector remembers tensors and their shapes by the run's name, but reads the labels afresh. It has no way to be
told that a run was replaced, so this wraps the private method with which each of its routes starts.
"""

import threading
from pathlib import Path
from typing import Any

_NEEDED = ("_update_configs", "_run_paths", "tensor_cache")


def forget_replaced_runs(projector: Any) -> None:
    """`projector` is the plugin's instance, or None if TensorBoard runs without it."""
    if not all(hasattr(projector, name) for name in _NEEDED):
        return
    update_configs = projector._update_configs
    lock = threading.Lock()
    stamps: dict[str, tuple[int, int] | None] = {}

    def update() -> None:
        with lock:
            current = {folder: _stamp(folder) for folder in stamps}
            if current != stamps:
                stamps.update(current)
                projector.tensor_cache = type(projector.tensor_cache)(1)
                projector._run_paths = None  # as at the start, so that every config is read again
            update_configs()
            stamps.update({folder: _stamp(folder) for folder in projector._run_paths.values() if folder not in stamps})

    projector._update_configs = update


def _stamp(folder: str) -> tuple[int, int] | None:
    try:
        config = (Path(folder) / "projector_config.pbtxt").stat()
    except OSError:
        return None
    return config.st_ino, config.st_mtime_ns
