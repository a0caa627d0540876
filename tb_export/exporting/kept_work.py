"""Tell the user whose export has stopped what was kept, and how to resume from it or free its space."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tb_export.base.wording import size_text
from tb_export.errors import CorpusError, ExportError, ModelError
from tb_export.store.files import write_errors_explained
from tb_export.store.staging import Staging


@dataclass
class KeptWork:
    """What a command has done so far."""

    runs: list[Path] = field(default_factory=list)
    """The finished ones, while others are still to come."""
    staging: Staging | None = None
    fingerprint: str | None = None
    """Of the job in `staging`, if the same command could resume it."""

    def advice(self, error: BaseException) -> str:
        sentences = []
        if self.runs:
            sentences.append(f"The same command skips what is finished: {', '.join(map(str, self.runs))}.")
        if self.staging and self.staging.destination.exists():
            sentences.append(f"The run {self.staging.destination} is whole.")
        if self.staging and self.staging.resumes(self.fingerprint):
            sentences.append(
                f"The finished shards are kept in {self.staging.folder}, and the same command resumes from them."
            )
            if isinstance(error, CorpusError | ModelError):
                sentences.append(
                    "If a row or the weights are at fault, it stops at the same place. Another --device or "
                    "--batch-tokens can reuse the shards; other weights, a corpus with any text changed or left out, "
                    "or another --precision, --store, --layers or --max-length cannot."
                )
            sentences.append(f"Delete that folder to free {size_text(self.staging.disk_used())}.")
        return " ".join(sentences)


@contextlib.contextmanager
def saying_what_is_kept(logdir: Path) -> Iterator[KeptWork]:
    """The advice ends the message of an ExportError, and is a note on any other exception."""
    kept = KeptWork()
    try:
        with write_errors_explained("run", logdir):
            yield kept
    except BaseException as error:
        with contextlib.suppress(OSError):  # a disk that cannot be read must not hide the first error
            advice = kept.advice(error)
            if advice and isinstance(error, ExportError):
                error.args = (f"{error} {advice}",)
            elif advice:
                error.add_note(advice)
        raise
