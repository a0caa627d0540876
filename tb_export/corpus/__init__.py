"""Files and Python objects in, one table of rows out."""

from tb_export.corpus.assemble import Corpus
from tb_export.corpus.sources import CorpusSource, read_corpus

__all__ = ["Corpus", "CorpusSource", "read_corpus"]
