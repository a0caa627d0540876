"""tb-export serve."""

import importlib
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tb_export.errors import ExportError, ModelError, RunError
from tb_export.options.export import ExportOptions


def serve(
    logdir: Path = ExportOptions.logdir,
    /,
    *,
    model: list[Path] | None = None,
    tokenizer: str | None = None,
    trust_remote_code: Annotated[bool, Parameter(negative=())] = False,
    port: int | None = None,
    allow_host: list[str] | None = None,
) -> None:
    """Start TensorBoard on 127.0.0.1, with the live model on.

    Args:
        logdir: The folder that holds the runs.
        model: The folder of a model, or of a training's checkpoints, that runs were exported from. Repeat it for
            several. A Hugging Face model is found by the name in its run.
        tokenizer: A Hugging Face name or a folder, if the export was given one.
        trust_remote_code: Run Python code that comes with the model of any run in the logdir.
        port: Default: 6006, or the next that is free.
        allow_host: The host name of a proxy through which the tab may use the live model.
    """
    if not logdir.expanduser().is_dir():
        raise RunError(f"There is no folder {logdir}. Name the one that holds the runs: tb-export serve LOGDIR.")
    for folder in model or ():
        if not folder.expanduser().is_dir():
            raise ModelError(f"There is no model folder {folder}. A Hugging Face model needs no --model.")
    if port is not None and not 0 <= port < 2**16:
        raise ExportError(f"--port is {port}. Give a number up to 65535, or 0 for any that is free.")

    # No run needs TensorFlow to open. It would be slow to start, print its notices, and take the model's GPU.
    sys.modules["tensorflow"] = None  # type: ignore[assignment]
    program: Any = importlib.import_module("tensorboard.program")  # the package itself gives only a proxy of it
    program._DATA_SERVER_ADVISORY_MESSAGE = ""  # five lines on TensorBoard's usual way of reading event files
    board = program.TensorBoard()
    board.configure(
        logdir=str(logdir.expanduser()),
        host="127.0.0.1",
        port=port,
        transformer_live=True,
        transformer_model=list(map(str, model or ())),
        transformer_tokenizer=tokenizer,
        transformer_trust_remote_code=trust_remote_code,
        transformer_allow_host=allow_host or [],
    )
    if board.main():
        raise ExportError("TensorBoard did not start. Choose another --port.")
