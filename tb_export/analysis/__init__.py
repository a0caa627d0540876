"""Arrays in, tables out. Each formula is written here once, for Python, the reports and the panels."""
