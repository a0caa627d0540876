"""What a report can be about: a run, a training's series or an ablation."""

from pathlib import Path
from typing import Any

from tb_export.analysis.ablation.result import Ablation
from tb_export.errors import RunError
from tb_export.reports.tables import ablation, training
from tb_export.run import open_run
from tb_export.store.ablation import Folder
from tb_export.store.groups import snapshots_in


def open_subject(path: Path, table: str | None) -> tuple[Any, str | None]:
    """What the folder holds, and the table to ask of it. A series and an ablation have tables of their own."""
    path = path.expanduser()
    if Folder(path).record.is_file():
        result = Ablation(path)
        if table not in (None, *ablation.REPORTS):
            raise RunError(f"{path} is an ablation. Choose a --table from {', '.join(ablation.REPORTS)}.")
        return result, table or ("ablation" if result.models else "movement")
    if snapshots := snapshots_in(path):
        last = snapshots[max(snapshots)]
        if table not in (None, *training.REPORTS):
            raise RunError(
                f"{path} is a series of snapshots. Choose --table steps or drift, or one snapshot, such as {last}."
            )
        return open_run(last), table or "steps"
    return open_run(path), table
