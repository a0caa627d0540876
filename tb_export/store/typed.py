"""A typed text's run, read beside the corpus's."""

from functools import cached_property
from pathlib import Path

from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.reader import Store


class StoreBesideCorpus(Store):
    """One row is no corpus, so its head statistics and means are those of the run that it was typed into."""

    def __init__(self, path: Path, corpus: Store) -> None:
        super().__init__(path)
        self.corpus = corpus

    @cached_property
    def attention_sums(self) -> AttentionSums:
        return self.corpus.attention_sums
