"""Event files: the one that makes a run visible, and a snapshot's scalars."""

import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter


def write_event(path: Path, event: Event) -> None:
    with path.open("wb") as file:
        records = RecordWriter(file)
        for record in (Event(file_version="brain.Event:2", wall_time=event.wall_time), event):
            records.write(record.SerializeToString())


def write_scalars(series: Path, step: int, scalars: Mapping[str, float]) -> None:
    """A file for each step, named so that TensorBoard reads them in order, as one curve."""
    event = Event(step=step, wall_time=time.time())
    for name, value in scalars.items():
        event.summary.value.add(tag=f"tb-export/{name}", simple_value=value)
    draft = series / f".scalars-{step}"
    write_event(draft, event)
    draft.replace(series / f"events.out.tfevents.{step:012}.tb-export")
