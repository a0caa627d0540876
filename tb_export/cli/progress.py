"""The progress bar. Where stderr is a file, it is a line now and then instead."""

import time
from contextlib import AbstractContextManager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from tb_export.base.progress import MODEL_STAGE, Stage
from tb_export.base.wording import visible

_SECONDS_BETWEEN_LINES = 30


class ProgressDisplay(AbstractContextManager["ProgressDisplay"]):
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, markup=False)
        self._bar = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[detail]}"),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", detail="")
        self._stage = Stage("")
        self._printed = 0.0

    def __exit__(self, *_: object) -> None:
        self.pause()

    def pause(self) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def update(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage.name:
            self._stage = Stage(stage)
            self._printed = 0
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(visible(stage), total=total or None, detail="")
        now = time.monotonic()
        detail = self._stage.detail(done, total)
        if self._console.is_interactive:
            self._bar.update(self._task, completed=done, detail=detail)
            self._bar.start()
        elif stage == MODEL_STAGE and detail and (done == total or now - self._printed > _SECONDS_BETWEEN_LINES):
            self._console.print(f"{stage}: {detail}", soft_wrap=True)
            self._printed = now
