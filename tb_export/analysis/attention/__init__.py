"""One row's attention maps, and what each head does over the corpus."""
