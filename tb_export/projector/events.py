"""Event files: the one that makes a run visible, and a snapshot's scalars."""

import io
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from tb_export.store.flushing import replace_file


def event_bytes(event: Event) -> bytes:
    file = io.BytesIO()
    records = RecordWriter(file)
    for record in (Event(file_version="brain.Event:2", wall_time=event.wall_time), event):
        records.write(record.SerializeToString())
    return file.getvalue()


def scalars_file(series: Path, step: int) -> Path:
    """A file for each step, named so that TensorBoard reads them in order, as one curve."""
    return series / f"events.out.tfevents.{step:012}.tb-export"


def write_scalars(series: Path, step: int, scalars: Mapping[str, float]) -> None:
    event = Event(step=step, wall_time=time.time())
    for name, value in scalars.items():
        event.summary.value.add(tag=f"tb-export/{name}", simple_value=value)
    replace_file(scalars_file(series, step), event_bytes(event))
