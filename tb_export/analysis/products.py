"""Matrix products that somebody is waiting to see."""

import functools
import threading

import threadpoolctl

from tb_export.arrays import Floats

_controller = functools.cache(threadpoolctl.ThreadpoolController)
_one_at_a_time = threading.Lock()  # the limit holds for the whole process


def small_product(left: Floats, right: Floats) -> Floats:
    """On one core. BLAS's own threads spin for a tenth of a second afterwards, just when the browser needs to draw."""
    with _one_at_a_time, _controller().limit(limits=1, user_api="blas"):
        return left @ right
