"""A page: the tab's panels and recorded answers about some rows of a run, in one HTML file."""
