"""A classifier's predictions against gold labels."""
