import collections
import itertools

import numpy as np
import pytest
import scipy.stats
import transformers
from hypothesis import given
from hypothesis import strategies as st

from tb_export.ablation.damages import DAMAGES, Context
from tb_export.ablation.passage import read_passage
from tb_export.ablation.tagging import ENTITIES, PARTS_OF_SPEECH, read_tags
from tb_export.ablation.windows import Frame, Windows
from tb_export.analysis.ablation.descriptions import DESCRIPTIONS
from tb_export.analysis.ablation.result import ratio_interval
from tb_export.corpus import read_corpus
from tb_export.options.export import CorpusOptions
from tests.support import treebank

TREES = list(treebank.trees(40))
WORDS = [word for tree in TREES for word in tree]
SENTENCE = [number for number, tree in enumerate(TREES) for _ in tree]


@pytest.fixture(scope="module")
def tokenizer(tiny):
    return transformers.AutoTokenizer.from_pretrained(tiny("gpt2"))


@pytest.fixture(scope="module")
def windows(tokenizer, tmp_path_factory):
    corpus = read_corpus(treebank.write_conllu(tmp_path_factory.mktemp("t") / "t.conllu", TREES), CorpusOptions())
    return Windows(corpus, tokenizer, Frame(tokenizer, True, None, 80, 20), 5, 0)


def damaged(windows, name, words, seed=0):
    nothing = np.array([], int)
    context = Context(windows.passage, np.array(words), nothing, nothing, windows.tags, np.random.default_rng(seed))
    return DAMAGES[name].apply(context).tolist()


@given(start=st.integers(0, 200), length=st.integers(50, 90), seed=st.integers(0, 10**6))
def test_each_shuffle_keeps_what_it_says_and_moves_the_rest(windows, start, length, seed):
    words = list(range(start, start + length))
    sentences = [list(group) for _, group in itertools.groupby(words, SENTENCE.__getitem__)]
    trigrams = [sentence[at : at + 3] for sentence in sentences for at in range(0, len(sentence), 3)]
    # What must stay whole, and what must keep its place.
    promises = {
        "shuffle-words": ([], []),
        "shuffle-trigrams": (trigrams, []),
        "shuffle-sentences": (sentences, []),
        "shuffle-words-in-sentences": ([], sentences),
        "shuffle-trigrams-in-sentences": (trigrams, sentences),
        "shuffle-within-trigrams": ([], trigrams),
    }
    for name, (whole, placed) in promises.items():
        result = damaged(windows, name, words, seed)
        assert sorted(result) == words
        assert result != words or damaged(windows, name, words, seed + 1) != words
        assert all(result[result.index(part[0]) :][: len(part)] == part for part in whole)
        assert all(sorted(result[part[0] - start :][: len(part)]) == part for part in placed)


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("nouns", "NOUN"),
        ("nouns-verbs", "NOUN VERB"),
        ("nouns-verbs-adjectives", "NOUN VERB ADJ"),
        ("content-words", "NOUN VERB ADJ ADV"),
        ("function-words", "DET PUNCT"),
    ],
)
def test_word_classes_come_from_the_corpus(windows, name, tags):
    assert damaged(windows, name, range(90)) == [word for word in range(90) if WORDS[word][1] in tags.split()]


def test_common_words_are_the_fewest_that_make_up_four_fifths(windows):
    common, rare = (
        [WORDS[word][0] for word in damaged(windows, name, range(len(WORDS)))]
        for name in ("common-words", "rare-words")
    )
    counts = collections.Counter(common + rare)
    least = min(counts[word] for word in common)
    assert len(common) + len(rare) == len(WORDS) and least >= max(counts[word] for word in rare)
    assert len(common) - least < 0.8 * len(WORDS) <= len(common)


def test_windows_are_the_running_text_and_targets_never_move(windows, tokenizer):
    names = [name for name in DAMAGES if name != "entities"]
    inputs, table = windows.inputs(names)
    ids, texts = inputs.ids, table["context"].to_pylist()
    running = " ".join(word[0] for word in WORDS)
    assert ids.shape == (5, len(names), 100) and (ids[..., 80:] == ids[:, :1, 80:]).all() and inputs.mask.all()
    assert (ids[..., 0] == tokenizer.bos_token_id).all() and tokenizer.decode(ids[0, 1, 1:80]) == "\n" * 79
    for window, own in enumerate(np.reshape(texts, (5, -1))):
        read = [tokenizer.decode(row[1:80]).strip() for row in ids[window]]
        assert read == own.tolist()
        whole = f"{own[names.index('older-text')]} {own[0]}{tokenizer.decode(ids[window, 0, 80:])}"
        assert whole in running and tokenizer.decode(ids[window, 0]).count("\n") < 7


def test_the_extended_context_is_the_last_nouns_and_verbs_that_fit(windows, tokenizer):
    inputs, _ = windows.inputs(["nouns-verbs-extended"])
    unfilled = 0
    for window, ids in zip(windows.all, inputs.ids[:, 0], strict=True):
        kept = [word[0] for word in WORDS[: window.context[-1] + 1] if word[1] in ("NOUN", "VERB")]
        endings = [tokenizer.encode(" " + " ".join(kept[first:])) for first in range(len(kept))]
        expected = next(ending for ending in endings if len(ending) <= 79)
        assert ids[80 - len(expected) : 80].tolist() == expected
        assert set(tokenizer.decode(ids[1 : 80 - len(expected)])) <= {"\n"}
        unfilled += len(endings[0]) < 79
    assert windows.count_unfilled() == unfilled < len(windows.all)


def test_sentences_end_at_stops_and_rows_but_not_at_abbreviations(tokenizer):
    rows = [
        {"text": " It is H. americanus, of 3.5 kg. So big! ", "text_pair": "Yes"},
        {"text": "駅です。銀行"},
        {"text": "口座"},
    ]
    passage = read_passage(read_corpus(rows, CorpusOptions()), tokenizer)
    sentences = [passage.write(np.flatnonzero(passage.sentence == n)) for n in range(passage.sentence[-1] + 1)]
    assert sentences == ["It is H. americanus, of 3.5 kg.", "So big!", "Yes", "駅です。", "銀行", "口座"]
    assert passage.text.endswith("So big! Yes 駅です。銀行口座")


def test_a_word_is_what_stands_between_spaces_less_its_outer_punctuation(tokenizer):
    passage = read_passage(
        read_corpus([{"text": """A <unk> @-@ ("well-known," don't) 3.5. 駅、x"""}], CorpusOptions()), tokenizer
    )
    words = [passage.text[start:end] for start, end in zip(passage.start, passage.end, strict=True)]
    assert " ".join(words) == """A <unk> @-@ ( " well-known , " don't ) 3.5 . 駅 、 x"""


def test_every_ablation_has_a_description():
    assert list(DESCRIPTIONS) == list(DAMAGES)


def test_tag_sets_are_told_apart():
    need, classes = read_tags(["NNS", "VBD", "JJ", "RB", "DT", "B-NOUN"])
    assert (need, classes.tolist()) == (PARTS_OF_SPEECH, [1, 2, 3, 4, 0, 1])
    need, classes = read_tags(["O", "B-PER", "I-LOC"])
    assert (need, classes.tolist()) == (ENTITIES, [0, 1, 1])
    assert read_tags(["O", "B-NP", "I-VP"]) is None and read_tags(["LABEL_0", "LABEL_1"]) is None


def test_intervals_are_students_and_cover_the_true_ratio():
    random = np.random.default_rng(0)
    below = random.normal(2, 0.6, (6, 4000))
    above = 0.4 * below + random.normal(0, 0.3, below.shape)
    _, low, high = ratio_interval(above, below)
    assert np.mean(~((low > 0.4) | (high < 0.4))) == pytest.approx(0.95, abs=0.012)
    for end in (low[0], high[0]):
        assert scipy.stats.ttest_1samp(above[:, 0] - end * below[:, 0], 0).pvalue == pytest.approx(0.05)
    assert ratio_interval(above[:, 0], np.ones(len(above)))[1:] == pytest.approx(
        scipy.stats.ttest_1samp(above[:, 0], 0).confidence_interval()
    )
    assert np.isnan(ratio_interval(above[:, :1], -below[:, :1])).all()
