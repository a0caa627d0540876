"""Load a live model, and check that it is the one that a run was exported with."""

import contextlib
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tb_export.errors import ExportError, ModelError, NotApplicableError, WeightsNeededError
from tb_export.live.model import LiveModel
from tb_export.model.devices import random_state_kept
from tb_export.model.fast.kernel_checks import relative_errors
from tb_export.model.loading.hub import without_downloads
from tb_export.model.loading.source import find_model
from tb_export.options.export import ExportOptions
from tb_export.run import Run

# The options that decide a text's vectors and predictions. No other is taken from a manifest, which anyone may write.
_FROM_A_RUN = (
    *("layers", "unit", "pooling", "max_length", "truncate_pairs", "plain_specials"),
    *("precision", "store", "predictions", "gradients"),
)
_OPTIONS = (*_FROM_A_RUN, "revision", "device", "trust_remote_code")
# The relative error that another batch or machine may give a row's vectors. Pythia amplifies rounding a hundredfold.
_SAME_MODEL = {"float32": 5e-3, "tf32": 0.05, "float16": 0.05, "bfloat16": 0.15}


def load_model(
    model: Any,
    tokenizer: Any = None,
    *,
    weights: Any = None,
    download: bool = True,
    temporary_folder: str | os.PathLike[str] | None = None,
    **options: Any,
) -> LiveModel:
    """Keep a model loaded, to run one text at a time and to see what it predicts at every layer.

    Args:
        model: A Hugging Face name, a folder or a loaded model, which is left as it was. Or a `Run`, for that run's
            model, revision, layers, precision and tokenising. One of its rows is then computed again, as a check.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the model's own.
        weights: With a run, its model as a folder, a name or an object. A run records only a Hugging Face model.
        download: Whether files may be fetched from Hugging Face. If not, the network is never used.
        temporary_folder: Where the temporary runs go. Default: the system's.
        options: Those of `export` that bear on one text: `revision`, `layers`, `unit`, `pooling`, `max_length`,
            `plain_specials`, `device`, `precision`, `store`, `predictions`, `gradients` and `trust_remote_code`.
            With a run, only `revision`, `device` and `trust_remote_code`.

    Raises:
        DownloadNeededError: If files are missing and `download` is False.
        WeightsNeededError: If the run's model came from a folder or an object, and `weights` is not given.
        ExportError: With the cause and the remedy, such as that this is not the run's model.
    """
    run = model if isinstance(model, Run) else None
    allowed = [name for name in _OPTIONS if not (run and name in _FROM_A_RUN)]
    if unknown := sorted(options.keys() - allowed):
        given = " for a run" if run else ""
        raise ExportError(f"load_model() has no option {unknown[0]!r}{given}. Its options are {', '.join(allowed)}.")
    if run:
        model, own = _model_of(run, weights)
        options = own | options
    elif weights is not None:
        raise ExportError("weights= names the model of a run. Give the run first, or only the model.")
    chosen = ExportOptions(**options, attention_budget=np.inf)
    with random_state_kept(), contextlib.nullcontext() if download else without_downloads(model):
        source = find_model(model, tokenizer, chosen.trust_remote_code, two_stacks=True, revision=chosen.revision)
        if source.config.is_encoder_decoder:
            raise _two_stacks(source.name)
        shape = source.config.model_type, getattr(source.config, "num_hidden_layers", None)
        if run and (run.manifest.model.type, run.manifest.model.depth) != shape:
            raise _not_the_model(source.name, run, "it is of another family or depth")
        loaded = LiveModel(source, chosen, run, Path(temporary_folder or tempfile.gettempdir()).expanduser().absolute())
        if run and (difference := _difference(loaded, run)):
            raise _not_the_model(source.name, run, difference)
    return loaded


def _model_of(run: Run, weights: Any) -> tuple[Any, dict[str, Any]]:
    """The model to load, and the run's options."""
    facts = run.manifest.model
    options = {name: run.manifest.options[name] for name in _FROM_A_RUN if name in run.manifest.options}
    if facts.stack:
        raise _two_stacks(facts.name)
    if weights is not None:
        return weights, options
    # With a commit, a name is never taken for a folder of this machine.
    if not re.fullmatch("[0-9a-f]{40}", facts.revision or ""):
        raise WeightsNeededError(
            f"The model of {run.path.name}, {facts.name}, came from a folder or an object, and a run does not record "
            "where. Name its folder with weights= in Python, or in a command such as: tb-export serve --model FOLDER"
        )
    return facts.name, options | {"revision": facts.revision}


def _difference(model: LiveModel, run: Run) -> str | None:
    """How the model's vectors differ from the run's, on a row that is short, but long enough to have some context."""
    store = run.store
    row = int(np.abs(np.diff(store.token_offsets) - 16).argmin())
    again = model.rerun(row)
    span = slice(store.token_offsets[row], store.token_offsets[row + 1])
    for layer in run.layers:
        error = relative_errors(again.embeddings(layer), store.vectors(layer)[span].astype(np.float32)).mean()
        if not error <= _SAME_MODEL[run.manifest.options["precision"]]:
            amount = f"by {error:.1%}" if np.isfinite(error) else "in width"
            return f"the vectors of row {row} differ {amount} at layer {layer}"
    return None


def _not_the_model(name: str, run: Run, reason: str) -> ModelError:
    step = "" if run.step is None else f" at step {run.step:,}"
    return ModelError(
        f"{name} is not the model of {run.path.name}: {reason}. "
        f"Name the one that the run was exported with, {run.manifest.model.name}{step}."
    )


def _two_stacks(name: str) -> NotApplicableError:
    return NotApplicableError(f"{name} is an encoder-decoder, which cannot be kept loaded. Export the text instead.")
