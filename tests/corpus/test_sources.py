import itertools

import datasets
import pyarrow as pa
import pytest

from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

COLUMNS = {"text": ["It rains.", "NA"], "n": [1, None]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: COLUMNS,
        lambda: [{"text": "It rains.", "n": 1}, {"text": "NA"}],
        lambda: pa.table(COLUMNS),
        lambda: pytest.importorskip("pandas").DataFrame(COLUMNS),
        lambda: pytest.importorskip("polars").DataFrame(COLUMNS),
        lambda: datasets.Dataset.from_dict(COLUMNS),
    ],
    ids=["columns", "dicts", "arrow", "pandas", "polars", "dataset"],
)
def test_every_kind_of_table_gives_the_same_rows(make):
    corpus = read_corpus(make(), CorpusOptions())
    assert corpus.rows.select(["text", "n"]).to_pydict() == {"text": ["It rains.", "NA"], "n": ["1", ""]}
    assert corpus.rows.schema.types == [pa.int32()] + [pa.string()] * 5
    assert (corpus.name, corpus.where(1)) == ("corpus", "item 2")


def test_strings_are_sentences_and_blank_ones_are_reported():
    corpus = read_corpus(["text", " ", "Open notes.txt", "and/or"], CorpusOptions(lang="en"))
    assert corpus.rows["text"].to_pylist() == ["text", "Open notes.txt", "and/or"]
    assert corpus.notes == ("item 2: skipped a blank text.",)


def test_strings_that_all_name_files_are_paths(save):
    assert read_corpus([str(save("a.txt", "It rains."))], CorpusOptions()).name == "a"


@pytest.mark.parametrize("items", [["corpsu.tsv"], ["my data/news.jpm"], ["data/news"], ["a.tsv", "It rains."]])
def test_a_mistyped_path_is_not_exported_as_a_sentence(items):
    with pytest.raises(CorpusError, match="not a file"):
        read_corpus(items, CorpusOptions())


def test_a_limit_ends_an_endless_stream():
    assert len(read_corpus((f"Row {n}." for n in itertools.count()), CorpusOptions(limit=3)).rows) == 3


@pytest.mark.parametrize("source", [None, 5, b"x", [], {}, [{}], [("A.", "B.")], {"text": "A."}, "It rains.", "a\0b"])
def test_other_objects_get_a_message(source):
    with pytest.raises(CorpusError):
        read_corpus(source, CorpusOptions())
