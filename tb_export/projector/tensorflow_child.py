"""A script that turns raw float32 files into a TensorFlow checkpoint, one tensor a shard.

It runs as its own process, so that TensorFlow's slow import overlaps the export and never shares a GPU or an allocator
with torch. Requests arrive as lines of JSON; each is answered with a line, "ok" or the error.
"""

import json
import os
import sys
from pathlib import Path


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever TensorFlow prints is no answer

    import numpy as np
    import tensorflow as tf

    print("ok", file=answers)
    for line in sys.stdin:
        request = json.loads(line)
        try:
            os.chdir(request["folder"])  # TensorFlow reads some characters of a path as a pattern
            if "merge" in request:
                tf.raw_ops.MergeV2Checkpoints(
                    checkpoint_prefixes=request["merge"], destination_prefix=request["into"], delete_old_dirs=False
                )
            else:
                raw = Path(request["file"])
                tensor = np.fromfile(raw, np.float32).reshape(request["shape"])
                raw.unlink()
                name = request["name"]
                tf.raw_ops.SaveV2(prefix=f"./{name}", tensor_names=[name], shape_and_slices=[""], tensors=[tensor])
            print("ok", file=answers)
        except (OSError, tf.errors.OpError) as error:
            print(json.dumps(str(error)), file=answers)


if __name__ == "__main__":
    main()
