"""Ask the live model in its own process, over that process's pipes. Nothing here imports torch."""

import atexit
import contextlib
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from tb_export import errors
from tb_export.errors import ModelError
from tb_export.live.messages import Call, Permissions, Reply, Request
from tb_export.store.reader import Store


class ModelProcess:
    """It starts at the first call, starts again after a crash, and ends with this process."""

    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded: str | None = None
        self._turn = threading.Lock()

    @cached_property
    def folder(self) -> Path:
        """Where the temporary runs are. Only this user can read it."""
        folder = Path(tempfile.mkdtemp(prefix="tb-export-live-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        atexit.register(self._stop)  # which comes first, so that nothing is still being written there
        return folder

    def has_loaded(self, store: Store) -> bool:
        process = self._process
        return self._loaded == store.manifest.id and process is not None and process.poll() is None

    def call(self, store: Store, call: Call, download: bool, arguments: dict[str, Any]) -> Any:
        """A method of this run's model, which is loaded first if need be. Its errors are raised here."""
        request = Request(str(store.layout.root), store.manifest.id, download, call, arguments)
        with self._turn:
            reply = self._exchange(request)
            self._loaded = reply.loaded
        if reply.error:
            raise getattr(errors, reply.error, ModelError)(reply.message)
        return reply.value

    def _exchange(self, request: Request) -> Reply:
        if self._process is None or self._process.poll() is not None:
            self._start()
        process = self._process
        assert process and process.stdin and process.stdout
        with contextlib.suppress(OSError):  # a process that has died gives no reply below
            process.stdin.write(msgspec.json.encode(request) + b"\n")
            process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            return msgspec.json.decode(line, type=Reply)
        self._stop()
        raise ModelError(
            f"The live model's process ended with status {process.returncode} before it answered, as it does when "
            "memory runs out. Try again, which starts a new one."
        )

    def _start(self) -> None:
        self._stop()
        arguments = [str(self.folder), msgspec.json.encode(self._permissions).decode()]
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.child", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that it outlives a closed terminal for long enough to remove the folder
        )

    def _stop(self) -> None:
        self._loaded = None
        if process := self._process:
            process.kill()
            process.wait()


@dataclass
class RemoteModel:
    """The methods of one run's `LiveModel`. A temporary run comes as its folder, which is the caller's to delete."""

    process: ModelProcess
    store: Store
    download: bool = False

    @property
    def language(self) -> Any:
        return self._call("language")

    @property
    def mask_token(self) -> Any:
        return self._call("mask_token")

    def run(self, text: str, **arguments: Any) -> Path:
        return Path(self._call("run", text=text, **arguments))

    def rerun(self, row: int) -> Path:
        return Path(self._call("rerun", row=row))

    def tokens(self, text: str | None = None, **arguments: Any) -> pa.Table:
        return pa.table(self._call("tokens", text=text, **arguments))

    def predict(self, text: str | None = None, **arguments: Any) -> pa.Table:
        return pa.table(self._call("predict", text=text, **arguments))

    def follow(self, token: int | str, text: str | None = None, **arguments: Any) -> pa.Table:
        return pa.table(self._call("follow", token=token, text=text, **arguments))

    def _call(self, call: Call, **arguments: Any) -> Any:
        return self.process.call(self.store, call, self.download, arguments)
