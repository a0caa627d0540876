"""Export a transformer's token vectors and attention to TensorBoard."""
