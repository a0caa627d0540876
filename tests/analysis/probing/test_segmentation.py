import functools
import itertools

import pytest
import transformers

from tb_export import cli
from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError, NotApplicableError
from tb_export.options.export import ExportOptions
from tb_export.tokens.boundaries import hide_boundaries
from tests.support import treebank

SENTENCES = treebank.japanese_words(100)


@pytest.fixture
def hidden(export):
    return functools.partial(export, hide_boundaries=True)


@pytest.fixture(params=["spaces", "conllu", "bio"])
def corpus(request, tmp_path):
    if request.param == "conllu":
        return treebank.write_japanese(tmp_path / "ja.conllu", SENTENCES)
    if request.param == "bio":
        return treebank.write_bio(tmp_path / "ja.bio", [[(word, "O") for word in words] for words in SENTENCES])
    return [" ".join(words) for words in SENTENCES]


def word_f1(table):
    """From the sentences alone."""

    def spans(column):
        lines = enumerate(table[column].to_pylist())
        return {
            (n, *span)
            for n, line in lines
            for span in itertools.pairwise(itertools.accumulate(map(len, line.split()), initial=0))
        }

    gold, predicted = spans("gold"), spans("predicted")
    return 2 * len(gold & predicted) / (len(gold) + len(predicted))


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "gpt2"])
def test_the_model_reads_the_natural_text_and_words_are_scored(hidden, tiny, corpus, family):
    run = hidden(corpus, family, layers="1")
    natural = transformers.AutoTokenizer.from_pretrained(tiny(family))(["".join(words) for words in SENTENCES])
    assert run.tokens["token_id"].to_pylist() == [token for row in natural["input_ids"] for token in row]
    probe = run.probe_details("segmentation")
    table = probe.segmented()
    assert table["gold"].to_pylist() == [" ".join(words) for words in SENTENCES[80:]]
    assert [line.replace(" ", "") for line in table["predicted"].to_pylist()] == ["".join(s) for s in SENTENCES[80:]]
    assert probe.scores()["f1"][0].as_py() == pytest.approx(word_f1(table))
    assert word_f1(table) > 0.6


def test_boundaries_that_reached_the_model_as_spaces_or_as_cuts_are_refused(export, tmp_path):
    cut = treebank.write_japanese(tmp_path / "ja.conllu", [[*words, "駅", "can", "not"] for words in SENTENCES])
    for corpus in ([" ".join(words) for words in SENTENCES], cut):
        with pytest.raises(NotApplicableError, match=r"gives the answer away.*`hide_boundaries=True`"):
            export(corpus, layers="1").probe("segmentation")


def test_a_few_such_rows_are_left_out_and_the_command_writes_the_sentences(export, tmp_path, capsys):
    # BERT reads each kanji alone, whatever stands around it, but has one piece for "cannot".
    sentences = [
        [word for word in words if word in ("彼女", "駅", "銀行", "口座", "金利")] + ["三月"] for words in SENTENCES
    ]
    run = export(treebank.write_japanese(tmp_path / "ja.conllu", [*sentences, ["駅", "can", "not"]]), layers="lookup")
    assert run.rows["boundaries_seen"].to_pylist() == [False] * 100 + [True]
    assert cli.run(["probe", str(run.path), "--target", "segmentation", "--segmented", str(tmp_path / "out.txt")]) == 0
    assert "1 of 101 rows, and such rows are left out" in capsys.readouterr().err
    rows = run.probe_details("segmentation").segmented()["row"].to_pylist()
    assert (tmp_path / "out.txt").read_text("utf-8").splitlines() == [" ".join(sentences[row]) for row in rows] != []


def test_long_rows_keep_their_words_across_parts(hidden):
    texts = [" ".join(SENTENCES[n] + SENTENCES[n + 1] + SENTENCES[n + 2]) for n in range(0, 90, 3)]
    run = hidden(texts, "bert", max_length=16, layers="lookup")
    table = run.probe_details("segmentation").segmented()
    assert len(table) > 12
    written, expected = " ".join(table["gold"].to_pylist()), " ".join(texts[24:])
    assert written.replace(" ", "") == expected.replace(" ", "")
    assert 0 <= written.count(" ") - expected.count(" ") <= len(table) - 6  # a part's end may cut a word


def test_a_column_of_segmented_text_needs_no_option(export):
    rows = [{"text": "".join(words), "segmented": " ".join(words)} for words in SENTENCES]
    assert export(rows, layers="lookup").probe("segmentation")["f1"][0].as_py() > 0.9
    with pytest.raises(NotApplicableError, match='`unit="token"`'):
        export(rows, layers="lookup", unit="word").probe("segmentation")
    with pytest.raises(NotApplicableError, match="row 100"):
        export([*rows, {"text": "銀行", "segmented": "口 座"}], layers="lookup").probe("segmentation")


def test_spaces_between_letters_stay_and_other_scripts_are_refused():
    corpus = read_corpus(["彼女 は New York の 銀行 で 3 月 に 開いた 。"], ExportOptions())
    assert hide_boundaries(corpus).rows["text"].to_pylist() == ["彼女はNew Yorkの銀行で3月に開いた。"]
    with pytest.raises(CorpusError, match="needs Chinese"):
        hide_boundaries(read_corpus(["It rains here."], ExportOptions()))
