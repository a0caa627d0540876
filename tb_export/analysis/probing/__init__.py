"""Linear probes on a run's stored vectors."""
