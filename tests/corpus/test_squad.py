import json

import pandas as pd
import pyarrow as pa
import pytest

from tb_export.analysis.predictions.gold_answers import read_gold
from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError, NotApplicableError
from tb_export.options.export import CorpusOptions

CONTEXT = " The ferry sails at six."
QUESTIONS = [
    {"id": "a", "question": "When?", "answers": [{"text": "six", "answer_start": 20}, {"text": "at six"}]},
    {"id": "b", "question": "Why?", "answers": [], "is_impossible": True},
]
NESTED = {"version": "v2.0", "data": [{"title": "Ferry", "paragraphs": [{"context": CONTEXT, "qas": QUESTIONS}]}]}
FLAT = [
    {"context": CONTEXT, "question": "When?", "answers": {"text": ["six", "at six"], "answer_start": [20, 17]}},
    {"context": CONTEXT, "question": "Why?", "answers": {"text": [], "answer_start": []}},
]


def check(corpus):
    assert corpus.rows["text"].to_pylist() == ["When?", "Why?"]
    assert corpus.rows["text_pair"].to_pylist() == [CONTEXT] * 2
    assert read_gold(corpus.rows, None) == [["six", "at six"], []]


@pytest.mark.parametrize("content", [NESTED, NESTED["data"], {"data": FLAT}, FLAT])
@pytest.mark.parametrize("indent", [None, 2])
def test_each_question_is_a_row_with_its_context(read, content, indent):
    check(read("squad.json", json.dumps(content, indent=indent)))


def test_a_question_keeps_its_id_and_its_articles_title(read):
    corpus = read("squad.json", json.dumps(NESTED))
    assert corpus.rows.select(["title", "id"]).to_pydict() == {"title": ["Ferry"] * 2, "id": ["a", "b"]}
    assert corpus.where(1) == "squad.json question 2"


def test_tables_and_data_frames_are_read_alike():
    table = pa.Table.from_pylist(FLAT)
    for source in (FLAT, table, table.to_pandas()):
        check(read_corpus(source, CorpusOptions()))


def test_a_paragraph_without_a_context_is_named(read):
    articles = [*NESTED["data"], {"paragraphs": [{"qas": QUESTIONS}]}]
    with pytest.raises(CorpusError, match=r"article 2 .*'context'"):
        read("squad.json", json.dumps({"data": articles}))


def test_a_plain_cell_is_one_answer_and_a_blank_one_is_unknown(read):
    corpus = read("a.csv", "question,context,answer\nWhen?,In 1850.,1850\nWho?,Ida.,\nWhat?,A [sic] cod.,[sic] cod\n")
    assert read_gold(corpus.rows, None) == [["1850"], None, ["[sic] cod"]]


def test_pythons_own_spelling_of_a_list_is_not_taken_for_an_answer(read):
    corpus = read("a.csv", pd.DataFrame(FLAT).to_csv(index=False))
    with pytest.raises(NotApplicableError, match="in JSON"):
        read_gold(corpus.rows, None)


def test_a_text_column_comes_before_a_question_and_its_context(read):
    rows = read("asked.tsv", "question\tcontext\ttext\nWho?\tA chat.\tIt was me.\n").rows
    assert rows.select(["text", "text_pair"]).to_pylist() == [{"text": "It was me.", "text_pair": None}]
