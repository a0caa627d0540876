"""Read, pool, centre and standardise stored vectors. The other analyses build on this."""
