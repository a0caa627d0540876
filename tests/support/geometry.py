"""A run's vectors and columns, by the plainest means."""

import numpy as np

SPACES = ["raw", "centred", "language-centred", "standardised"]


def token_column(run, name):
    if name in run.tokens.column_names:
        return np.array(run.tokens[name].to_pylist())
    return np.array(run.rows[name].to_pylist())[token_column(run, "row")]


def ordinary(run):
    return ~token_column(run, "special") & ~token_column(run, "unknown")


def in_space(run, layer, space):
    vectors, counted, lang = run.embeddings(layer).astype(np.float64), ordinary(run), token_column(run, "lang")
    if space == "language-centred":
        means = {name: vectors[counted & (lang == name)].mean(0) for name in set(lang)}
        return vectors - [means[name] for name in lang]
    centred = vectors - vectors[counted].mean(0)
    return {"raw": vectors, "centred": centred, "standardised": centred / vectors[counted].std(0)}[space]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
