"""Maps, nearest neighbours, clusters, translations and CKA."""
