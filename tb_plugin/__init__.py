"""TensorBoard's Transformer tab."""
