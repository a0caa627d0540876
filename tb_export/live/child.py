"""The process that holds the live model, so that TensorBoard's own never loads torch. client.py is the other end.

It keeps one model at a time. Nothing is printed, since a message may quote typed text: every failure is a reply.
"""

import gc
import os
import queue
import secrets
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import msgspec
import pyarrow as pa

from tb_export import errors
from tb_export.errors import DownloadNeededError, ExportError, ModelError, NotApplicableError, WeightsNeededError
from tb_export.exporting.checkpoints import find_checkpoints, tokenizer_of
from tb_export.live.messages import GO_ON, SLOW_CALLS, Permissions, Reply, Request, pack_table
from tb_export.run import Run

if TYPE_CHECKING:
    from tb_export.live.model import LiveModel


class _Server:
    def __init__(self, folder: Path, permissions: Permissions, goes_on: Callable[[Reply], bool]) -> None:
        """`goes_on` sends an unfinished reply, and tells whether the client still wants the rest."""
        self._folder = folder
        self._goes_on = goes_on
        self._permissions = permissions
        self._model: LiveModel | None = None
        self._loaded: str | None = None

    def answer(self, request: Request) -> Reply:
        try:
            if request.run_id != self._loaded:
                self._model = self._loaded = None
                gc.collect()  # two models may not fit
                self._model = self._load(Run(Path(request.run)), request.download)
                self._loaded = request.run_id
            return self._call(request)
        except ExportError as error:
            return Reply(self._loaded, error=type(error).__name__, message=str(error))
        except Exception as error:
            message = f"The live model failed, with {type(error).__name__}: {error}"
            return Reply(self._loaded, error=ModelError.__name__, message=message)

    def _call(self, request: Request) -> Reply:
        member = getattr(self._model, request.call)
        if not callable(member):
            return Reply(self._loaded, member)
        reporting = {"progress": self._report} if request.call in SLOW_CALLS else {}
        result = member(**request.arguments, **reporting)
        if isinstance(result, Run):  # moved, so that it is the client's to delete, and outlives a crash
            return Reply(self._loaded, str(result.path.rename(self._folder / f"typed-{secrets.token_hex(16)}")))
        return Reply(self._loaded, table=pack_table(result))

    def _report(self, table: pa.Table) -> None:
        if not self._goes_on(Reply(self._loaded, table=pack_table(table), unfinished=True)):
            raise NotApplicableError("This was stopped before it had finished.")

    def _load(self, run: Run, download: bool) -> "LiveModel":
        """From the first source that gives the run's own vectors: a folder of its model's name, the hub, any folder."""
        from tb_export.live.loading import load_model

        given = self._permissions
        named = [folder for folder in given.models if Path(folder).name == run.manifest.model.name]
        failures: list[ModelError] = []
        for folder in dict.fromkeys([*named, None, *given.models]):
            checkpoint = None if run.step is None else find_checkpoints(folder).get(run.step)
            try:
                return load_model(
                    run,
                    tokenizer=given.tokenizer or (checkpoint and tokenizer_of(checkpoint)),
                    weights=checkpoint or folder,
                    download=download,
                    temporary_folder=self._folder,
                    trust_remote_code=given.trust_remote_code,
                )
            except ModelError as error:
                failures.append(type(error)(str(error)))  # without the traceback, which holds the weights
        # A download may yet help. That a folder is needed is no news to someone who named one.
        order: dict[type, int] = {DownloadNeededError: 0, WeightsNeededError: 2}
        raise min(failures, key=lambda error: order.get(type(error), 1))


def _listen(pipe: BinaryIO, requests: "queue.SimpleQueue[bytes]", folder: Path) -> None:
    """The input ends when TensorBoard does, even if it is killed and cannot remove the typed texts itself."""
    try:
        for line in pipe:
            requests.put(line)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def main() -> None:
    folder, permissions = Path(sys.argv[1]), msgspec.json.decode(sys.argv[2], type=Permissions)
    errors.show_flags = True
    # Libraries get an input that nobody reads, and what they print is no reply. On Windows, one that looks at the
    # standard input while it loads would hang if a thread were reading that (numpy issue 24290).
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[pipe, requests, folder], daemon=True).start()
    # Importing torch and transformers makes a million objects that never die, and Python would scan them repeatedly.
    gc.set_threshold(200_000)

    def send(reply: Reply) -> None:
        replies.write(msgspec.json.encode(reply) + b"\n")
        replies.flush()

    def goes_on(reply: Reply) -> bool:
        send(reply)
        return requests.get() == GO_ON

    server = _Server(folder, permissions, goes_on)
    while True:
        send(server.answer(msgspec.json.decode(requests.get(), type=Request)))


if __name__ == "__main__":
    main()
