"""The processes that share an export under torchrun. Rank 0 leads: it claims the name, and finishes the run."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from tb_export.errors import ExportError, RunError

Result = TypeVar("Result")

# The process group, while there is one. Nothing else refers to it, so that clearing this ends its threads.
_GROUP: list[Any] = []


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    local_rank: int | None = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def each(self, step: Callable[[], Result]) -> list[Result]:
        """Every process's result of a step. If it fails for one, it fails for all, so nobody is left waiting."""
        if self.size == 1:
            return [step()]
        import torch.distributed

        try:
            outcome: Result | Exception = step()
        except (ExportError, OSError) as error:
            outcome = error
        outcomes: list[Any] = [outcome] * self.size
        try:
            torch.distributed.all_gather_object(outcomes, outcome, _GROUP[0])
        except RuntimeError as error:  # gloo has no class for a lost connection
            if isinstance(outcome, Exception):
                raise outcome from None
            raise RunError(
                "Another process of this export stopped or cannot be reached. Its own output says why."
            ) from error
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def lead(self, step: Callable[[], Result]) -> Result:
        """The leader takes a step, and everyone gets its result."""
        return self.each(lambda: [step()] if self.leads else [])[0][0]

    def privately(self, step: Callable[[], Result]) -> Result:
        """Everyone takes a step, and keeps their own result."""
        own: list[Result] = []
        self.each(lambda: own.append(step()))
        return own[0]


ALONE = ProcessGroup()


@contextlib.contextmanager
def torchrun_group() -> Iterator[ProcessGroup]:
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield ALONE
        return
    import torch.distributed

    # Only small messages pass, so gloo serves GPUs too. A quick process may wait for hours for a slow one.
    torch.distributed.init_process_group("gloo")
    # Modules imported later hold on to the default group, whose threads then abort Python's exit if it has been used.
    _GROUP.append(torch.distributed.new_group(timeout=datetime.timedelta(days=7)))
    try:
        local_rank = int(os.environ["LOCAL_RANK"])
        yield ProcessGroup(torch.distributed.get_rank(), torch.distributed.get_world_size(), local_rank)
    finally:
        _GROUP.clear()
        torch.distributed.destroy_process_group()
