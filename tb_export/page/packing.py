"""Recorded answers as text for a page. tb_plugin/static/page/parts.js is the other end."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.base import wire

Parts = dict[str, str]  # packed answers, by name


def pack(answer: Any, numbers: bool = False) -> str:
    """An answer that is mostly `numbers` repeats little but zeros, and is smaller if only runs are looked for."""
    compressor = zlib.compressobj(strategy=zlib.Z_RLE if numbers else zlib.Z_DEFAULT_STRATEGY)
    return base64.b64encode(compressor.compress(wire.encode(answer)) + compressor.flush()).decode()


def byte_planes(integers: NDArray[np.signedinteger[Any]]) -> list[NDArray[np.uint8]]:
    """Every number's lowest byte, then every number's next, and so on, since the higher ones are mostly 0.

    Signs go into the lowest bit first (zigzag encoding), so that small negative numbers have such zeros too.
    """
    zigzag = (integers << 1) ^ (integers >> (8 * integers.itemsize - 1))
    little_endian = np.ascontiguousarray(zigzag, zigzag.dtype.newbyteorder("<"))
    return list(little_endian.view(np.uint8).reshape(-1, integers.itemsize).T)
