"""The process that saves the projector's tensors as a TensorFlow checkpoint, one tensor per shard.

Its slow import overlaps the export, and it shares neither a GPU nor an allocator with torch. Each request from the
parent is a checkpoint's path and its sources, and is answered with a line: "ok", or the error.
"""

import contextlib
import gc
import os
import pickle
import queue
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Any

from tb_export.base.threads import in_parallel
from tb_export.projector.tensors import TensorSource, make_tensor
from tb_export.store.flushing import Flusher


def _listen(pipe: int, requests: "queue.SimpleQueue[Any]") -> None:
    """The input ends when the parent does. Stop at once then, since the next export may reuse the folder."""
    try:
        with os.fdopen(pipe, "rb") as source:
            while True:
                requests.put(pickle.load(source))
    finally:
        os._exit(1)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever TensorFlow prints is no answer
    # On Windows, a library that looks at the standard input while it loads hangs if a thread is reading that input
    # (numpy issue 24290). So numpy is loaded by now, and TensorFlow finds an input that nobody reads.
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[pipe, requests], daemon=True).start()

    # TensorFlow does without Keras if its import fails, which saves a second and 200 MB.
    sys.modules["keras"] = None  # type: ignore[assignment]
    gc.disable()  # a third of the import's time would go into looking for garbage among objects that never die
    import tensorflow as tf

    gc.freeze()
    gc.enable()

    def save(flusher: Flusher, source: TensorSource) -> str:
        tensor = make_tensor(source)
        # DLPack spares a copy, but TensorFlow takes only aligned memory that way, as a whole mapped layer is.
        tensors = [tensor if tensor.ctypes.data % 64 else tf.experimental.dlpack.from_dlpack(tensor.__dlpack__())]
        tf.raw_ops.SaveV2(prefix=f"./{source.name}", tensor_names=[source.name], shape_and_slices=[""], tensors=tensors)
        flusher.add([Path(f"{source.name}.data-00000-of-00001")], evict=True)
        return f"./{source.name}"

    print("ok", file=answers)
    while True:
        prefix, sources = requests.get()
        try:
            # TensorFlow reads some characters of a path as a pattern. Windows cannot rename a folder that a process is
            # in, so this one leaves before it answers.
            with contextlib.chdir(prefix.parent):
                with Flusher() as flusher:
                    shards = in_parallel(partial(save, flusher), sources)
                tf.raw_ops.MergeV2Checkpoints(
                    checkpoint_prefixes=shards, destination_prefix=f"./{prefix.name}", delete_old_dirs=False
                )
            print("ok", file=answers)
        except Exception as error:  # the answer goes into the run's notes, which hold no path of this machine
            print(getattr(error, "strerror", None) or type(error).__name__, file=answers)


if __name__ == "__main__":
    main()
