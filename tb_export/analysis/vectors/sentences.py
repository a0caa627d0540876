"""A vector for each row."""

import numpy as np
from numpy.typing import NDArray

from tb_export.analysis.vectors.pooling import means_or_nan
from tb_export.schema.layers import Layer
from tb_export.store.layout import EMBEDDINGS
from tb_export.store.reader import Store


def sentence_vectors(store: Store, layer: Layer | str | None) -> NDArray[np.float32]:
    """(row, dim): the model's own embedding, or else the mean of a row's ordinary tokens, and NaN if it has none."""
    if layer is None and store.manifest.embedding:
        return store.row_vectors(EMBEDDINGS, store.manifest.embedding.width)
    vectors = store.vectors(store.layers[-1] if layer is None else layer)
    index = np.flatnonzero(store.ordinary)
    return means_or_nan(vectors, index, store.token_rows[index], store.manifest.rows)
