"""Save the projector's tensors as a TensorFlow checkpoint whose shards are also plain float32 files."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tb_export.store.layout import Layout


class CheckpointWriter:
    """Talks to the TensorFlow process."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        self._started: bool | None = None
        self._names: list[str] = []

    def works(self) -> bool:
        """Whether TensorFlow could be imported. Waits until that is known."""
        if self._started is None:
            self._started = self._answers.readline() == "ok\n"
        return self._started

    def add(self, name: str, file: Path, shape: tuple[int, int]) -> None:
        """Move a raw file into the checkpoint, while the caller prepares the next."""
        self._wait()
        self._send(folder=str(file.parent.absolute()), name=name, file=file.name, shape=shape)
        self._names.append(name)

    def finish(self, layout: Layout) -> list[Path]:
        """Write the index, and return each tensor's shard."""
        prefix, count = layout.checkpoint_prefix, len(self._names)
        self._wait()
        self._send(folder=str(prefix.parent.absolute()), merge=[f"./{n}" for n in self._names], into=f"./{prefix.name}")
        self._wait()
        self._names = []
        # A relative path survives a move.
        layout.checkpoint_state.write_text(f'model_checkpoint_path: "{prefix.relative_to(layout.root).as_posix()}"\n')
        return [prefix.with_name(f"{prefix.name}.data-{shard:05}-of-{count:05}") for shard in range(count)]

    def _send(self, **request: Any) -> None:
        print(json.dumps(request), file=self._requests, flush=True)

    def _wait(self) -> None:
        if self._names and (answer := self._answers.readline()) != "ok\n":
            raise OSError(f"TensorFlow could not write the checkpoint: {answer.strip() or 'its process died'}")


@contextlib.contextmanager
def start_tensorflow(wanted: bool) -> Iterator[CheckpointWriter | None]:
    """Start importing TensorFlow in a process that sees no GPU. Gives None if it is unwanted or not installed."""
    if not wanted or importlib.util.find_spec("tensorflow") is None:
        yield None
        return
    with subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("tensorflow_child.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "3"},
    ) as process:
        try:
            yield CheckpointWriter(process)
        finally:
            process.kill()
