"""A selection of a run's tokens, written as a run of its own for the stock projector."""

import numpy as np

from tb_export.base.arrays import Ints
from tb_export.errors import RunError
from tb_export.options.export import PROJECTOR_POINT_LIMIT
from tb_export.projector.files import write_config, write_events
from tb_export.projector.metadata import token_metadata
from tb_export.projector.tensors import TensorSource, make_tensor
from tb_export.projector.views import tensor_name
from tb_export.store.names import default_name
from tb_export.store.reader import Store
from tb_export.store.staging import building, check_destination


def write_selection(store: Store, index: Ints, name: str | None) -> str:
    """Gives the new run's name. It has no store, so the Transformer tab does not list it."""
    index = np.unique(index)
    logdir = store.layout.root.parent
    if not 2 <= len(index) <= PROJECTOR_POINT_LIMIT:
        raise RunError(
            f"The projector shows 2 to {PROJECTOR_POINT_LIMIT:,} points, and the selection has {len(index):,}."
        )
    check_destination(logdir, name)
    with building("selection", logdir, name or default_name(store.layout.root.name, "selection"), not name) as staging:
        layout = staging.layout
        layout.projector.mkdir()
        metadata = token_metadata(store, index)
        tensors = {}
        for layer in store.layers:
            stem = tensor_name(layer)
            tensor = make_tensor(TensorSource(stem, [store.layout.vectors(layer)], index, None))
            (file := layout.projector / f"{stem}.f32").write_bytes(tensor.data)
            file.with_suffix(".tsv").write_bytes(metadata.content([layer]))
            tensors[stem] = tensor.shape, file
        write_config(layout, tensors)
        write_events(layout, ["projector"])
    return staging.name
