"""A selection of a run's tokens or sentences, written as a run of its own for the stock projector."""

import numpy as np

from tb_export.analysis.geometry.points import SentenceStore, run_of
from tb_export.base.arrays import Ints
from tb_export.errors import RunError
from tb_export.options.export import PROJECTOR_POINT_LIMIT
from tb_export.projector.files import sentence_source, write_config, write_events
from tb_export.projector.metadata import sentence_metadata, token_metadata
from tb_export.projector.tensors import TensorSource, make_tensor
from tb_export.projector.views import tensor_name
from tb_export.schema.layers import Layer
from tb_export.store.names import default_name
from tb_export.store.reader import Store
from tb_export.store.staging import building, check_destination


def write_selection(points: Store, index: Ints, name: str | None, opens_on: Layer | str | None = None) -> str:
    """Gives the new run's name. It has no store, so the Transformer tab does not list it."""
    index = np.unique(index)
    store = run_of(points)
    logdir = store.layout.root.parent
    if not 2 <= len(index) <= PROJECTOR_POINT_LIMIT:
        raise RunError(
            f"The projector shows 2 to {PROJECTOR_POINT_LIMIT:,} points, and the selection has {len(index):,}."
        )
    first = None if opens_on is None else store.layer(opens_on)
    check_destination(logdir, name)
    with building("selection", logdir, name or default_name(store.layout.root.name, "selection"), not name) as staging:
        layout = staging.layout
        layout.projector.mkdir()
        metadata = (
            token_metadata(store, index) if points is store else sentence_metadata(store, points.token_rows[index])
        )
        tensors = {}
        for layer in points.layers:
            source = _source(points, index, layer)
            tensor = make_tensor(source)
            file = layout.projector / f"{source.name}.f32"
            file.write_bytes(tensor.data)
            labels = metadata.content([layer])
            # Of tensors of one size, the projector opens the first by name. A second name needs no second file.
            for stem in [source.name, f"from_{source.name}"] if layer == first else [source.name]:
                (layout.projector / f"{stem}.tsv").write_bytes(labels)
                tensors[stem] = tensor.shape, file
        write_config(layout, tensors)
        write_events(layout, ["projector"])
    return staging.name


def _source(points: Store, index: Ints, layer: Layer) -> TensorSource:
    if not isinstance(points, SentenceStore):
        return TensorSource(tensor_name(layer), [points.layout.vectors(layer)], index, None)
    rows = points.token_rows[index]
    if points.own_embeddings:
        return sentence_source(points.source, "sentences", rows, None)
    return sentence_source(points.source, tensor_name(layer), rows, [layer])
