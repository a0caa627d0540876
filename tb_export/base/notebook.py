"""What a Jupyter notebook displays: a summary, and a progress bar that needs no widgets."""

import contextlib
import html
import time
from collections.abc import Iterator

from tb_export.base.progress import Progress, Stage, ignore_progress
from tb_export.base.wording import visible

_SECONDS_BETWEEN_UPDATES = 0.25


def preformatted(text: str) -> str:
    return f'<pre style="white-space: pre-wrap">{html.escape(text)}</pre>'


@contextlib.contextmanager
def default_progress(given: Progress | None) -> Iterator[Progress]:
    """The caller's own function. Without one, a notebook shows a bar until the work ends, and a script nothing."""
    from rich.console import Console

    if given or not Console().is_jupyter:
        yield given or ignore_progress
        return
    with contextlib.closing(_Bar()) as bar:
        yield bar.update


class _Bar:
    def __init__(self) -> None:
        from IPython.display import display

        self._output = display({"text/plain": ""}, raw=True, display_id=True)
        self._stage = Stage("")
        self._updated = 0.0

    def update(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage.name:
            self._stage = Stage(stage)
        elif time.monotonic() - self._updated < _SECONDS_BETWEEN_UPDATES:
            return
        self._updated = time.monotonic()
        amount = f' value="{done}" max="{total}"' if total else ""
        label = html.escape(f"{visible(stage)} {self._stage.detail(done, total)}")
        self._output.update({"text/html": f"<progress{amount}></progress> {label}"}, raw=True)

    def close(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)
