"""Answers as bytes: a 4-byte length, that much JSON, then the arrays that the JSON points to.

Arrays are a thousand times quicker to send as bytes than as JSON. tb_plugin/static/api.js is the other end.
"""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa


def encode(answer: Any) -> bytes:
    body = bytearray()

    def convert(value: Any) -> Any:
        if isinstance(value, pa.Table):
            return {name: _column(value[name]) for name in value.column_names}
        if isinstance(value, np.ndarray):
            kind = "int8" if value.dtype.itemsize == 1 else "float32" if value.dtype.kind == "f" else "int32"
            pointer = {"$array": kind, "at": len(body), "length": value.size}
            body.extend(np.ascontiguousarray(value, kind).reshape(-1).view(np.uint8).data)
            body.extend(bytes(-len(body) % 4))
            return pointer
        return value.item()  # a numpy scalar

    head = msgspec.json.encode(answer, enc_hook=convert)
    head += b" " * (-len(head) % 4)
    return len(head).to_bytes(4, "little") + head + body


def _column(column: pa.ChunkedArray) -> Any:
    """In a column of floats, null travels as NaN."""
    return column.to_numpy() if pa.types.is_floating(column.type) else column.to_pylist()
