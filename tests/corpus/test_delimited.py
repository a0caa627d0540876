import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tb_export.errors import CorpusError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

CLEAN = "text\tlang\tlabel\nIt rains, a lot.\ten\t007\n雨が降る。\tja\tNA\n"
SAVED = {
    "clean": ("a.tsv", CLEAN),
    "windows": ("a.tsv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
    "old mac": ("a.tsv", CLEAN.replace("\n", "\r")),
    "doubled line ends": ("a.tsv", CLEAN.replace("\n", "\r\r\n")),
    "no last line end": ("a.TSV", CLEAN.rstrip()),
    "excel unicode text": ("a.txt", CLEAN.encode("utf-16")),
    "blank rows": ("a.tsv", "\n" + CLEAN.replace("\n", "\n\t \t\n")),
    "trailing tabs": ("a.tsv", CLEAN.replace("\n", "\t\t\n")),
    "blank first column": ("a.tsv", "\t" + CLEAN.replace("\n", "\n\t")),
    "titles": ("a.tsv", "Sentences\t\t\nLanguage\tmixed\t\n\n" + CLEAN),
    "header in other words": ("a.tsv", CLEAN.replace("text\tlang", " Sentence \tLANGUAGE")),
    "spaces around a language": ("a.tsv", CLEAN.replace("\tja", "\t ja ")),
    "joined files": ("a.tsv", CLEAN.replace("007\n", "007\n\ufefftext\tlang\tlabel\n")),
    "tabs named csv": ("a.csv", CLEAN),
    "commas": ("a.csv", 'text,lang,label\n"It rains, a lot.",en,007\n雨が降る。,ja,NA\n'),
    "commas named txt": ("a.txt", 'text,lang,label\n"It rains, a lot.",en,007\n雨が降る。,ja,NA\n'),
    "commas and spaces": ("a.csv", 'lang, text, label\nen, "It rains, a lot.", 007\nja, 雨が降る。, NA\n'),
    "semicolons under a title": ("a.csv", "Sentences\n" + CLEAN.replace("\t", ";")),
    "declared separator": ("a.csv", "sep=|\n" + CLEAN.replace("\t", "|")),
    "all quoted": ("a.tsv", '"' + CLEAN.rstrip().replace("\t", '"\t"').replace("\n", '"\n"') + '"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    assert read(*SAVED[way]).rows.to_pydict() == {
        "row": [0, 1],
        "sentence_id": ["0", "1"],
        "lang": ["en", "ja"],
        "text": ["It rains, a lot.", "雨が降る。"],
        "text_pair": [None, None],
        "label": ["007", "NA"],
    }


@pytest.mark.parametrize(
    "texts",
    [
        ['"Never closed.', "Next."],
        ['"Speech begins.', "It goes on.", 'It ends."'],
        ['"Go," she said.', 'A 2" nail.'],
        ['"Wholly quoted."', "Plain.", "Plain too."],
        ['"Yes, sir."', 'He said "no".', "Plain."],
    ],
)
def test_quotation_marks_typed_in_tsv_are_text(read, texts):
    corpus = read("a.tsv", "lang\ttext\n" + "".join(f"en\t{text}\n" for text in texts))
    assert corpus.rows["text"].to_pylist() == texts


def test_speech_across_a_pair_does_not_join_its_cells(read):
    corpus = read("a.tsv", 'text\ttext_pair\n"Come in.\tSit down."\n')
    assert corpus.rows["text_pair"].to_pylist() == ['Sit down."']


def test_the_quoted_option_settles_a_doubt_that_a_note_reports(read):
    content = 'text\n"One line\nand another"\n'
    assert "--quoted" in read("a.tsv", content).notes[0]
    assert read("a.tsv", content, quoted=True).rows["text"].to_pylist() == ["One line\nand another"]


def test_lines_are_counted_through_cells_of_several_lines(read):
    corpus = read("a.csv", 'text,n\n"One\ntwo",1\n\nThree,2\n')
    assert [corpus.where(0), corpus.where(1)] == ["a.csv line 2", "a.csv line 5"]
    assert "line 2" in corpus.notes[0]


def test_a_stray_quotation_mark_in_csv_is_refused_by_line(read):
    content = 'text,n\nFine.,1\n"Never closed.,2\nLost.,3\n'
    with pytest.raises(CorpusError, match=r"line 3 .*`quoted=False`"):
        read("a.csv", content)
    assert len(read("a.csv", content, quoted=False).rows) == 3


@pytest.mark.parametrize(
    "lines",
    [
        ["Well, then.", "Yes, well."],
        ["First the sound, language, and all.", "Then, rest."],
        ["Text.", "One\u2028line\x0conly."],
        ["[CLS] It rains.", "{so} it does"],
        ["Mostly prose.", "One\ttab.", "More prose."],
    ],
)
def test_plain_lines_are_never_cut(read, lines):
    assert read("a.txt", "\n".join(lines)).rows["text"].to_pylist() == lines


def cells(without):
    characters = st.characters(codec="utf-8", exclude_characters=without) | st.sampled_from('"",; ')
    return st.text(characters, max_size=12).map(lambda text: text + ".")


@seeded
@given(
    rows=st.lists(st.tuples(cells("\r\ufeff"), cells("\r\ufeff")), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_library_writes_comes_back(read, rows, delimiter, quoting):
    file = io.StringIO()
    numbered = [(number, *row) for number, row in enumerate(rows)]
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("n", "text", "label"), *numbered])
    table = read("a.tsv" if delimiter == "\t" else "a.csv", file.getvalue()).rows
    assert list(zip(table["text"].to_pylist(), table["label"].to_pylist(), strict=True)) == rows


@seeded
@given(texts=st.lists(cells("\r\n\t\ufeff"), min_size=1, max_size=6))
def test_typed_tsv_keeps_every_row_beside_its_label(read, texts):
    table = read("a.tsv", "text\tn\n" + "".join(f"{text}\t{n}\n" for n, text in enumerate(texts))).rows
    assert table["text"].to_pylist() == texts
    assert table["n"].to_pylist() == [str(n) for n in range(len(texts))]


@seeded
@given(
    content=st.text('"\t,;\n\r {}[]:#1aO-', max_size=30),
    header=st.sampled_from(["", "text\n", "text\tlang\n", "en,ja\n"]),
    extension=st.sampled_from(["tsv", "csv", "txt", "jsonl", "conllu", "bio", "xlsx", "parquet"]),
    column=st.sampled_from([None, 2, "a"]),
)
@pytest.mark.parametrize("limit", [None, 1])
def test_any_file_gives_rows_or_a_corpus_error(read, content, header, extension, column, limit):
    try:
        corpus = read(f"a.{extension}", header + content, text_column=column, limit=limit)
    except CorpusError:
        return
    assert all(text.strip() for text in corpus.rows["text"].to_pylist())
