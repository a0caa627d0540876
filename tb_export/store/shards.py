"""The record of finished shards, from which an interrupted export resumes and several processes pool their work."""

import shutil
import zipfile
from pathlib import Path

import numpy as np

from tb_export.attention_sums import AttentionSums


class ShardLog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._fingerprint = folder / "fingerprint"

    def belongs_to(self, fingerprint: str) -> bool:
        return self._fingerprint.is_file() and self._fingerprint.read_bytes() == fingerprint.encode()

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def begin(self, fingerprint: str) -> None:
        self._folder.mkdir()
        self._fingerprint.write_bytes(fingerprint.encode())

    def record(self, shard: int, checksum: int, sums: AttentionSums) -> None:
        np.savez(self._path(shard), checksum=checksum, **vars(sums))

    def checksum(self, shard: int) -> int | None:
        """None unless the shard's record is whole."""
        try:
            self.sums(shard)  # reading an array checks its CRC
            with self._path(shard).open("rb") as file:
                return int(np.load(file)["checksum"])
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None

    def sums(self, shard: int) -> AttentionSums:
        with self._path(shard).open("rb") as file, np.load(file) as record:
            return AttentionSums(record["mass"], record["cells"], record["entropy"])

    def _path(self, shard: int) -> Path:
        return self._folder / f"{shard}.npz"
