import pytest

from tb_export.errors import CorpusError


def test_skipped_titles_are_reported(read):
    corpus = read("a.tsv", "Field notes\n\ntext\tlang\nIt rains.\ten\n")
    assert corpus.notes == ("a.tsv line 1: skipped as a title above the table.",)
    assert corpus.where(0) == "a.tsv line 4"


def test_a_row_with_too_many_cells_is_refused_by_line(read):
    with pytest.raises(CorpusError, match="line 3 has 3 cells"):
        read("a.csv", "text,lang\nFine.,en\nWell, no.,en\n")


def test_a_short_row_is_filled_and_reported(read):
    corpus = read("a.tsv", "text\tlabel\nIt rains.\nIt snows.\tcold\n")
    assert corpus.rows["label"].to_pylist() == ["", "cold"]
    assert "line 2" in corpus.notes[0]


@pytest.mark.parametrize("label", ["4.5", "text", "question"])
def test_a_table_without_a_header_keeps_its_first_row(read, label):
    corpus = read("a.tsv", f"{label}\tIs it far?\n{label}\tIt is near.\n", text_column="2")
    assert corpus.rows["text"].to_pylist() == ["Is it far?", "It is near."]
    assert corpus.rows["column_1"].to_pylist() == [label, label]


def test_an_unknown_header_is_not_exported_when_columns_are_given_by_number(read):
    corpus = read("a.tsv", "left\tright\nIt rains.\tIt is wet.\n", text_column=1, pair_column=2)
    assert corpus.rows.select(["text", "text_pair"]).to_pylist() == [{"text": "It rains.", "text_pair": "It is wet."}]


def test_a_first_row_that_may_be_either_asks_which(read):
    content = "Satz\nEs regnet.\n"
    with pytest.raises(CorpusError, match="`header=True` or `header=False`"):
        read("a.csv", content)
    assert len(read("a.csv", content, header=True).rows) == 1
    assert len(read("a.csv", content, header=False).rows) == 2


def test_the_word_text_further_down_is_not_a_header(read):
    assert len(read("a.tsv", "It rains.\ntext\nIt snows.\n").rows) == 3


def test_the_other_columns_tell_a_header_from_a_short_text(read):
    assert len(read("a.tsv", "pos\tgreat film\nneg\tIt was dull.\npos\tI liked it.\n", text_column=2).rows) == 3
    content = "id\tHow was it?\n1\tIt was dull.\n"
    with pytest.raises(CorpusError, match="`header=True` or `header=False`"):
        read("a.tsv", content, text_column=2)
    assert len(read("a.tsv", content, text_column=2, header=True).rows) == 1


def test_a_table_pasted_with_its_code_fence_gains_no_row(read):
    assert read("a.tsv", "```tsv\ntext\tn\nIt rains.\t1\n```\n").rows["text"].to_pylist() == ["It rains."]


def test_a_lone_word_above_plain_sentences_is_reported(read):
    assert "--header" in read("a.txt", "review\nIt was dull.\n").notes[0]


@pytest.mark.parametrize(
    ("name", "content", "column", "texts"),
    [
        (
            "a.csv",
            "post,kind\nWhat a day.,blog\nCall me back,text\nSo cold.,blog\n",
            "post",
            ["What a day.", "Call me back", "So cold."],
        ),
        ("a.tsv", "form\tclass\nmill\tNOUN\nsentence\tNOUN\ngrind\tVERB\n", "form", ["mill", "sentence", "grind"]),
        ("a.csv", ",post,kind\n0,Call me back,text\n1,So cold.,blog\n", "post", ["Call me back", "So cold."]),
        ("a.tsv", "name\ttag\nIda\tX\n\nDan\tPER\n", "name", ["Ida", "Dan"]),
    ],
)
def test_a_row_of_data_never_becomes_the_header(read, name, content, column, texts):
    with pytest.raises(CorpusError, match="`text_column`"):
        read(name, content)
    assert read(name, content, text_column=column).rows["text"].to_pylist() == texts


def test_a_known_name_that_comes_again_in_its_column_may_be_data(read):
    content = "Call me back,text\nSo cold.,blog\nOn my way,text\n"
    with pytest.raises(CorpusError, match="`header=False`"):
        read("a.csv", content)
    assert len(read("a.csv", content, header=False, text_column=1).rows) == 3


@pytest.mark.parametrize("top", ["Exported\t2024\n\n", "These are my notes.\n\n"])
def test_a_title_that_is_as_wide_as_the_table_is_asked_about(read, top):
    content = top + ("text\tn\nIt rains.\t1\n" if "\t" in top else "text\nIt rains.\n")
    with pytest.raises(CorpusError, match="`skip_rows` 2"):
        read("a.tsv", content)
    corpus = read("a.tsv", content, skip_rows=2)
    assert (corpus.rows["text"].to_pylist(), corpus.where(0)) == (["It rains."], "a.tsv line 4")


def test_a_title_above_an_unknown_header_is_not_exported(read):
    content = "These are my notes.,\nbody,n\nIt rains.,1\n"
    with pytest.raises(CorpusError, match="`skip_rows` 1"):
        read("a.csv", content, text_column=1)
    assert read("a.csv", content, text_column=1, skip_rows=1).rows["text"].to_pylist() == ["It rains."]
