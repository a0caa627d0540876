"""95% intervals over windows, which are often too few to resample. The first axis of each array is the window."""

import numpy as np

from tb_export.base.arrays import Floats


def mean_interval(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, and the ends of Student's interval."""
    mean = values.mean(0)
    half = np.sqrt(_spread(values, values))
    return mean, mean - half, mean + half


def ratio_interval(above: Floats, below: Floats) -> tuple[Floats, Floats, Floats]:
    """The ratio of the means, and the ends of Fieller's interval.

    The ratio is NaN unless `below` is positive on average, and the ends are NaN unless it is clearly so.
    """
    top, bottom = above.mean(0), below.mean(0)
    ratio = top / np.where(bottom > 0, bottom, np.nan)
    # The ratios r that a t-test of `above - r * below` does not reject. About the estimate, that is a quadratic.
    rest = above - ratio * below
    a = bottom**2 - _spread(below, below)
    b = _spread(rest, below)
    c = _spread(rest, rest)
    a = np.where(a > 0, a, np.nan)
    half = np.sqrt(b**2 + a * c)
    return ratio, ratio + (-b - half) / a, ratio + (-b + half) / a


def _spread(one: Floats, other: Floats) -> Floats:
    """The covariance of the two means, times the square of the critical t."""
    import scipy.special

    count = len(one)
    scatter: Floats = ((one - one.mean(0)) * (other - other.mean(0))).sum(0)
    scale = float(scipy.special.stdtrit(count - 1, 0.975)) ** 2 / count / (count - 1) if count > 1 else np.nan
    return scatter * scale
