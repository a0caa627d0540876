"""Save the projector's tensors as a TensorFlow checkpoint whose shards are also plain float32 files."""

import contextlib
import importlib.util
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tb_export.projector.tensors import Recipe
from tb_export.store.layout import Layout


class CheckpointWriter:
    """Talks to the TensorFlow process."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._process, self._requests, self._answers = process, process.stdin, process.stdout
        self._started: bool | None = None

    def works(self) -> bool:
        """Whether TensorFlow could be imported. Waits until that is known."""
        if self._started is None:
            self._started = self._answers.readline().strip() == b"ok"
        return self._started

    @contextlib.contextmanager
    def saving(self, layout: Layout, recipes: list[Recipe]) -> Iterator[list[Path]]:
        """Save the tensors while the caller does other work. Gives each one's shard."""
        prefix, count = layout.checkpoint_prefix, len(recipes)
        try:
            pickle.dump((prefix, recipes), self._requests)
            self._requests.flush()
            yield [prefix.with_name(f"{prefix.name}.data-{shard:05}-of-{count:05}") for shard in range(count)]
            if (answer := self._answers.readline().decode(errors="replace").strip()) != "ok":
                raise OSError(f"TensorFlow could not write the checkpoint ({answer or 'its process died'})")
        except BaseException:
            self._process.kill()  # before its folder is removed
            self._process.wait()
            raise
        # A relative path survives a move.
        layout.checkpoint_state.write_text(f'model_checkpoint_path: "{prefix.relative_to(layout.root).as_posix()}"\n')


@contextlib.contextmanager
def start_tensorflow(wanted: bool) -> Iterator[CheckpointWriter | None]:
    """Start importing TensorFlow in a process that sees no GPU. Gives None if it is unwanted or not installed."""
    if not wanted or importlib.util.find_spec("tensorflow") is None:
        yield None
        return
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.tensorflow_child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "OPENBLAS_NUM_THREADS": "1"},
    ) as process:
        try:
            yield CheckpointWriter(process)
        finally:
            process.kill()
