"""Load a model, run it, and capture its vectors and attention. Only this package imports torch."""
