import numpy as np

from tb_export.store.layout import VALUE_NORMS


def assert_runs_agree(run, expected):
    """To float32's rounding: the vectors, the maps, the value norms, and the sums behind every head statistic."""
    for layer in expected.layers:
        np.testing.assert_allclose(run.embeddings(layer), expected.embeddings(layer), rtol=1e-4, atol=1e-4)
    for row in expected.attention_rows:
        np.testing.assert_allclose(run.store.attention(row), expected.store.attention(row), rtol=0, atol=1e-3)
        if VALUE_NORMS in expected.manifest.extras:
            np.testing.assert_allclose(run.store.value_norms(row), expected.store.value_norms(row), rtol=1e-3)
    for name, sums in vars(expected.store.attention_sums).items():
        np.testing.assert_allclose(getattr(run.store.attention_sums, name), sums, rtol=1e-4, atol=1e-4)
