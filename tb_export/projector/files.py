"""Write everything that the projector reads."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from tb_export.base.arrays import Ints, members
from tb_export.base.threads import CORES, in_parallel
from tb_export.projector.bookmarks import write_bookmarks
from tb_export.projector.checkpoint import CheckpointWriter
from tb_export.projector.events import event_bytes
from tb_export.projector.metadata import Metadata, sentence_metadata, token_metadata
from tb_export.projector.tensors import TensorSource, make_tensor
from tb_export.projector.views import View
from tb_export.schema.layers import Layer
from tb_export.store.flushing import Flusher
from tb_export.store.layout import EMBEDDINGS, Layout
from tb_export.store.reader import Store


def write_projector(store: Store, views: list[View], checkpoint: CheckpointWriter | None) -> None:
    """Raises CheckpointError if only TensorFlow failed."""
    layout = store.layout
    shutil.rmtree(layout.projector, ignore_errors=True)  # an interrupted export's
    layout.checkpoint_state.unlink(missing_ok=True)
    layout.projector.mkdir()
    sources = [_source(store, view) for view in views]
    files = [layout.projector / f"{view.name}.f32" for view in views]
    saving = checkpoint.saving(layout, sources) if checkpoint and views else contextlib.nullcontext(files)
    with Flusher() as flusher, saving as files:
        # The layers' tensors share their points.
        alike = {(view.points, view.rows.tobytes()): view for view in views}
        metadata = {points: view_metadata(store, view) for points, view in alike.items()}

        def write_view(place: int) -> None:
            view, source = views[place], sources[place]
            labels = metadata[view.points, view.rows.tobytes()]
            (layout.projector / f"{view.name}.tsv").write_bytes(labels.content(view.layers))
            special = outliers = np.zeros(0, bool)
            if view.points == "tokens":
                flags = store.tokens["special"].to_numpy(), store.outliers
                special, outliers = (np.tile(flag[source.index], len(view.layers)) for flag in flags)
            tensor = make_tensor(source) if special.any() or not checkpoint else np.zeros(0)
            bookmarks = layout.projector / f"{view.name}.json"
            write_bookmarks(bookmarks, labels, len(view.layers) > 1, tensor, special, outliers)
            if not checkpoint:
                files[place].write_bytes(tensor.data)
                flusher.add([files[place]], evict=True)

        in_parallel(write_view, range(len(views)), CORES)
    write_config(layout, {view.name: (view.shape, file) for view, file in zip(views, files, strict=True)})


def write_config(layout: Layout, tensors: dict[str, tuple[tuple[int, ...], Path]]) -> None:
    """List tensors, each by its name with its shape and file, and the labels and bookmarks that were written for it."""
    config = ProjectorConfig()
    for name, (shape, file) in tensors.items():
        paths = {"tensor_path": file, "metadata_path": layout.projector / f"{name}.tsv"}
        if (bookmarks := layout.projector / f"{name}.json").exists():
            paths["bookmarks_path"] = bookmarks
        relative = {field: path.relative_to(layout.root).as_posix() for field, path in paths.items()}
        config.embeddings.add(tensor_name=name, tensor_shape=shape, **relative)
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
    layout.pending_events.write_bytes(event_bytes(event))


def sentence_source(store: Store, name: str, rows: Ints, layers: list[Layer] | None) -> TensorSource:
    """The means of these rows' ordinary tokens at some layers, or without layers the model's own embeddings."""
    if layers is None:
        assert store.manifest.embedding
        width = store.manifest.embedding.width
        index = store.extra_offsets(EMBEDDINGS)[rows] // width
        return TensorSource(name, [store.layout.extra(EMBEDDINGS)], index, None, width)
    index = members(store.token_offsets, rows)
    ordinary = index[store.ordinary[index]]
    return TensorSource(name, [store.layout.vectors(layer) for layer in layers], ordinary, store.token_rows[ordinary])


def _source(store: Store, view: View) -> TensorSource:
    if view.points != "tokens":
        return sentence_source(store, view.name, view.rows, view.layers if view.points == "means" else None)
    files = [store.layout.vectors(layer) for layer in view.layers]
    return TensorSource(view.name, files, members(store.token_offsets, view.rows), None)


def view_metadata(store: Store, view: View) -> Metadata:
    if view.points != "tokens":
        return sentence_metadata(store, view.rows)
    return token_metadata(store, members(store.token_offsets, view.rows))
