"""Spans are in order, and words cover what the model sees, with every kind of tokenizer."""

import functools
import unicodedata
from itertools import pairwise

import pytest
import tokenizers
import transformers as hf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import ENGLISH, byte_level_bpe, train_sentencepiece
from tests.tokens.views import column, ids, own_tokens

KINDS = ["bert", "uncased", "gpt2", "nfc", "nfkc", "albert", "xlnet", "t5", "xlm-roberta"]
KINDS += ["byt5", "perceiver", "canine", "byte fallback", "offsetless", "mecab"]
# These read every character as it stands.
VERBATIM = ["gpt2", "nfc", "byt5", "perceiver", "canine"]


def decomposed(text):
    return unicodedata.normalize("NFD", text)


@pytest.fixture(scope="module")
def load(tokenizer_of, tmp_path_factory):
    @functools.cache
    def of_kind(kind):
        if kind in ("nfc", "nfkc"):
            backend = hf.GPT2Tokenizer(**byte_level_bpe(["<|endoftext|>"])).backend_tokenizer
            backend.normalizer = getattr(tokenizers.normalizers, kind.upper())()
            return hf.PreTrainedTokenizerFast(tokenizer_object=backend)
        if kind == "uncased":
            return hf.BertTokenizer(vocab=tokenizer_of("bert").get_vocab(), do_lower_case=True)
        if kind == "byte fallback":
            path = tmp_path_factory.mktemp("fallback") / "spiece.model"
            train_sentencepiece(path, ENGLISH, byte_fallback=True, model_type="bpe")
            return hf.BertGenerationTokenizer(str(path))
        plain = {"byt5": hf.ByT5Tokenizer, "perceiver": hf.PerceiverTokenizer, "canine": hf.CanineTokenizer}
        return plain[kind]() if kind in plain else tokenizer_of(kind)

    return of_kind


def words_of(result):
    return [(token["source"], token["start"], token["end"]) for token in own_tokens(result)]


SEEN = [*"’'`“.,-…½ﬁİßéÃâĠ#鰯が한😀ㅋㅠ", "``", "''", "ｶﾞ", "a", "the", "bank", "007", *map(decomposed, "바랑éệが")]
UNSEEN = [*"\x01\x1b\x7f\u200b\u200d\ufeff\xad"]  # by most
texts = st.lists(st.sampled_from([*SEEN, *UNSEEN, *"     \t\n\xa0"]), max_size=20).map("".join)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(st.lists(st.tuples(texts, texts).map("a".join), min_size=1, max_size=4))
def test_spans_are_in_order_and_words_cover_what_the_model_sees(cut, load, kind, rows):
    pieces, words = (cut(rows, load(kind), unit=unit) for unit in ("token", "word"))
    for before, after in pairwise(own_tokens(pieces)):
        if before["row"] == after["row"]:
            assert before["start"] <= after["start"] and before["end"] <= after["end"]
    for row, text in enumerate(words.rows["text"].to_pylist()):
        covered = [p for word in own_tokens(words) if word["row"] == row for p in range(word["start"], word["end"])]
        assert covered == sorted(set(covered))
        missed = {character for place, character in enumerate(text) if place not in covered and not character.isspace()}
        assert missed <= (set() if kind in VERBATIM else set(UNSEEN))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from(SEEN), min_size=1, max_size=3).map("".join), min_size=1, max_size=5))
def test_a_word_after_any_text_has_its_own_span(cut, load, kind, chunks):
    text = " river ".join([*chunks, "."])
    found = [word for word in words_of(cut([text], load(kind), unit="word")) if "river" in word[0]]
    assert [source for source, _, _ in found] == ["river"] * len(chunks)


@pytest.mark.parametrize("kind", ["byt5", "perceiver", "byte fallback"])
def test_the_bytes_of_a_character_share_its_span(cut, load, kind):
    text = "It’s a red boat"
    tokens = [token for token in own_tokens(cut([text], load(kind))) if token["source"] == "’"]
    assert [(token["token"], token["start"]) for token in tokens] == [("’(1/3)", 2), ("’(2/3)", 2), ("’(3/3)", 2)]
    assert column(cut([text], load(kind), unit="word"), "source") == ["It", "’", "s", "a", "red", "boat"]


@pytest.mark.parametrize("kind", ["byt5", "perceiver"])
@given(st.text(st.characters(codec="utf-8"), max_size=12))
def test_each_byte_has_the_span_of_its_character(cut, load, kind, text):
    text = f"a{text}a"
    expected = [(place, place + 1) for place, c in enumerate(text) if c != " " for _ in c.encode()]
    tokens = own_tokens(cut([text], load(kind), plain_specials=True))
    assert [(token["start"], token["end"]) for token in tokens if token["source"]] == expected


def test_a_byte_model_reads_typed_special_tokens_and_pairs(cut, load):
    result = cut([{"text": "é <unk> ’s </s> é", "text_pair": "à b"}], load("byt5"), unit="word")
    assert column(result, "source") == ["é", "<unk>", "’", "s", "</s>", "é", "à", "b"]


@pytest.mark.parametrize("kind", ["albert", "xlnet"])
def test_a_replaced_quotation_mark_spans_both_of_its_characters(cut, load, kind):
    result = cut(["She said ``go'' twice", "````a"], load(kind), unit="word")
    assert column(result, "source") == ["She", "said", "``", "go", "''", "twice", "``", "``", "a"]


def test_a_typed_frame_is_no_part_of_the_first_word(cut, load):
    assert column(cut(["[CLS]``a[SEP]"], load("albert"), unit="word"), "source") == ["``", "a"]


def test_composed_characters_span_all_of_their_parts(cut, load):
    text = decomposed("바다 사랑 é")
    assert words_of(cut([text], load("nfc"), unit="word")) == [
        (text[:4], 0, 4),
        (text[5:10], 5, 10),
        (text[11:], 11, 13),
    ]
    result = cut([text], load("nfc"))
    assert ids(result) == [load("nfc")(text)["input_ids"]]
    assert {source for source, _, _ in words_of(result)} - {""} == set(map(decomposed, "바다사랑é"))


def test_a_deleted_character_is_no_part_of_a_word(cut):
    assert column(cut(["\x01the \x7f.\x1b bank"], unit="word"), "source") == ["the", ".", "bank"]


@pytest.mark.parametrize("kind", ["albert", "xlnet", "t5", "xlm-roberta"])
def test_a_deleted_first_character_shifts_no_span(cut, load, kind):
    end = load(kind).eos_token
    text = f"\x01\x1bthe bank{end}\x7fopened it"
    result = cut([text], load(kind), unit="word")
    assert column(result, "source") == ["the", "bank", end, "opened", "it"]
    assert ids(result) == [load(kind)(text)["input_ids"]]


def test_nor_does_one_that_follows_a_stripped_accent(cut, load):
    assert column(cut(["\u0323\x7fthe bank"], load("albert"), unit="word"), "source") == ["the", "bank"]


def test_rewritten_punctuation_is_not_looked_for_in_later_words(cut, tokenizer_of, tmp_path):
    class Straightening(hf.BertJapaneseTokenizer):
        """As XLM and FlauBERT do through Moses."""

        def _tokenize(self, text):
            return super()._tokenize(text.replace("’", "'"))

    numbers = tokenizer_of("bert").get_vocab()
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(numbers, key=numbers.get)), "utf-8")
    result = cut(["It’s a 'red' boat"], Straightening(str(tmp_path / "vocab.txt")), unit="word")
    assert column(result, "source") == ["It", "’", "s", "a", "'", "red", "'", "boat"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("albert-base-v2", "She said ``go'' twice", ["She", "said", "``", "go", "''", "twice"]),
        ("EleutherAI/pythia-70m", decomposed("바다 사랑"), [decomposed("바다"), decomposed("사랑")]),
    ],
)
def test_published_tokenizers(cut, pretrained, name, text, words):
    assert column(cut([text], hf.AutoTokenizer.from_pretrained(pretrained(name)), unit="word"), "source") == words


def test_pieces_that_end_in_a_continuation_mark_are_found_without_offsets(cut, tmp_path):
    (tmp_path / "vocab.txt").write_text("a 1\nb@@ 1\nc@@ 1\nd 1\n")
    (tmp_path / "bpe.codes").write_text("")
    tokenizer = hf.PhobertTokenizer(str(tmp_path / "vocab.txt"), str(tmp_path / "bpe.codes"))
    result = cut(["a bcd"], tokenizer)
    assert column(result, "token") == ["a", "b@@", "c@@", "d"]
    assert column(result, "source") == ["a", "b", "c", "d"]
