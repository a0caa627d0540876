import json

import datasets
import pytest

from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_lists_of_words_become_sentences_with_their_tags(read):
    content = json_lines(
        {"id": 4, "tokens": ["🙂", " ", "New York"], "ner_tags": ["O", "O", "B-LOC"], "start": [0, 1, 2], "topics": []},
        {"id": 5, "tokens": [], "ner_tags": [], "start": [], "topics": ["a"]},
        {"id": 6, "tokens": ["Go"], "start": [7], "topics": ["a", "b"]},
    )
    corpus = read("a.jsonl", content)
    assert corpus.rows.select(["text", "id", "topics"]).to_pydict() == {
        "text": ["🙂 New York", "Go"],
        "id": ["4", "6"],
        "topics": ["[]", '["a","b"]'],
    }
    assert corpus.words.to_pydict() == {
        "row": [0, 0, 1],
        "start": [0, 2, 0],
        "end": [1, 10, 2],
        "ner_tags": ["O", "B-LOC", ""],
        "corpus_start": ["0", "2", "7"],
    }


def test_a_missing_tag_is_refused_by_line(read):
    with pytest.raises(CorpusError, match="line 1 has 2 words, but 1 value"):
        read("a.jsonl", json_lines({"tokens": ["Ida", "rows"], "ner_tags": ["B-PER"]}))


def test_words_beside_a_text_are_read_on_request_and_placed_in_it(read):
    content = json_lines({"text": "Ida rows.", "tokens": ["Ida", "rows", "."], "upos": ["PROPN", "VERB", "PUNCT"]})
    assert "--text-column tokens" in read("a.jsonl", content).notes[0]
    corpus = read("a.jsonl", content, text_column="tokens")
    assert (corpus.rows["text"].to_pylist(), corpus.words["start"].to_pylist()) == (["Ida rows."], [0, 4, 8])


@pytest.mark.parametrize("way", ["dataset", "stream", "parquet"])
def test_a_dataset_gives_the_names_of_its_classes(tmp_path, way):
    features = {
        "tokens": datasets.List(datasets.Value("string")),
        "ner_tags": datasets.List(datasets.ClassLabel(names=["O", "B-PER"])),
        "label": datasets.ClassLabel(names=["dull", "fun"]),
    }
    columns = {"tokens": [["Go"], ["Ida", "rows"]], "ner_tags": [[0], [1, 0]], "label": [-1, 1]}
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(features)).select([1, 0])
    dataset.to_parquet(tmp_path / "a.parquet")
    source = {"dataset": dataset, "stream": dataset.to_iterable_dataset(), "parquet": tmp_path / "a.parquet"}[way]
    corpus = read_corpus(source, CorpusOptions())
    assert corpus.rows.select(["text", "label", "label_number"]).to_pydict() == {
        "text": ["Ida rows", "Go"],
        "label": ["fun", ""],
        "label_number": ["1", "-1"],
    }
    assert corpus.words["ner_tags"].to_pylist() == ["B-PER", "O", "O"]
    assert corpus.words["ner_tags_number"].to_pylist() == ["1", "0", "0"]


def test_class_names_follow_a_dataset_through_its_changes():
    dataset = datasets.Dataset.from_dict({"text": ["A.", "B."], "mood": ["sad", "glad"]})
    dataset = dataset.class_encode_column("mood").rename_column("mood", "label")
    assert read_corpus(dataset, CorpusOptions()).rows["label"].to_pylist() == ["sad", "glad"]


def test_an_export_has_the_tags_on_its_tokens(export):
    run = export([{"tokens": ["the", "bank"], "ner_tags": ["O", "B-ORG"]}], unit="word", layers="1")
    assert [tag for tag in run.tokens["ner_tags"].to_pylist() if tag] == ["O", "B-ORG"]
