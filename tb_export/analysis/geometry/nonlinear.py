"""The process behind t-SNE and UMAP. It turns a file's `vectors` and `start` into `places`, printing progress."""

import sys
import warnings
from typing import Any

import numpy as np

from tb_export.base.arrays import Floats

_STEPS = 750


def _report(done: int, total: int) -> None:
    sys.stdout.write(f"{done} {total}\n")
    sys.stdout.flush()


def _tsne(vectors: Floats, start: Floats) -> Any:
    import openTSNE

    steps = iter(range(25, _STEPS + 1, 25))
    return openTSNE.TSNE(
        perplexity=min(30, (len(vectors) - 1) / 3),
        initialization=start * 1e-4,
        neighbors="exact",
        negative_gradient_method="bh",
        callbacks=lambda *_: _report(next(steps, _STEPS), _STEPS),
        callbacks_every_iters=25,
        random_state=0,
    ).fit(vectors)


def _umap(vectors: Floats, start: Floats) -> Any:
    # That module imports TensorFlow and torch if it can. None makes its import fail, which UMAP allows for.
    sys.modules["umap.parametric_umap"] = None  # type: ignore[assignment]
    from sklearn.metrics import pairwise_distances
    from umap.umap_ import UMAP

    _report(1, 3)
    reducer = UMAP(min(15, len(vectors) - 1), metric="precomputed", init=start, random_state=0)
    return reducer.fit_transform(pairwise_distances(vectors))


def main(method: str, file: str) -> None:
    warnings.simplefilter("ignore")
    _report(0, 1)
    with np.load(file) as given:
        vectors, start = given["vectors"], given["start"]
    np.savez(file, places=np.asarray({"tsne": _tsne, "umap": _umap}[method](vectors, start), np.float32))


if __name__ == "__main__":
    main(*sys.argv[1:])
