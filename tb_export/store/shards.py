"""The record of finished shards, from which an interrupted export resumes and several processes pool their work."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tb_export.base.arrays import Ints
from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.files import UNREADABLE, read_arrays
from tb_export.store.writer import Fragment


@dataclass(frozen=True)
class Record:
    """It lists its rows, so that an export can resume with other batches or another number of processes."""

    rows: Ints
    checksum: int
    sums: AttentionSums
    fragments: list[Fragment]


class ShardLog:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fingerprint = folder / "fingerprint"

    def belongs_to(self, fingerprint: str) -> bool:
        try:
            return self._fingerprint.read_bytes() == fingerprint.encode()
        except FileNotFoundError:
            return False

    def begin(self, fingerprint: str) -> None:
        self.folder.mkdir()
        self._fingerprint.write_bytes(fingerprint.encode())

    def shards(self) -> list[int]:
        """Those that have a record, in order."""
        return sorted(int(path.stem) for path in self.folder.glob("*.npz") if path.stem.isdecimal())

    def period(self) -> tuple[float, float]:
        """When the work began, and when its latest shard was finished."""
        times = []
        for path in self.folder.glob("*"):
            with contextlib.suppress(FileNotFoundError):  # its export may be running
                times.append(path.stat().st_mtime)
        return min(times, default=0), max(times, default=0)

    def files(self, shard: int) -> list[Path]:
        """What must be on the disk for the shard's record to be found and believed."""
        return [self._path(shard), self._fingerprint, self.folder]

    def write(self, shard: int, record: Record) -> None:
        sums = record.sums.in_float32()
        draft = self._path(shard).with_suffix(".draft.npz")
        arrays: dict[str, Any] = vars(sums) | {"mass": sums.mass[:, :, sums.cells > 0]}  # most bins are empty
        fragments = np.frombuffer(msgspec.msgpack.encode(record.fragments), np.uint8)
        np.savez(draft, rows=record.rows, checksum=record.checksum, fragments=fragments, **arrays)
        draft.replace(self._path(shard))

    def read(self, shard: int) -> Record | None:
        """None unless the record is whole. Reading an array checks its CRC."""
        try:
            saved = read_arrays(self._path(shard))
            cells, entropy = saved["cells"], saved["entropy"]
            mass = np.zeros(entropy.shape + cells.shape, np.float32)
            mass[:, :, cells > 0] = saved["mass"]
            fragments = msgspec.msgpack.decode(saved["fragments"].data, type=list[Fragment])
            sums = AttentionSums(mass, cells, entropy, saved["repeats"], saved["repeated"])
            return Record(saved["rows"], int(saved["checksum"]), sums, fragments)
        except UNREADABLE:
            return None

    def forget(self, shard: int) -> None:
        self._path(shard).unlink(missing_ok=True)

    def _path(self, shard: int) -> Path:
        return self.folder / f"{shard}.npz"
