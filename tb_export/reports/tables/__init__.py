"""One file for each panel, whose REPORTS name its tables and their figures."""
