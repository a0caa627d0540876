"""Ask the live model in its own process, over that process's pipes. Nothing here imports torch."""

import atexit
import contextlib
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from tb_export import errors
from tb_export.errors import ModelError
from tb_export.live.messages import GO_ON, SLOW_CALLS, STOP, Call, Permissions, Reply, Request, unpack_table
from tb_export.store.reader import Store

# Gets a slow call's table so far, and tells whether to go on.
Watch = Callable[[pa.Table], bool]

# Of the slow calls' results, so that saving a card, or coming back to it, computes nothing.
_MOST_REMEMBERED = 16


class ModelProcess:
    """It starts at the first call, starts again after a crash, and ends with this process."""

    def __init__(self, permissions: Permissions) -> None:
        self._permissions = permissions
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded: str | None = None
        self._turn = threading.Lock()
        self._slow_replies: OrderedDict[bytes, Reply] = OrderedDict()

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

    def call(self, store: Store, call: Call, download: bool, arguments: dict[str, Any], watch: Watch) -> Any:
        """A method of this run's model, which is loaded first if need be. Its errors are raised here."""
        request = Request(str(store.layout.root), store.manifest.id, download, call, arguments)
        given = {name: value for name, value in arguments.items() if value is not None}
        key = msgspec.json.encode([request.run_id, call, given], order="sorted")
        with self._turn:
            reply = self._slow_replies.pop(key, None) or self._finished(request, watch)
            if call in SLOW_CALLS and not reply.error:
                self._slow_replies[key] = reply
                if len(self._slow_replies) > _MOST_REMEMBERED:
                    self._slow_replies.popitem(last=False)
        if reply.error:
            raise getattr(errors, reply.error, ModelError)(reply.message)
        return reply.value if reply.table is None else unpack_table(reply.table)

    def _finished(self, request: Request, watch: Watch) -> Reply:
        if self._process is None or self._process.poll() is not None:
            self._start()
        try:
            reply = self._exchange(msgspec.json.encode(request) + b"\n")
            while reply.unfinished and reply.table:
                reply = self._exchange(GO_ON if watch(unpack_table(reply.table)) else STOP)
        except BaseException:  # the process would take the next request for this one's answer
            self._stop()
            raise
        return reply

    def _exchange(self, message: bytes) -> Reply:
        process = self._process
        assert process and process.stdin and process.stdout
        with contextlib.suppress(OSError):  # a process that has died gives no reply below
            process.stdin.write(message)
            process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            reply = msgspec.json.decode(line, type=Reply)
            self._loaded = reply.loaded
            return reply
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
    watch: Watch = lambda table: True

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
        return self._call("tokens", text=text, **arguments)

    def predict(self, text: str | None = None, **arguments: Any) -> pa.Table:
        return self._call("predict", text=text, **arguments)

    def follow(self, token: int | str, text: str | None = None, **arguments: Any) -> pa.Table:
        return self._call("follow", token=token, text=text, **arguments)

    def explain(self, text: str | None = None, **arguments: Any) -> pa.Table:
        return self._call("explain", text=text, **arguments)

    def patch_heads(self, text: str | None, **arguments: Any) -> pa.Table:
        return self._call("patch_heads", text=text, **arguments)

    def _call(self, call: Call, **arguments: Any) -> Any:
        return self.process.call(self.store, call, self.download, arguments, self.watch)
