"""Write everything that the projector reads."""

import shutil

import numpy as np
from google.protobuf import text_format
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig
from tensorboard.summary.writer.record_writer import RecordWriter

from tb_export.analysis.pooling import group_means
from tb_export.arrays import Floats, Ints, members
from tb_export.progress import Progress
from tb_export.projector.bookmarks import write_bookmarks
from tb_export.projector.checkpoint import CheckpointWriter
from tb_export.projector.metadata import Metadata, sentence_metadata, token_metadata
from tb_export.projector.views import View
from tb_export.store.layout import Layout
from tb_export.store.reader import Store


def write_projector(store: Store, views: list[View], checkpoint: CheckpointWriter | None, progress: Progress) -> None:
    layout = store.layout
    shutil.rmtree(layout.projector, ignore_errors=True)  # an interrupted export's
    layout.checkpoint_state.unlink(missing_ok=True)
    layout.projector.mkdir()
    config = ProjectorConfig()
    files = []
    metadata: dict[bytes, Metadata] = {}  # the layers' tensors share their points
    for done, view in enumerate(views):
        progress("Writing the projector's files", done, len(views))
        index = members(store.token_offsets, view.rows)
        tensor = _tensor(store, view, index)
        file, labels, bookmarks = (layout.projector / f"{view.name}.{ending}" for ending in ("f32", "tsv", "json"))
        if (points := bytes([view.sentences]) + view.rows.tobytes()) not in metadata:
            metadata[points] = sentence_metadata(store, view.rows) if view.sentences else token_metadata(store, index)
        metadata[points].write(labels, view.layers)
        special = None if view.sentences else np.tile(store.tokens["special"].to_numpy()[index], len(view.layers))
        write_bookmarks(bookmarks, tensor, metadata[points], special, len(view.layers) > 1)
        # TensorBoard tries the file as text first, and fails on floats that happen to be valid UTF-8. No text starts
        # with 0xFF, which moves one number by at most 3e-5 of its value.
        tensor.view(np.uint8)[0, 0] = 0xFF
        file.write_bytes(tensor.data)
        files.append(file)
        if checkpoint:
            checkpoint.add(view.name, file, view.shape)
        config.embeddings.add(
            tensor_name=view.name,
            tensor_shape=view.shape,
            metadata_path=labels.relative_to(layout.root).as_posix(),
            bookmarks_path=bookmarks.relative_to(layout.root).as_posix(),
        )

    if checkpoint and views:
        files = checkpoint.finish(layout)
    for embedding, file in zip(config.embeddings, files, strict=True):
        embedding.tensor_path = file.relative_to(layout.root).as_posix()
    layout.projector_config.write_text(text_format.MessageToString(config))


def write_events(layout: Layout, plugins: list[str]) -> None:
    """An event file that names these plugins, without which TensorBoard's first page says that none is active."""
    event = Event()
    for plugin in plugins:
        value = event.summary.value.add(tag=f"tb-export/{plugin}")
        value.metadata.plugin_data.plugin_name = plugin
        value.metadata.data_class = 2  # a tensor
        value.tensor.dtype = 1  # float32
        value.tensor.float_val.append(0)
    with layout.pending_events.open("wb") as file:
        records = RecordWriter(file)
        for record in (Event(file_version="brain.Event:2"), event):
            records.write(record.SerializeToString())


def _tensor(store: Store, view: View, index: Ints) -> Floats:
    tensor = np.empty(view.shape, np.float32)
    ordinary = index[store.ordinary[index]]
    for layer, part in zip(view.layers, np.split(tensor, len(view.layers)), strict=True):
        vectors = store.vectors(layer)
        part[:] = group_means(vectors, ordinary, store.token_rows[ordinary]) if view.sentences else vectors[index]
    return tensor
