"""A page of one text in one call, for notebooks."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from tb_export.errors import ExportError
from tb_export.live.loading import load_model
from tb_export.live.model import LiveModel
from tb_export.page.page import Page
from tb_export.run import Run

# The model of the last call, if any. Two may not fit in memory.
_kept: dict[Hashable, LiveModel] = {}


def show(
    model: Any,
    text: str,
    text_pair: str | None = None,
    *,
    tokenizer: Any = None,
    switches: Sequence[str] | None = None,
    **view: Any,
) -> Page:
    """Run a model on one text, and record its attention and vectors as a page. No folder is left behind.

    Args:
        model: A Hugging Face name, a folder or a `Run`, whose model then stays loaded until another is shown. Or a
            loaded model, which is read as it is now and left as it was. For other options, give `load_model`'s result.
        text: A text that is no longer than the model reads.
        text_pair: The second sentence of a pair.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the model's own.
        switches: The attention switches to record, as for `Run.show`.
        view: What the page opens on, as for `Run.show`, such as `layer=8, head=10`.

    Returns:
        A `Page`, which shows itself in a notebook, and has `save`.
    """
    return _loaded(model, tokenizer).run(text, text_pair).show(switches=switches, **view)


def _loaded(model: Any, tokenizer: Any) -> LiveModel:
    if isinstance(model, LiveModel):
        if tokenizer is not None:
            raise ExportError("That model already has its tokenizer. Give tokenizer= to load_model instead.")
        return model
    # An object can change without a trace between two calls, so it is read again each time.
    if not all(isinstance(source, str | os.PathLike | Run | None) for source in (model, tokenizer)):
        return load_model(model, tokenizer)
    key = _version(model), _version(tokenizer)
    if key not in _kept:
        _kept.clear()
        _kept[key] = load_model(model, tokenizer)
    return _kept[key]


def _version(source: str | os.PathLike[str] | Run | None) -> Hashable:
    """A value that changes when a folder is saved again."""
    if isinstance(source, Run):
        return source.manifest.id
    if source is None or not (folder := Path(source).expanduser()).is_dir():
        return None if source is None else os.fspath(source)
    return frozenset((file, file.stat().st_mtime_ns) for file in folder.resolve().rglob("*") if file.is_file())
