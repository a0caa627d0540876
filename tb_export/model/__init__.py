"""Load a model and run it. It knows nothing of a corpus or an export, so that anything may share it."""
