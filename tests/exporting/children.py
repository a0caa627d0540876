"""Exports in real processes, which stop, die or run out of disk at a chosen moment."""

import contextlib
import multiprocessing
import os
import resource
import signal
import sys

import tb_export

# A fresh interpreter takes seconds to import these; a fork of one that has them takes none.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "pytest",
        "tb_export.exporting.pipeline",
        "tb_export.exporting.command",
        "tb_export.projector.files",
        "transformers.models.auto.modeling_auto",
        "transformers.models.auto.tokenization_auto",
        "transformers.models.bert.modeling_bert",
    ]
)
INTERRUPTED, REFUSED = 130, 2


def _export(arguments, moment, action, pipe):
    """A moment is a stage and the share of it that is done, or an audit event and the end of the path it is for."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    sys.modules["torch"].set_num_threads(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pending = [moment] if moment else []

    def act():
        pending.clear()
        if action == "pause":
            pipe.send("paused")
            pipe.recv()
        elif action == "fill the disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        else:
            signal.raise_signal(action)

    def progress(stage, done, total):
        if pending and stage == moment[0] and done >= moment[1] * total:
            act()

    def audit(event, details):
        if pending and event == moment[0] and str(details[0]).endswith(moment[1]):
            act()

    sys.addaudithook(audit)
    try:
        pipe.send(tb_export.export(**arguments, progress=progress).path.name)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except tb_export.ExportError as error:
        pipe.send(str(error))
        sys.exit(REFUSED)


@contextlib.contextmanager
def exporting(arguments, moment=None, action="pause"):
    """Gives the process and its pipe, and waits for it to end."""
    ours, theirs = PROCESSES.Pipe()
    process = PROCESSES.Process(target=_export, args=(arguments, moment, action, theirs))
    process.start()
    theirs.close()
    try:
        yield process, ours
        process.join(300)
    finally:
        if process.is_alive():
            process.kill()
        ours.close()


def exit_status(arguments, moment, action):
    with exporting(arguments, moment, action) as (process, _):
        pass
    return process.exitcode
