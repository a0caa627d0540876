"""Save the projector's tensors as a TensorFlow checkpoint whose shards are also plain float32 files."""

import contextlib
import importlib.util
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tb_export.projector.tensors import TensorSource
from tb_export.store.layout import Layout


class CheckpointError(Exception):
    """TensorFlow failed. The message says how, in words that can follow its name."""


class CheckpointWriter:
    """Talks to the TensorFlow process. Once that has failed, it stays failed."""

    def __init__(self, process: "subprocess.Popen[bytes] | None", failure: str | None = None) -> None:
        self._process, self._failure = process, failure
        self._started = False

    @contextlib.contextmanager
    def saving(self, layout: Layout, sources: list[TensorSource]) -> Iterator[list[Path]]:
        """Save the tensors while the caller does other work. Gives each one's shard."""
        if self._failure:
            raise CheckpointError(self._failure)
        assert self._process and self._process.stdin and self._process.stdout
        requests, answers = self._process.stdin, self._process.stdout
        prefix = layout.checkpoint_prefix
        count = len(sources)
        try:
            with contextlib.suppress(OSError):  # a process that has died gives no answer below
                pickle.dump((prefix, sources), requests)
                requests.flush()
            yield [prefix.with_name(f"{prefix.name}.data-{shard:05}-of-{count:05}") for shard in range(count)]
            if not self._started and answers.readline().strip() != b"ok":
                raise CheckpointError("is installed but cannot be imported")
            self._started = True
            if (answer := answers.readline().decode(errors="replace").strip()) != "ok":
                raise CheckpointError(f"could not write the checkpoint ({answer or 'its process died'})")
        except BaseException as error:
            self._failure = str(error) if isinstance(error, CheckpointError) else "was stopped"
            self._process.kill()  # before its folder is removed
            self._process.wait()
            raise
        # A relative path survives a move.
        layout.checkpoint_state.write_text(f'model_checkpoint_path: "{prefix.relative_to(layout.root).as_posix()}"\n')


@contextlib.contextmanager
def start_tensorflow(wanted: bool) -> Iterator[CheckpointWriter | None]:
    """Start importing TensorFlow in a process that sees no GPU. Gives None if it is unwanted."""
    if not wanted:
        yield None
        return
    if importlib.util.find_spec("tensorflow") is None:
        yield CheckpointWriter(None, "is not installed")
        return
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.tensorflow_child"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield CheckpointWriter(process)
    finally:
        process.kill()
        with contextlib.suppress(OSError):  # closing its input sends whatever a dead process did not take
            process.communicate()
