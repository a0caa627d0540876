"""Faster ways to run transformers' own forward pass, and the checks that they give its results."""
