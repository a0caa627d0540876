"""What the live model's process and its client send each other, each as one line of JSON."""

from typing import Any, Literal

import msgspec
import pyarrow as pa

Call = Literal["language", "mask_token", "run", "rerun", "tokens", "predict", "follow", "explain", "patch_heads"]
# These report their progress, with replies that are `unfinished`. The client answers each with one of two lines.
SLOW_CALLS = ("explain", "patch_heads")
GO_ON, STOP = b"go on\n", b"stop\n"


class Permissions(msgspec.Struct, frozen=True):
    """What the user said on the command line. Nothing in a logdir can add to it."""

    models: list[str] = []  # folders that may hold a run's model
    tokenizer: str | None = None
    trust_remote_code: bool = False


class Request(msgspec.Struct, frozen=True):
    run: str  # the folder of the run whose model is wanted
    run_id: str
    download: bool
    call: Call
    arguments: dict[str, Any]


class Reply(msgspec.Struct, frozen=True):
    loaded: str | None  # the id of the run whose model is in memory now
    value: Any = None  # a temporary run comes as its folder
    table: bytes | None = None  # in place of a value, from `pack_table`
    unfinished: bool = False
    error: str | None = None  # the name of a class in errors.py
    message: str = ""


def pack_table(table: pa.Table) -> bytes:
    """Arrow's own format keeps the columns' types and the table's metadata."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def unpack_table(packed: bytes) -> pa.Table:
    return pa.ipc.open_stream(packed).read_all()
