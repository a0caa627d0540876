"""Store rounded maps as their difference from others that the page holds, which about halves a page and loses nothing.

Hiding a token or weighting by the values nearly multiplies each query and each key by a number, and most words are one
piece. tb_plugin/static/page/attention.js adds the same prediction back.
"""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.int16]

MOST = 16_000  # of any code or prediction, so that the difference of two fits 16 bits
ONE = 32  # as a factor. They are whole numbers, so that Python and JavaScript predict exactly the same.
_ROUNDS = 4


def difference(codes: Codes, base: Codes, scaled: bool) -> tuple[Codes, Codes, Codes]:
    """Of (map, query, key) codes: what is left of them, and the factors of the base's queries and of its keys."""
    of_queries, of_keys = (np.full((len(codes), size), ONE, np.int16) for size in codes.shape[1:])
    if not scaled:
        return codes - base, of_queries, of_keys
    left = np.empty_like(codes)
    for place, (own, known) in enumerate(zip(codes, base, strict=True)):
        of_queries[place], of_keys[place] = _factors(np.abs(own, dtype=np.float32), np.abs(known, dtype=np.float32))
        factors = np.outer(of_queries[place].astype(np.float64), of_keys[place])
        left[place] = own - np.floor(known * factors / ONE**2 + 0.5).clip(-MOST, MOST)
    return left, of_queries, of_keys


def _factors(wanted: NDArray[np.float32], known: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Those that give each query and each key its wanted sum, by iterative proportional fitting."""
    by_query, by_key = wanted.sum(1), wanted.sum(0)
    of_keys = np.ones_like(by_key)
    for _ in range(_ROUNDS):
        of_queries = by_query / np.einsum("qk,k->q", known, of_keys).clip(1)
        of_keys = by_key / np.einsum("qk,q->k", known, of_queries).clip(1)
    return [np.rint(ONE * factors).clip(0, MOST) for factors in (of_queries, of_keys)]
