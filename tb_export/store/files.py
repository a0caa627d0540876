"""Write and read the kinds of file that runs and ablations hold, and explain a failure to do so."""

import contextlib
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tb_export.errors import DamagedRunError, RunError

Record = TypeVar("Record")

# What reading a missing or damaged file raises.
UNREADABLE = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.MsgspecError, pa.ArrowException)


class _Version(msgspec.Struct):
    format: int


def write_json(path: Path, record: msgspec.Struct) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_json(path: Path, kind: type[Record], newest: int, owner: str) -> Record:
    """A record whose `format` is at most `newest`. Its `owner` is named like "run bert-corpus"."""
    content = path.read_bytes()
    if (version := msgspec.json.decode(content, type=_Version).format) > newest:
        raise RunError(
            f"The {owner} has format {version}, and this tb-export reads up to format {newest}. "
            "Upgrade tb-export to open it."
        )
    return msgspec.json.decode(content, type=kind)


def write_table(path: Path, table: pa.Table) -> None:
    with path.open("wb") as file:
        pq.write_table(table, file)


def read_table(path: Path) -> pa.Table:
    with path.open("rb") as file:
        return pq.ParquetFile(file).read().combine_chunks()


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with path.open("rb") as file:
        return dict(np.load(file))


@contextlib.contextmanager
def damage_explained(owner: str, path: Path) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        reason = getattr(error, "strerror", None) or error
        raise DamagedRunError(
            f"The {owner} is damaged: {path.name} cannot be read ({reason}). "
            "Copy it again, or repeat the command that wrote it."
        ) from error


@contextlib.contextmanager
def write_errors_explained(kind: str, logdir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write the {kind} in {logdir}: {error.strerror or error}. "
            "Check the free space and the permissions there, or choose another --logdir."
        ) from error
