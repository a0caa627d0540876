"""A run's results as files: CSV, JSON, workbooks and charts."""
