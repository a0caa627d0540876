"""The process that saves the projector's tensors as a TensorFlow checkpoint, one tensor a shard.

Its slow import overlaps the export, and it shares neither a GPU nor an allocator with torch. Each request from the
parent is a checkpoint's path and its recipes, and is answered with a line: "ok", or the error.
"""

import gc
import os
import pickle
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def _listen(requests: "queue.SimpleQueue[Any]") -> None:
    """The input ends when the parent does. Stop at once then, since the next export may reuse the folder."""
    try:
        # Not sys.stdin, whose lock would make the interpreter abort if it exits while this thread waits.
        with os.fdopen(os.dup(0), "rb") as source:
            while True:
                requests.put(pickle.load(source))
    finally:
        os._exit(1)


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever TensorFlow prints is no answer
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()

    # TensorFlow does without Keras if its import fails, which saves a second and 200 MB.
    sys.modules["keras"] = None  # type: ignore[assignment]
    gc.disable()  # a third of the import's time would go into looking for garbage among objects that never die
    import tensorflow as tf

    from tb_export.projector.tensors import Recipe, make_tensor

    gc.freeze()
    gc.enable()

    def save(recipe: Recipe) -> str:
        tensor = make_tensor(recipe)
        # DLPack spares a copy, but TensorFlow takes only aligned memory that way, as a whole mapped layer is.
        tensors = [tensor if tensor.ctypes.data % 64 else tf.experimental.dlpack.from_dlpack(tensor.__dlpack__())]
        tf.raw_ops.SaveV2(prefix=f"./{recipe.name}", tensor_names=[recipe.name], shape_and_slices=[""], tensors=tensors)
        return f"./{recipe.name}"

    print("ok", file=answers)
    while True:
        prefix, recipes = requests.get()
        try:
            os.chdir(prefix.parent)  # TensorFlow reads some characters of a path as a pattern
            with ThreadPoolExecutor(2) as pool:
                shards = list(pool.map(save, recipes))
            tf.raw_ops.MergeV2Checkpoints(
                checkpoint_prefixes=shards, destination_prefix=f"./{prefix.name}", delete_old_dirs=False
            )
            print("ok", file=answers)
        except (OSError, tf.errors.OpError) as error:
            print(" ".join(str(error).split()), file=answers)


if __name__ == "__main__":
    main()
