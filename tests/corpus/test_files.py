import gzip
import io
import os
import subprocess
import sys

import pytest

from tb_export.corpus import read_corpus, text
from tb_export.corpus.sheet import MAX_COLUMNS, MAX_ROW_CHARACTERS
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


def pipe(monkeypatch, content):
    file = io.BytesIO(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(file))
    return file


@pytest.mark.parametrize("content", [b"It rains.\n", b"text\tn\nIt rains.\t1\n", b'{"text": "It rains."}'])
def test_standard_input_is_read_in_the_format_it_shows(monkeypatch, content):
    pipe(monkeypatch, content)
    corpus = read_corpus("-", CorpusOptions())
    assert (corpus.name, corpus.rows["text"].to_pylist()) == ("corpus", ["It rains."])


def test_another_encoding_is_asked_for_and_not_guessed(read):
    content = "text\nCafé.\n".encode("cp1252")
    with pytest.raises(CorpusError, match=r"line 2 .*`encoding`"):
        read("a.tsv", content)
    assert read("a.tsv", content, encoding="cp1252").rows["text"].to_pylist() == ["Café."]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("text\tlang\n", {}, "empty"),
        ("text\tlang\n \ten\n", {}, "blank"),
        ("It rains.".encode("utf-16-le"), {}, "utf-16-le"),
        (gzip.compress(b"It rains.", mtime=0), {}, "compressed"),
        ("It rains.", {"encoding": "utf-16"}, "`encoding`"),
        ("It rains.", {"encoding": "base64"}, "not known"),
        ("It rains.", {"format": "docx"}, "not known"),
        ("It rains.", {"limit": 0}, "`limit`"),
        ("text\n" + "a" * (MAX_ROW_CHARACTERS + 1), {}, "line 2 has more than 1,000,000 characters"),
        ("text" + "\tn" * MAX_COLUMNS, {}, "1,000 columns"),
    ],
    ids=range(11),
)
def test_bad_files_get_a_message(read, content, options, message):
    with pytest.raises(CorpusError, match=message):
        read("a.tsv", content, **options)


def test_a_missing_file_and_a_folder_get_a_message(tmp_path):
    for path, message in (tmp_path / "absent.tsv", "does not exist"), (tmp_path, "folder"), ("a" * 5000, "cannot"):
        with pytest.raises(CorpusError, match=message):
            read_corpus(path, CorpusOptions())


def test_an_endless_line_is_refused_before_it_is_all_read(monkeypatch):
    file = pipe(monkeypatch, b"a" * 2 * text.MAX_LINE_CHARACTERS)
    with pytest.raises(CorpusError, match="line 1 has more than"):
        read_corpus("-", CorpusOptions())
    assert file.read(1)


@pytest.mark.parametrize("limit", [1, 2, 7, 30])
@pytest.mark.parametrize(("header", "row"), [("", "雨 {}.\r\n"), ("text,n\n", '"雨\n{}.",1\n'), ("", "雨 O\n{} O\n\n")])
def test_a_limit_reads_only_the_beginning_and_cuts_no_row(monkeypatch, limit, header, row):
    monkeypatch.setattr(text, "CHUNK_BYTES", 37)
    content = (header + "".join(map(row.format, range(400)))).encode()
    pipe(monkeypatch, content)
    whole = read_corpus("-", CorpusOptions())
    file = pipe(monkeypatch, content)
    assert read_corpus("-", CorpusOptions(limit=limit)).rows == whole.rows[:limit]
    assert len(whole.rows) == 400 and file.read(1)


def test_reading_works_in_an_ascii_locale_and_loads_no_model_library(save):
    script = """
import sys
from tb_export.corpus import read_corpus
from tb_export.options.export import CorpusOptions
corpus = read_corpus(sys.argv[1], CorpusOptions())
assert (corpus.name, corpus.rows["text"].to_pylist()) == ("\\u96e8", ["\\u96e8"])
assert not {"torch", "transformers", "python_calamine"} & set(sys.modules)
"""
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script, save("雨.txt", "雨")], env=environment, check=True)


def test_a_table_lined_up_with_spaces_is_refused(read):
    table = "id  lang  text\n1   en    The bank is shut.\n2   ja    銀行は休みだ。\n"
    with pytest.raises(CorpusError, match=r"lined up by spaces.*`format=.lines.`"):
        read("table.txt", table)
    assert len(read("table.txt", table, format="lines").rows) == 3


@pytest.mark.parametrize(
    "prose",
    [
        "This sentence ends.  So does the text.\nTwo spaces.  As typed.\nAnd again.  Yes.\n",
        "Language and text\nA heading came first.  Then prose.\nMore.  And more.\nStill.  More.\n",
        "Plain  text\nOne stray gap is no table.\nNor is this.\n",
    ],
)
def test_prose_with_double_spaces_is_plain_lines(read, prose):
    assert read("prose.txt", prose).rows["text"].to_pylist() == prose.splitlines()
