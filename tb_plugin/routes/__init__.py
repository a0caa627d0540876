"""One file for each panel. A route checks parameters, calls what computes, and arranges the answer."""
