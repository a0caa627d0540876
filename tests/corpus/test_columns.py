import pytest

from tb_export.errors import CorpusError


@pytest.mark.parametrize(
    "header",
    ["text\ttext_pair", "Sentence 1\tSentence 2", "text_a\ttext_b", "Premise\tHypothesis", "#1 String\t#2 String"],
)
def test_the_usual_names_make_pairs(read, header):
    rows = read("a.tsv", f"{header}\nIt rains.\tIt is wet.\nAlone.\t \n").rows
    assert rows["text_pair"].to_pylist() == ["It is wet.", None]


@pytest.mark.parametrize(
    "content",
    [
        "left\tright\nIt rains.\tIt is wet.\n",
        "text\tsentence\nIt rains.\tIt is wet.\n",
        "text\tText\nIt rains.\tIt is wet.\n",
        "sentence\tbody\n1\tIt rains.\n",
        "src\ttgt\nIt rains.\tEs regnet.\n",
    ],
)
def test_an_unclear_text_column_lists_what_was_found(read, content):
    with pytest.raises(CorpusError, match=r"'It rains\.'.*`text_column`"):
        read("a.tsv", content)


@pytest.mark.parametrize("column", ["absent", 0, 3, -1])
def test_a_wrong_text_column_is_refused(read, column):
    with pytest.raises(CorpusError, match="`text_column`"):
        read("a.tsv", "text\tlang\nIt rains.\ten\n", text_column=column)


def test_a_column_is_found_in_any_case_and_unicode_form(read):
    rows = read("a.tsv", "E\u0301nonce\u0301\ttext\nIl pleut.\tIt rains.\n", text_column="énoncé").rows
    assert (rows["text"].to_pylist(), rows["corpus_text"].to_pylist()) == (["Il pleut."], ["It rains."])


def test_one_column_a_language_gives_translations(read):
    corpus = read("a.tsv", "id\tEnglish\ttext_ja\n8\tRain.\t雨。\n\n9\tSnow.\t\n10\tWind.\t風。\n")
    assert corpus.rows["lang"].to_pylist() == ["en", "ja", "en", "en", "ja"]
    assert corpus.rows["sentence_id"].to_pylist() == ["0", "0", "1", "2", "2"]
    assert corpus.rows["id"].to_pylist() == ["8", "8", "9", "10", "10"]
    assert corpus.notes == ("a.tsv line 4: skipped a blank text.",)


def test_reserved_blank_and_repeated_names_are_changed_and_reported(read):
    corpus = read("a.tsv", "text\tlayer\tcorpus_layer\t\tnote\tnote\nIt rains.\t1\t2\t3\t4\t5\n")
    own = corpus.rows.drop_columns(["row", "sentence_id", "lang", "text", "text_pair"]).to_pylist()
    assert own == [{"corpus_layer_2": "1", "corpus_layer": "2", "column_4": "3", "note": "4", "note_2": "5"}]
    assert len(corpus.notes) == 3


def test_blank_languages_take_the_default_and_blank_ids_stay_blank(read):
    rows = read("a.tsv", "sentence_id\tlang\ttext\n007\tno\tJa.\n\t\tYes.\n", lang="en").rows
    assert (rows["sentence_id"].to_pylist(), rows["lang"].to_pylist()) == (["007", ""], ["no", "en"])


def test_a_language_has_one_spelling_and_other_labels_are_only_reported(read):
    corpus = read("a.tsv", "text\tlang\tmood\nA.\tEN\tgai\nB.\ten\tGai \nC.\ten\tgai\n")
    assert corpus.rows["lang"].to_pylist() == ["en"] * 3
    assert corpus.rows["mood"].to_pylist() == ["gai", "Gai ", "gai"]
    assert "'gai' and 'Gai '" in corpus.notes[0] and "'EN' as 'en'" in corpus.notes[1]


@pytest.mark.parametrize(
    "content",
    [
        "comment,cat,ts\nA fine tale.,novel,2023-05-01T08:00:00Z\n",
        "comment,to,hr\nA fine tale.,Ida,staff\n",
        "sun,may\nbright,warm\n",
    ],
)
def test_columns_that_only_look_like_languages_are_not_exported(read, content):
    with pytest.raises(CorpusError, match="`text_column`"):
        read("a.csv", content)


def test_language_columns_beside_other_words_are_asked_for(read):
    content = "eng\tid\tgenre\nRain.\tHujan.\tnews\n"
    with pytest.raises(CorpusError, match="`language_columns`"):
        read("a.tsv", content)
    rows = read("a.tsv", content, language_columns="eng,id").rows
    assert rows.select(["sentence_id", "lang", "text", "genre"]).to_pydict() == {
        "sentence_id": ["0", "0"],
        "lang": ["eng", "id"],
        "text": ["Rain.", "Hujan."],
        "genre": ["news", "news"],
    }


def test_a_timestamp_beside_translations_is_not_a_language(read):
    rows = read("a.csv", "en,de,ts\nRain.,Regen.,2023-05-01T08:00:00Z\n").rows
    assert rows["lang"].to_pylist() == ["en", "de"]


def test_the_description_names_every_column_that_is_carried(read):
    corpus = read("a.tsv", "text\temail\tmassive\nIt rains.\tida@example.org\tno\n")
    assert corpus.description.endswith("other columns kept: 'email', 'corpus_massive'")
    assert "kept" not in read("a.tsv", "text\tlang\nIt rains.\ten\n").description
