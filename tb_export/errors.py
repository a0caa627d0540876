"""Errors that the user can fix."""


class ExportError(Exception):
    """A problem with the input or the machine. The message names the cause and the remedy."""


class CorpusError(ExportError):
    """The corpus cannot be read, or does not suit the model."""


class ModelError(ExportError):
    """The model cannot be found, loaded or run."""


class RunError(ExportError):
    """A run cannot be written or opened, or does not hold what was asked for."""


class DamagedRunError(RunError):
    """A file of a finished run is missing or unreadable."""


class NotApplicableError(RunError):
    """The run lacks what an analysis needs, such as translations or attention maps."""
