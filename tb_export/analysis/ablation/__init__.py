"""Read a finished context ablation."""
