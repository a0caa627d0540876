"""Snapshots from inside transformers' Trainer."""

import gc
import logging
import math
import os
import shlex
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from tb_export.analysis.comparing.training import decisions
from tb_export.base.progress import ignore_progress
from tb_export.base.wording import visible
from tb_export.corpus import Corpus, CorpusSource, read_corpus
from tb_export.errors import ExportError
from tb_export.exporting.pipeline import export_each
from tb_export.options.export import ExportOptions
from tb_export.store.groups import is_free, new_group, snapshot_name
from tb_export.store.names import check_local, default_name, numbered
from tb_export.store.provenance import options_from
from tb_export.store.reader import Store
from tb_export.store.staging import check_destination

_SNAPSHOTS = 10
_log = logging.getLogger(__name__)


class ExportCallback(transformers.TrainerCallback):  # type: ignore[misc]
    """Has a Trainer take a snapshot before the first step, at even intervals, and after the last.

    Args:
        corpus: The text to measure, in any form that `export` takes. It is read once, here.
        logdir: The folder that receives the series. Default: OUTPUT_DIR/runs, where the Trainer logs. The callback
            then says so when the training begins.
        name: The series' name. Default: snapshots-CORPUS, with a number if that is taken.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the Trainer's `processing_class`, or else the
            model's own.
        every: Steps between snapshots. Default: a tenth of the training.
        options: Any other option of `export` but `step`, such as `gradients=True`.

    Raises:
        ExportError: Here, or if the first snapshot fails. A later failure is a warning, and the training goes on.
    """

    def __init__(
        self,
        corpus: CorpusSource,
        logdir: str | os.PathLike[str] | None = None,
        name: str | None = None,
        tokenizer: Any = None,
        *,
        every: int | None = None,
        **options: Any,
    ) -> None:
        if every is not None and every < 1:
            raise ExportError(f"every is {every}. Give 1 or more steps.")
        if "step" in options:
            raise ExportError("ExportCallback takes its steps from the Trainer. Use every= to space them.")
        if logdir is not None:
            check_local(logdir)
        self._options = options_from(ExportOptions, "export", **options)
        self._corpus: Corpus = read_corpus(corpus, self._options)
        self._logdir = logdir
        self._name = name
        self._tokenizer = tokenizer
        self._every = every
        self._last_step: int | None = None
        self.paths: list[Path] = []
        """The folders of the snapshots taken so far."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        if not state.is_world_process_zero:
            return
        logdir = Path(self._logdir or Path(args.output_dir) / "runs").expanduser()
        name = self._name or default_name("snapshots", self._corpus.name)
        check_destination(logdir, name, may_exist=True)
        if not state.global_step:
            name = new_group(logdir, name, number_if_taken=self._name is None)
        elif self._name is None:  # a resumed training carries on in the latest series
            number = 1
            while not is_free(logdir / numbered(name, number + 1)):
                number += 1
            name = numbered(name, number)
        self._options = replace(self._options, logdir=logdir, name=name)
        self._last_step = None
        self._snapshot(state, trainer)  # a mistake in the options stops the training now, before it has cost anything
        # At the level of a warning, which is the lowest that Python shows unless logging was set up.
        if self._logdir is None:
            command = shlex.join(["tb-export", "serve", str(logdir)])
            _log.warning(visible(f"tb-export writes its snapshots to {logdir / name}. Open them with: {command}"))
        if self.paths and (note := decisions(Store(self.paths[-1]))[1]):
            _log.warning(visible(f"tb-export: {note}"))

    def on_step_end(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        if state.global_step % (self._every or math.ceil(state.max_steps / _SNAPSHOTS)) == 0:
            self._try_snapshot(state, trainer)

    def on_train_end(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        # With load_best_model_at_end, the weights are by now an earlier step's.
        if not args.load_best_model_at_end:
            self._try_snapshot(state, trainer)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **trainer: Any) -> None:
        if control.should_training_stop:
            self._try_snapshot(state, trainer)

    def _try_snapshot(self, state: Any, trainer: dict[str, Any]) -> None:
        try:
            self._snapshot(state, trainer)
            return
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in tokenizers or safetensors is no Exception
            cause = str(error) if isinstance(error, ExportError) else f"{type(error).__name__}: {error}"
        gc.collect()  # the traceback's frames hold the snapshot's tensors, and the next step needs their memory
        message = visible(f"No snapshot of step {state.global_step}: {cause}")
        try:
            warnings.warn(message, stacklevel=2)
        except UserWarning:  # the program turns warnings into errors
            _log.warning(message)

    def _snapshot(self, state: Any, trainer: dict[str, Any]) -> None:
        step = state.global_step
        if not state.is_world_process_zero or step == self._last_step:
            return
        self._last_step = step
        options = replace(self._options, step=step)
        series = options.logdir / str(options.name)
        if any((series / stack / snapshot_name(step)).exists() for stack in ("", "encoder")):
            return  # taken before the training was interrupted
        given = trainer.get("processing_class")
        tokenizer = self._tokenizer or getattr(given, "tokenizer", given)
        for run in export_each([trainer["model"]], self._corpus, tokenizer, options, ignore_progress):
            self.paths.append(run.path)
