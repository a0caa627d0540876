"""Damage a context, and measure what the model loses (O'Connor and Andreas 2021)."""
