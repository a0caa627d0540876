"""Two-dimensional maps of tokens or sentences, one for each layer, rotated so that neighbouring layers match."""

import importlib.util
import subprocess
import sys
import tempfile
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.linalg import orthogonal_procrustes

from tb_export.analysis.geometry.points import point_noun
from tb_export.analysis.vectors.eigen import leading_eigenvectors
from tb_export.analysis.vectors.reading import normalise, scatter_matrix
from tb_export.analysis.vectors.spaces import Space, check_choice
from tb_export.base.arrays import Floats, Ints
from tb_export.base.progress import Progress, ignore_progress
from tb_export.base.sampling import even_pick
from tb_export.base.threads import in_parallel, limit_blas_threads
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.geometry import Method, Metric, SpaceName
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays, digest
from tb_export.store.reader import Store

SKETCH_TOKENS = 1000
NONLINEAR_TOKENS = 3000
_FEWEST_TOKENS = {"pca": 3, "tsne": 10, "umap": 10}


class Layouts:
    """Points are scaled to a root-mean-square distance of 1 from the centre. Under cosine, vectors have unit length.

    Massive tokens, and special ones with such norms, are left out of every fit. PCA then places them on the others'
    plane, and t-SNE and UMAP do not place them.
    """

    def __init__(self, points: Store, index: Ints, space: SpaceName, metric: Metric) -> None:
        check_choice("metric", metric, Metric)
        self.points = points
        self._space = space
        self._metric = metric
        self._index = index
        self.fitted = points.without_outliers(index)
        self._key = (digest(self.fitted), space, metric)
        self._require("pca")

    @cached_property
    def sample(self) -> Ints:
        """The tokens of the sketches."""
        return even_pick(self.fitted, SKETCH_TOKENS)

    def placed(self, method: Method) -> Ints:
        """The tokens that this method lays out, which are the same at every layer."""
        check_choice("method", method, Method)
        return self._index if method == "pca" else even_pick(self.fitted, NONLINEAR_TOKENS)

    def places(self, layer: Layer | str, method: Method = "pca", progress: Progress = ignore_progress) -> Floats:
        """(token, 2) for every token of the run; NaN for those that are not laid out."""
        index = self.placed(method)
        self._require(method)
        key = (*self._key, self.points.layer(layer))
        if method == "pca":
            outliers = digest(index[self.points.left_out[index]])
            found = self.points.cache.get(method, (*key, outliers), lambda: self._linear(layer))
        else:
            found = self.points.cache.get(
                method, (*key, len(index)), lambda: self._nonlinear(layer, method, index, progress)
            )
        if len(index) == self.points.manifest.tokens:
            return found["places"].copy()
        places = np.full((self.points.manifest.tokens, 2), np.nan, np.float32)
        places[index] = found["places"]
        return places

    def project(self, layer: Layer | str, index: Ints, source: Store | None = None) -> Floats:
        """Any tokens on a layer's plane: the run's own, or those of another run of its model."""
        plane = self.plane(layer)
        places: Floats = self._read(layer, index, source) @ plane["axes"] - plane["origin"]
        return places

    def nearest_placed(self, layer: Layer | str, method: Method, index: Ints, source: Store) -> Ints:
        """For each of another run's tokens, the nearest of those that the method lays out."""
        placed = self.placed(method)
        known = self._read(layer, placed)
        return placed[[np.linalg.norm(known - vector, axis=1).argmin() for vector in self._read(layer, index, source)]]

    def plane(self, layer: Layer | str) -> Arrays:
        """The exact first two principal `axes`, with their `origin` and their `share` of the variance."""

        def compute() -> Arrays:
            read = Space(self.points, layer, self._space).reader(self._metric)
            parts = np.array_split(self.fitted, 1 + min(7, len(self.fitted) // 4000))
            means, scatters = zip(*in_parallel(partial(scatter_matrix, read), parts), strict=True)
            sizes = np.array([len(part) for part in parts])
            mean = np.average(means, 0, sizes)
            between = (means - mean).T * sizes @ (means - mean)
            axes, share = _principal_plane(sum(scatters) + between, len(self.fitted))
            if self.points.layer(layer) != self.points.layers[-1]:
                axes = axes @ orthogonal_procrustes((read(self.sample) - mean) @ axes, self.sketch(layer))[0]
            return {"axes": axes.astype("f4"), "origin": (mean @ axes).astype("f4"), "share": np.array(share)}

        with limit_blas_threads():
            return self.points.cache.get("plane", (*self._key, self.points.layer(layer)), compute)

    def sketch(self, layer: Layer | str) -> Floats:
        """(sample, 2): the sample's own principal plane, rotated to match the layer above.

        The chain starts at the last layer and is cheap, so no other layer has to be laid out in full.
        """
        layers = self.points.layers
        place = layers.index(self.points.layer(layer))

        def compute() -> Arrays:
            vectors = self._read(layer, self.sample)
            vectors -= vectors.mean(0)
            places = vectors @ _principal_plane(vectors.T @ vectors, len(vectors))[0]
            above = self.sketch(layers[place + 1]) if place + 1 < len(layers) else self.project(layer, self.sample)
            return {"places": (places @ orthogonal_procrustes(places, above)[0]).astype("f4")}

        with limit_blas_threads():
            return self.points.cache.get("sketch", (*self._key, layers[place]), compute)["places"]

    def sketches(self) -> list[Floats]:
        """Every layer's. They are computed from the top, since each builds on the one above."""
        return [self.sketch(layer) for layer in self.points.layers[::-1]][::-1]

    def _read(self, layer: Layer | str, index: Ints, source: Store | None = None) -> Floats:
        vectors = Space(self.points, layer, self._space).read_from(source or self.points, index)
        return normalise(vectors) if self._metric == "cosine" else vectors

    def _linear(self, layer: Layer | str) -> Arrays:
        space = Space(self.points, layer, self._space)
        plane = self.plane(layer)
        projected = space.dot(plane["axes"].T)
        if self._metric == "cosine":
            projected /= space.norms.clip(1e-30)[:, None]
        return {"places": projected.take(self._index, 0) - plane["origin"]}

    def _require(self, method: Method) -> None:
        if len(self.fitted) < _FEWEST_TOKENS[method]:
            fewest = counted(_FEWEST_TOKENS[method], point_noun(self.points))
            raise NotApplicableError(f"This map needs at least {fewest}, and has {len(self.fitted)}. Select more.")
        if method == "umap" and importlib.util.find_spec("umap") is None:
            raise NotApplicableError(
                "UMAP is not installed. Install tb-export's extra [umap], or run: pip install umap-learn"
            )

    def _nonlinear(self, layer: Layer | str, method: Method, index: Ints, progress: Progress) -> Arrays:
        """In a process of its own, since UMAP would import torch and TensorFlow and hold Python's lock for long."""
        start = self.project(layer, index)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "points.npz"
            np.savez(file, vectors=self._read(layer, index), start=start)
            command = [sys.executable, "-P", "-m", f"{__package__}.nonlinear", method, str(file)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                for line in process.stdout or ():
                    progress(f"Laying out {counted(len(index), point_noun(self.points))}", *map(int, line.split()))
            if process.returncode:
                raise RunError(f"{method} failed, and the terminal shows why. PCA needs no other library.")
            with np.load(file) as result:
                places = result["places"] - result["places"].mean(0)
        places /= np.sqrt(np.mean(np.vecdot(places, places))).clip(1e-30)
        return {"places": (places @ orthogonal_procrustes(places, start)[0]).astype("f4")}


def extent(places: Floats) -> list[float]:
    """The least x and y, and then the greatest."""
    return [float(end(places[:, axis])) for end in (np.nanmin, np.nanmax) for axis in (0, 1)]


def _principal_plane(scatter: Floats, count: int) -> tuple[Floats, float]:
    (values,), (axes,) = leading_eigenvectors(scatter[None], 2)
    if values.sum() <= 1e-12 * count:  # all points coincide
        return np.zeros_like(axes), 0.0
    return axes / np.sqrt(values.sum() / count), float(values.sum() / scatter.trace())
