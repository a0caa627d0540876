import numpy as np


def assert_runs_agree(run, expected):
    """To float32's rounding: the vectors, the attention maps, and the sums behind every head statistic."""
    for layer in expected.layers:
        np.testing.assert_allclose(run.embeddings(layer), expected.embeddings(layer), rtol=1e-4, atol=1e-4)
    for row in expected.attention_rows:
        np.testing.assert_allclose(run.store.attention(row), expected.store.attention(row), rtol=0, atol=1e-3)
    with np.load(run.store.layout.attention_sums) as found, np.load(expected.store.layout.attention_sums) as sums:
        for name in sums:
            np.testing.assert_allclose(found[name], sums[name], rtol=1e-4, atol=1e-4)
