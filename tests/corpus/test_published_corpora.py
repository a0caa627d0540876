"""Public corpora and awkward samples, which are kept outside the project. docs/architecture.md says where."""

import json
import os
from pathlib import Path

import pytest

from tb_export import errors
from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

FOLDER = Path(os.environ.get("TB_EXPORT_SAMPLES", ""))
SAMPLES = json.loads((FOLDER / "expected.json").read_bytes()) if FOLDER.name else {}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_gives_what_is_expected(name, monkeypatch):
    monkeypatch.setattr(errors, "show_flags", True)  # the samples list the command line's messages
    path, expected = FOLDER / name, SAMPLES[name]
    if "error_names" in expected:
        with pytest.raises(CorpusError, match=expected["error_names"]):
            read_corpus(path, CorpusOptions())
    if "texts" in expected:
        rows = read_corpus(path, CorpusOptions(**expected.get("then", {}))).rows
        assert rows["text"].to_pylist() == expected["texts"]
        assert "langs" not in expected or rows["lang"].to_pylist() == expected["langs"]


@pytest.mark.parametrize(
    ("pattern", "rows", "pairs", "words"),
    [
        ("kyoto.tsv", 64, 0, 0),
        ("mrpc/*.tsv", 1725, 1725, 0),
        ("xnli/dev.tsv", 2490, 2490, 0),
        ("sst2/dev.tsv", 872, 0, 0),
        ("tatoeba/*", 2000, 0, 0),
        ("wikitext2/valid.txt", 2461, 0, 0),
        ("ud/en_*", 1000, 0, 21180),
        ("ud/zh_*", 1000, 0, 21415),
    ],
)
def test_corpora_are_read_as_published(corpora, pattern, rows, pairs, words):
    corpus = read_corpus(sorted(corpora.glob(pattern)), CorpusOptions())
    assert (len(corpus.rows), len(corpus.rows["text_pair"].drop_null()), len(corpus.words or [])) == (
        rows,
        pairs,
        words,
    )
    assert not corpus.notes


def test_sts_files_need_only_their_column_numbers(corpora):
    for path in (corpora / "sts").iterdir():
        rows = read_corpus(path, CorpusOptions(text_column=2, pair_column=3)).rows
        lines = [line.split("\t") for line in path.read_text(encoding="utf-8").removesuffix("\n").split("\n")]
        assert [list(row.values()) for row in rows.select(["column_1", "text", "text_pair"]).to_pylist()] == lines
