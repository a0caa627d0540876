"""Errors that the user can fix.

A message names an option by its flag, such as --max-length. In Python it is shown as the argument, `max_length`.
"""

import re

# Whether messages keep their flags. The command line and TensorBoard set it, since their users run commands.
show_flags = False

_SWITCHES = (
    *("aligned", "checkpoint", "download", "gradients", "header", "hide_boundaries", "include_massive"),
    *("plain_specials", "predictions", "quoted", "truncate_pairs", "trust_remote_code"),
)
_CHOICES = "float32|tf32|bfloat16|float16|cpu|token|word|lines|bio|tsv|csv"
_FLAG = re.compile(
    r"(?<!\w)'.*?'(?!\w)"  # the user's own text, and
    r"|(?:tb-export(?: [a-z]+)?|tensorboard) --.*"  # a whole command, stay as they are
    rf"|(?<![^\s(])--(?P<negated>no-)?(?P<name>[a-z]+(?:-[a-z]+)*)(?: (?P<choice>{_CHOICES})\b)?"
)


def _as_argument(flag: re.Match[str]) -> str:
    if not flag["name"]:
        return flag[0]
    name = flag["name"].replace("-", "_")
    if name in _SWITCHES:
        return f"`{name}={not flag['negated']}`"
    return f'`{name}="{flag["choice"]}"`' if flag["choice"] else f"`{name}`"


class ExportError(Exception):
    """A problem with the input or the machine. The message names the cause and the remedy.

    Where the remedy is a flag that the Transformer tab has a control for, `in_tab` is the message that names it.
    """

    def __init__(self, message: str, in_tab: str | None = None) -> None:
        super().__init__(message)
        self.in_tab = in_tab

    def __str__(self) -> str:
        message = super().__str__()
        return message if show_flags else _FLAG.sub(_as_argument, message)


class CorpusError(ExportError):
    """The corpus cannot be read, or does not suit the model."""


class ModelError(ExportError):
    """The model cannot be found, loaded or run."""


class DownloadNeededError(ModelError):
    """Some of the model's files are not on this machine, and downloads are not allowed."""


class WeightsNeededError(ModelError):
    """A run's model came from a folder or an object, which the run does not record."""


class RunError(ExportError):
    """A run cannot be written or opened, or does not hold what was asked for."""


class DamagedRunError(RunError):
    """A file of a finished run is missing or unreadable."""


class NotFoundError(RunError):
    """A word or phrase that was looked for does not occur in the run."""


class NotApplicableError(RunError):
    """The run lacks what an analysis needs, such as translations or attention maps."""
