"""Compare two runs of one corpus."""
