"""The files that TensorBoard's projector reads: a view of the store."""
