"""The progress bar. Where stderr is a file, it is a line now and then instead."""

import time
from contextlib import AbstractContextManager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from tb_export.base.progress import MODEL_STAGE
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
        self._stage = ""
        self._began = self._printed = 0.0

    def __exit__(self, *_: object) -> None:
        self.pause()

    def pause(self) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def update(self, stage: str, done: int, total: int) -> None:
        now, detail = time.monotonic(), ""
        if stage != self._stage:
            self._stage, self._began, self._printed = stage, now, 0
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(visible(stage), total=total or None, detail="")
        if stage != MODEL_STAGE:
            detail = f"{done}/{total}" if total else ""
        elif done and now > self._began:
            rate = done / (now - self._began)
            minutes, seconds = divmod(round((total - done) / rate), 60)
            detail = f"{done:,}/{total:,} tokens, {rate:,.0f}/s, {minutes}:{seconds:02} left"

        if self._console.is_interactive:
            self._bar.update(self._task, completed=done, detail=detail)
            self._bar.start()
        elif stage == MODEL_STAGE and detail and (done == total or now - self._printed > _SECONDS_BETWEEN_LINES):
            self._console.print(f"{stage}: {detail}", soft_wrap=True)
            self._printed = now
