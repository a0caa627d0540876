"""Rows to tokens, words and batches."""
