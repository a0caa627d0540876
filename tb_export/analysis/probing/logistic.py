"""Multinomial logistic regression with scikit-learn's objective, arranged for many tall matrices.

Reading the vectors is the cost, so the probe and its control task share each pass over them, and the weights are
searched in coordinates that undo the correlations between dimensions, which takes far fewer passes. For 17,000
BERT vectors with 17 tags, that is 2.4 to 4.9 times as fast, by layer, as `LogisticRegression` run to the same loss.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # it imports each submodule on first use, and every run that is opened imports this module

from tb_export.base.arrays import Floats, Ints, offsets_of

# The log-probability of a label that training never saw. It is finite, so that Viterbi always finds a path.
UNSEEN = -1e4

_BLOCK = 800_000  # numbers that stay in the processor's cache between their two multiplications
_MOST_STEPS = 3000
# The fit ends when a step gains less than this share of the loss, which is as fine as float32 can tell. Under a weaker
# penalty than the default the optimum is flatter, and such a step may still be far from it.
_TOLERANCE = 1e-6
_DEFAULT_PENALTY = 10
_FINEST_TOLERANCE = 1e-13
_FLAT = 1e-10  # a gradient this small is rounding, as at the start when the vectors are all alike
# About p(1 - p) over the training set near the optimum. It sets only the speed, not the result.
_CURVATURE = 0.01


class NotConvergedError(Exception):
    """The optimiser gave up before it reached the optimum."""


def fit_predict(train: Floats, tasks: Sequence[Ints], test: Floats, labels: int, penalty: float) -> list[Floats]:
    """(test example, label) log-probabilities for each task's training labels. The vectors are overwritten."""
    _standardise(train, test)
    seen, answers = zip(*(np.unique(task, return_inverse=True) for task in tasks), strict=True)
    edges = offsets_of(np.array([len(classes) for classes in seen]))
    weights, bias = _fit(train, answers, edges, penalty)
    results = []
    for classes, logits in zip(seen, np.split(test @ weights.T + bias, edges[1:-1], axis=1), strict=True):
        results.append(np.full((len(test), labels), UNSEEN, np.float32))
        results[-1][:, classes] = scipy.special.log_softmax(logits, 1)
    return results


def _standardise(train: Floats, test: Floats) -> None:
    mean = train.mean(0, dtype=np.float64).astype(np.float32)
    train -= mean
    test -= mean
    deviation = np.sqrt(np.einsum("nd,nd->d", train, train) / len(train))
    # What is left of a constant dimension is rounding, which must not be blown up.
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 1e-6 * np.abs(mean))
    train *= scale
    test *= scale


def _fit(vectors: Floats, answers: Sequence[Ints], edges: Ints, penalty: float) -> tuple[Floats, Floats]:
    """(class, dim) weights and (class,) biases. Task k has the classes from `edges[k]` to `edges[k + 1]`."""
    count, width = vectors.shape
    step = max(256, _BLOCK // (width + 2 * edges[-1]))
    sample = vectors[:: max(1, count // (8 * width))]
    hessian = (sample.T @ sample).astype(np.float64) / len(sample)
    hessian += np.eye(width) * max(penalty / count / _CURVATURE, 1e-3)
    undo = scipy.linalg.solve_triangular(np.linalg.cholesky(hessian), np.eye(width), lower=True).astype(np.float32)
    right = np.stack(answers) + edges[:-1, None]  # (task, example)

    def unpack(point: Floats, precision: type) -> tuple[Floats, Floats]:
        table: Floats = point.reshape(-1, width + 1).astype(precision)
        return table[:, :-1] @ undo, table[:, -1]

    def objective(point: Floats, precision: type) -> tuple[float, Floats]:
        weights, bias = unpack(point, precision)
        loss = penalty / 2 * float(np.sum(weights**2))
        slope = penalty * weights
        bias_slope = np.zeros(len(bias))
        for start in range(0, count, step):
            block: Floats = vectors[start : start + step].astype(precision, copy=False)
            cells = right[:, start : start + step], np.arange(len(block))
            errors = weights @ block.T + bias[:, None]  # (class, example): logits first
            for low, high in pairwise(edges):
                errors[low:high] -= errors[low:high].max(0)
            loss -= float(errors[cells].sum())
            np.exp(np.maximum(errors, -50, out=errors), out=errors)  # denormal numbers are slow
            for low, high in pairwise(edges):
                total = errors[low:high].sum(0)
                errors[low:high] /= total
                loss += float(np.log(total).sum())
            errors[cells] -= 1
            slope += errors @ block
            bias_slope += errors.sum(1)
        return loss / count, np.column_stack([slope @ undo.T, bias_slope]).ravel() / count

    needed = max(_TOLERANCE * min(1, penalty / _DEFAULT_PENALTY) ** 2, _FINEST_TOLERANCE)
    point = np.zeros(edges[-1] * (width + 1))
    # float64 takes over where float32 is too coarse, or has stalled on its own rounding.
    for precision, tolerance in ((np.float32, _TOLERANCE), (np.float64, needed)):
        limits = {"maxiter": _MOST_STEPS, "ftol": tolerance, "gtol": _FLAT}
        result = scipy.optimize.minimize(objective, point, (precision,), "L-BFGS-B", jac=True, options=limits)
        point = result.x
        if result.success and tolerance == needed:
            return unpack(point, np.float32)
    raise NotConvergedError
