"""The main command."""

import atexit
import contextlib
import ctypes
import gc
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tb_export.base.progress import Progress, ignore_progress
from tb_export.cli.terminal import print_lines, print_messages
from tb_export.errors import ExportError
from tb_export.options.export import ExportOptions
from tb_export.store.names import check_local

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def export(
    corpus: list[Path],
    /,
    *,
    model: list[str],
    tokenizer: str | None = None,
    options: Annotated[ExportOptions, Parameter(name="*")] = ExportOptions(),
    dry_run: bool = False,
    serve: bool = False,
) -> None:
    """Export a corpus.

    Args:
        corpus: The corpus files, or - for standard input.
        model: A Hugging Face name, a model's folder or a folder of checkpoints. Repeat it for several models.
        tokenizer: A Hugging Face name or a folder. Default: the model's own.
        dry_run: Show how the corpus is read and tokenised, and the disk needed, without loading weights.
        serve: Then start TensorBoard on 127.0.0.1, with the live model on.
    """
    check_local(options.logdir)
    if dry_run:
        from tb_export.exporting.pipeline import preview_each

        for preview in preview_each(model, corpus, tokenizer, options):
            print_lines(*preview.split("\n"))
        return

    from tb_export.cli.progress import ProgressDisplay
    from tb_export.exporting.pipeline import export_each
    from tb_export.exporting.process_group import torchrun_group

    _tune_process()
    with torchrun_group() as processes, _stopping_in_order(with_peers=processes.size > 1), ProgressDisplay() as display:
        progress = _freeing_between_stages(display.update) if processes.leads else ignore_progress
        for run in export_each(model, corpus, tokenizer, options, progress, processes):
            display.pause()
            print_lines(*run.summary().split("\n"))
    if serve and processes.leads:
        # In place of this process, which frees the model's memory.
        arguments = _serve_arguments(model, tokenizer, options)
        os.execv(sys.executable, [sys.executable, "-P", "-m", "tb_export", "serve", *arguments])


def _serve_arguments(models: list[str], tokenizer: str | None, options: ExportOptions) -> list[str]:
    paths = (Path(model.removesuffix("checkpoint-*")).expanduser() for model in models)
    arguments = [f"--model={path}" for path in paths if path.is_dir()]
    if tokenizer:
        arguments.append(f"--tokenizer={tokenizer}")
    if options.trust_remote_code:
        arguments.append("--trust-remote-code")
    return [*arguments, "--", str(options.logdir)]


@contextlib.contextmanager
def _stopping_in_order(with_peers: bool) -> Iterator[None]:
    """Say what was kept after Ctrl-C, and after the SIGTERM of Slurm, or of torchrun when another process has died."""
    with contextlib.ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGTERM, _terminate)
            if not with_peers:  # torchrun's signal may come as late as the error that reports the lost process
                handlers.callback(signal.signal, signal.SIGTERM, earlier)
        try:
            yield
        except (KeyboardInterrupt, SystemExit) as stop:
            print_messages(*(f"tb-export: {note}" for note in getattr(stop, "__notes__", ())))
            raise


def _terminate(number: int, _: object) -> None:
    if not isinstance(sys.exception(), ExportError):  # else the process is already ending, with a message
        sys.exit(128 + number)


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def _tune_process() -> None:
    """For a process that is ours alone, before torch is imported. `export()` leaves its caller's process as it is."""
    # Importing torch and transformers makes a million objects that never die, and Python would scan them repeatedly.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # oneDNN keeps a kernel for each shape, and batches sorted by length seldom return to one.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "8")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "16")
    if allocator := _glibc():
        # Keep freed pages. Otherwise every large tensor is mapped, zeroed and unmapped afresh.
        for setting, value in ((_M_TRIM_THRESHOLD, 2**30), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            allocator.mallopt(setting, value)


def _freeing_between_stages(progress: Progress) -> Progress:
    """The pages that one stage kept are of no use to the next, so they go back to the system."""
    allocator, current = _glibc(), ""

    def update(stage: str, done: int, total: int) -> None:
        nonlocal current
        if allocator and stage != current:
            allocator.malloc_trim(0)
        current = stage
        progress(stage, done, total)

    return update
