"""How a run or an ablation was made: its options, as given and as recorded, and the libraries' versions."""

import dataclasses
import functools
import importlib.metadata
from typing import Any, TypeVar

from tb_export.errors import ExportError
from tb_export.options.export import CorpusOptions

Options = TypeVar("Options", bound=CorpusOptions)


def options_from(kind: type[Options], function: str, /, **given: Any) -> Options:
    """From the keyword arguments of the function with this name."""
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := sorted(given.keys() - known):
        raise ExportError(f"{function}() has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    return kind(**given)


def recorded_options(options: CorpusOptions) -> dict[str, Any]:
    """All but those that say where the result is, since it may be moved."""
    return {name: value for name, value in dataclasses.asdict(options).items() if name not in ("logdir", "name")}


@functools.cache  # reading them takes a fifth as long as a typed sentence's forward pass
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in ("tb-export", "torch", "transformers")}
