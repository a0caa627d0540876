import json

import pytest

from tb_export.corpus import read_corpus, text
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


@pytest.fixture
def table(save):
    def table(name, lang, ids):
        return save(name, "sentence_id\tlang\ttext\n" + "".join(f"{id}\t{lang}\tText {id}.\n" for id in ids))

    return table


def ids_of(paths, **options):
    return read_corpus(paths, CorpusOptions(**options)).rows["sentence_id"].to_pylist()


@pytest.mark.parametrize("pattern", ["news.ja-en.{}", "news_{}.txt", "{}/news.txt"])
def test_files_named_by_language_are_aligned_by_line(save, pattern):
    paths = [save(pattern.format("en"), "Rain.\n\nWind.\n"), save(pattern.format("ja"), "雨。\n雪。\n風。\n")]
    corpus = read_corpus(paths, CorpusOptions())
    assert corpus.rows["lang"].to_pylist() == ["en", "en", "ja", "ja", "ja"]
    assert corpus.rows["sentence_id"].to_pylist() == ["0", "2", "0", "1", "2"]
    assert "/" not in corpus.description
    assert read_corpus(paths, CorpusOptions(limit=2)).rows["text"].to_pylist() == ["Rain.", "雨。"]


@pytest.mark.parametrize("limit", [None, 2, 1000])
@pytest.mark.parametrize(("name", "header"), [("b.{}", ""), ("b.{}.tsv", "text\n")])
def test_translations_of_unequal_length_are_refused_under_any_limit(save, monkeypatch, limit, name, header):
    monkeypatch.setattr(text, "CHUNK_BYTES", 37)
    english = save(name.format("en"), header + "It rains.\n" * 100 + "\n \n")
    paths = [english, save(name.format("de"), header + "Es regnet sehr.\n" * 99)]
    with pytest.raises(CorpusError, match=r"en\S* has 100, b\.de\S* has 99.*`aligned=False`"):
        ids_of(paths, limit=limit)
    apart = ids_of(paths, limit=limit, aligned=False)
    assert len(set(apart)) == len(apart)
    paired = ids_of([english, save(name.format("de"), header + "Es regnet sehr.\n" * 100)], limit=limit)
    assert 2 * len(set(paired)) == len(paired)


def test_other_files_follow_one_another(save):
    corpus = read_corpus([save("train.tsv", "Sentence\tn\nA.\t1\n"), save("dev.txt", "\nB.\n")], CorpusOptions())
    assert corpus.rows.select(["sentence_id", "lang", "n", "file"]).to_pydict() == {
        "sentence_id": ["0", "1"],
        "lang": ["und", "und"],
        "n": ["1", ""],
        "file": ["train.tsv", "dev.txt"],
    }
    assert corpus.where(1) == "dev.txt line 2"


def test_files_that_each_number_their_rows_are_kept_apart(table):
    paths = [table("train.tsv", "en", [0, 1, ""]), table("dev.tsv", "en", [0, 1]), table("test.tsv", "en", [7])]
    assert ids_of(paths) == ["train.tsv:0", "train.tsv:1", "", "dev.tsv:0", "dev.tsv:1", "7"]
    assert ids_of(paths, aligned=True) == ["0", "1", "", "0", "1", "7"]


@pytest.mark.parametrize("aligned", [None, True, False])
def test_a_row_number_is_never_another_file_s_id(save, table, aligned):
    paths = [table("with.tsv", "en", [1, 2]), save("without.tsv", "text\tlang\nOui.\tfr\nNon.\tfr\n")]
    assert ids_of(paths, aligned=aligned) == ["1", "2", "without.tsv:0", "without.tsv:1"]


@pytest.mark.parametrize(
    ("first", "second", "ids"), [("news.en.tsv", "news.ja.tsv", ["1", "2"]), ("a.tsv", "b.tsv", ["n17", "w4"])]
)
def test_translations_with_the_same_ids_stay_paired(table, first, second, ids):
    paths = [table(first, "en", ids), table(second, "ja", ids[::-1])]
    assert ids_of(paths) == ids + ids[::-1]
    assert len(set(ids_of(paths, aligned=False))) == 4


def test_each_set_of_translations_keeps_its_own_ids(table):
    paths = [table(f"{split}.{lang}.tsv", lang, [0]) for lang in ("en", "ja") for split in ("train", "dev")]
    assert ids_of(paths) == ["train.en.tsv:0", "dev.en.tsv:0"] * 2


@pytest.mark.parametrize(
    ("first", "second", "ids"), [("train.tsv", "dev.tsv", ["1", "2"]), ("de_gsd.tsv", "zh_gsd.tsv", ["1"])]
)
def test_shared_ids_that_may_be_chance_are_asked_about(table, first, second, ids):
    paths = [table(first, "de", [1, 2]), table(second, "zh", ids)]
    with pytest.raises(CorpusError, match=r"`aligned=True` .*`aligned=False`"):
        ids_of(paths)
    assert ids_of(paths, aligned=True) == ["1", "2", *ids]
    assert len(set(ids_of(paths, aligned=False))) == 2 + len(ids)


def test_translations_are_refused_if_only_one_has_ids(save, table):
    paths = [table("c.en.tsv", "en", [1, 2]), save("c.fr.tsv", "text\nOui.\nNon.\n")]
    with pytest.raises(CorpusError, match="`aligned=False`"):
        ids_of(paths)
    assert len(set(ids_of(paths, aligned=False))) == 4


def test_translations_on_one_line_of_json_are_separate_sentences(save):
    records = [{"translation": {"eng": "Rain.", "deu": "Regen."}, "genre": "news"}] * 2
    assert ids_of(save("a.json", json.dumps(records))) == ["0", "0", "1", "1"]
