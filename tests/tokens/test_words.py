import numpy as np
import pytest
import transformers as hf

from tb_export.corpus import read_corpus
from tb_export.options.export import CorpusOptions
from tb_export.schema.columns import Role, with_role
from tests.support.models import FAMILIES, SENTENCES, Direct
from tests.tokens.views import SCHEMES, column, ids, own_tokens, read_metadata


def conllu(path, text, words):
    lines = (f"{n}\t{form}\t{form}\t{upos}\t_\t_\t0\tdep\t_\t_\n" for n, (form, upos) in enumerate(words, 1))
    path.write_text(f"# upos = of the row\n# text = {text}\n{''.join(lines)}\n", "utf-8")
    return path


@pytest.mark.parametrize("family", [*FAMILIES, "offsetless"])
def test_ids_and_types_are_the_tokenizers_own(cut, tokenizer_of, family):
    rows = [(text, None) for text in SENTENCES] + list(zip(SENTENCES[:4], SENTENCES[4:8], strict=True))
    result = cut([{"text": text, "text_pair": pair} for text, pair in rows], family)
    expected = [tokenizer_of(family)(*row, return_token_type_ids=True) for row in rows]
    assert ids(result) == [row["input_ids"] for row in expected]
    assert result.inputs["type"].tolist() == [kind for row in expected for kind in row["token_type_ids"]]


def test_an_xlnet_pair_ends_with_its_frame(cut):
    result = cut([{"text": "a", "text_pair": "a"}], "xlnet")
    assert result.tokens["token"].to_pylist() == ["▁a", "<sep>", "▁a", "<sep>", "<cls>"]
    assert result.inputs["type"].tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize("family", [*SCHEMES, "albert", "modernbert"])
def test_words_are_the_same_for_every_tokenizer(cut, family):
    rows = [{"text": " The  cafe\u0301 (Zürich) sells 42 quinces! ", "text_pair": "Quick, jump"}]
    words = ["The", "cafe\u0301", "(", "Zürich", ")", "sells", "42", "quinces", "!", "Quick", ",", "jump"]
    pooled = [word for word in own_tokens(cut(rows, family, unit="word")) if word["word_index"] >= 0]
    assert [word["token"] for word in pooled] == [word["source"] for word in pooled] == words
    pieces = [piece for piece in own_tokens(cut(rows, family)) if piece["word_index"] >= 0]
    assert {piece["word_index"]: piece["word"] for piece in pieces} == dict(enumerate(words))
    for piece in pieces:
        assert pooled[piece["word_index"]]["start"] <= piece["start"] <= piece["end"]
        assert piece["end"] <= pooled[piece["word_index"]]["end"]


def test_a_bare_space_marker_has_an_empty_span_at_its_word(cut):
    marker, letter = own_tokens(cut(["a Q"], "xlnet"))[1:]
    assert (marker["token"], marker["start"], marker["end"], marker["word"]) == ("▁", 2, 2, "Q")
    assert (letter["token"], letter["start"], letter["end"]) == ("Q", 2, 3)


def test_unknown_tokens_show_their_source(cut):
    assert column(cut(["a 鰯 ☃"]), "token") == ["a", "[UNK]:鰯", "[UNK]:☃"]
    assert column(cut(["a 鰯 ☃"], "offsetless"), "token") == ["a", "[UNK]:鰯", "[UNK]:☃"]
    # XLNet collapses the whole run, and drops the voicing mark at its end.
    result = cut(["a 鰯のｶﾞ"], "xlnet")
    assert column(result, "token") == ["▁a", "▁", "<unk>:鰯のｶﾞ"]
    assert column(result, "unknown") == [False, False, True]
    assert not any(column(result, "typed"))


def test_byte_pieces_show_their_source(cut):
    alphabet = hf.GPT2Tokenizer().backend_tokenizer.pre_tokenizer.alphabet()
    merges = [("Â", "½"), ("Ġ", "Â½"), ("Ġ", "é")]
    pieces = ["<|endoftext|>", *sorted(alphabet), *map("".join, merges)]
    tokenizer = hf.GPT2Tokenizer(vocab={piece: index for index, piece in enumerate(pieces)}, merges=merges)
    result = cut(["鰯 鰯é ½"], tokenizer)
    labels = ["鰯(1/3)", "鰯(2/3)", "鰯(3/3)", "Ġ鰯(1/3)", "鰯(2/3)", "鰯(3/3)", "é(1/2)", "é(2/2)", "Ġ½"]
    assert column(result, "token") == labels
    assert column(result, "source") == [*"鰯鰯鰯鰯鰯鰯éé½"]


def test_mecab_gives_words_and_spans_without_offsets(cut, tokenizer_of):
    text = "東京は 鰯のＡＢＣｶﾞス[MASK]都だ。"
    result = cut([text], "mecab")
    assert ids(result) == [tokenizer_of("mecab")(text)["input_ids"]]
    assert column(result, "token")[:4] == ["東", "##京", "は", "[UNK]:鰯"]
    assert column(result, "source") == ["東", "京", "は", "鰯", "の", "ＡＢ", "Ｃ", "ｶﾞス", "[MASK]", "都", "だ", "。"]
    words = ["東京", "は", "鰯", "の", "ＡＢＣ", "ｶﾞス", "[MASK]", "都", "だ", "。"]
    assert column(cut([text], "mecab", unit="word"), "token") == words


def test_unknown_tokens_beside_a_typed_one_keep_their_own_spans_under_mecab(cut):
    sources = column(cut(["鰯.\u2028.[SEP]</鯖[UNK]"], "mecab"), "source")
    assert sources == ["鰯", ".", ".", "[SEP]", "<", "/", "鯖", "[UNK]"]


@pytest.mark.parametrize("family", [*SCHEMES, "mecab"])
def test_spaces_in_japanese_and_chinese_mark_the_words(cut, family):
    texts = ["ロバート・スミス は 1,000 円 の 本 を 買っ た 。", "我们 在 北京 大学 学习 。"]
    result = cut([*texts, "a pen, a dog"], family, unit="word")
    assert column(result, "token") == [*texts[0].split(), *texts[1].split(), "a", "pen", ",", "a", "dog"]
    assert result.notes == ("Spaces mark the words in rows of language und.",)


@pytest.mark.parametrize("family", SCHEMES)
def test_conllu_words_are_kept_where_pieces_would_cross_them(cut, tmp_path, family):
    words = [("I", "PRON"), ("can", "AUX"), ("not", "PART"), ("e-mail", "VERB"), ("鰯", "NOUN"), ("鯖", "X")]
    path = conllu(tmp_path / "a.conllu", "I cannot e-mail 鰯鯖", words)
    pooled = own_tokens(cut(path, family, unit="word"))
    assert [(word["source"], word["upos"]) for word in pooled] == words
    assert [word["word_index"] for word in pooled] == list(range(6))
    assert list(dict.fromkeys((piece["word"], piece["upos"]) for piece in own_tokens(cut(path, family)))) == words


@pytest.mark.parametrize("family", ["xlnet", "xlm-roberta", "roberta"])
def test_a_cut_at_a_word_edge_puts_no_space_in_the_text(cut, tokenizer_of, tmp_path, family):
    tokenizer, text = tokenizer_of(family), "on the bank"
    result = cut(conllu(tmp_path / "a.conllu", text, [(form, "X") for form in ("on", "t", "he", "ban", "k")]), family)
    assert ids(result) != [tokenizer(text)["input_ids"]]
    assert tokenizer.decode(ids(result)[0], skip_special_tokens=True) == text


def test_a_word_that_the_tokenizer_drops_is_reported_and_shifts_no_tag(cut, tmp_path):
    (path := tmp_path / "a.bio").write_text("a O\n\nthe O\n\u200b B-X\nbank B-LOC\n", "utf-8")
    result = cut(path, unit="word")
    assert [(word["token"], word["tag"]) for word in own_tokens(result)] == [
        ("a", "O"),
        ("the", "O"),
        ("bank", "B-LOC"),
    ]
    assert "drops a whole word" in result.notes[0] and "a.bio line 3" in result.notes[0]


@pytest.mark.parametrize("unit", ["token", "word"])
def test_tags_reach_the_projector_across_parts(export, tmp_path, unit):
    words = [(f"w{n}x", f"B-T{n}") for n in range(12)]
    (path := tmp_path / "a.bio").write_text("".join(f"{word} {tag}\n" for word, tag in words))
    run = export(path, unit=unit, max_length=12, layers="1")
    points = [point for point in read_metadata(run.path / "projector/layer_01.tsv") if point["special"] == "no"]
    assert len(run.rows) > 1
    assert list(dict.fromkeys((point["word"], point["tag"]) for point in points)) == words


def test_a_row_column_and_a_word_column_of_one_name_both_reach_the_projector(export, tmp_path):
    first = conllu(tmp_path / "a.conllu", "a", [("a", "DET")])
    first.write_text("# tag = of a\n" + first.read_text())
    (second := tmp_path / "b.bio").write_text("the B-X\n")
    points = read_metadata(export([first, second], layers="1").path / "projector/layer_01.tsv")
    assert (points[1]["upos"], points[1]["corpus_upos"], points[1]["corpus_tag"]) == ("DET", "of the row", "of a")
    assert points[4]["tag"] == "B-X"


def test_corpus_columns_named_like_ours_are_kept_under_another_name(export):
    plain = export(["a " * 9], max_length=8, layers="1")
    ours = {*plain.tokens.column_names, *plain.rows.column_names}
    ours |= set(read_metadata(plain.path / "projector/layer_01.tsv")[0])
    assert set(with_role(ours, Role.RESERVED)) == ours
    names = sorted(ours - {"text", "text_pair", "lang", "sentence_id"})
    run = export([{"text": "a " * 9} | {name: f"my {name}" for name in names}], max_length=8, layers="1")
    assert run.tokens.equals(plain.tokens)
    point = read_metadata(run.path / "projector/layer_01.tsv")[0]
    assert [point[f"corpus_{name}"] for name in names] == [f"my {name}" for name in names]


@pytest.mark.parametrize("pooling", ["mean", "first", "last"])
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_word_vectors_and_attention_equal_pooling_by_hand(export, tiny, family, pooling):
    texts = ["Quixotic zebras jump", "the Jazz bank", "a Q"]
    run, direct = export(texts, family, unit="word", pooling=pooling), Direct(tiny(family))
    for row, text in enumerate(texts):
        token_ids, vectors, attention = direct(text)
        pieces = direct.tokenizer.convert_ids_to_tokens(token_ids)
        heads = [not p.startswith("##") if family == "bert" else p[0] in "▁Ġ<" for p in pieces]
        groups = np.split(np.arange(len(pieces)), np.flatnonzero(heads[1:]) + 1)
        lettered = [[index for index in group if pieces[index] not in "▁Ġ"] for group in groups]
        chosen = {"mean": groups, "first": [g[:1] for g in lettered], "last": [g[-1:] for g in groups]}[pooling]
        own = run.tokens["row"].to_numpy() == row
        for layer in run.layers:
            expected = [vectors[layer][group].mean(0) for group in chosen]
            np.testing.assert_allclose(run.embeddings(layer)[own], expected, atol=1e-4)
        # Clark et al. 2019: sum over the key's pieces, and average over the query's.
        merged = np.array([[attention[:, :, query][..., key].sum(3).mean(2) for key in groups] for query in groups])
        for layer in (1, 3):
            np.testing.assert_allclose(run.attention(row, layer), merged[:, :, layer - 1].transpose(2, 0, 1), atol=1e-3)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_pud_keeps_its_words_under_xlnets_own_vocabulary(cut, corpora, language):
    path = corpora / f"ud/{language}_pud-ud-test.conllu"
    words = read_corpus(path, CorpusOptions()).words
    tokens = cut(path, hf.XLNetTokenizer.from_pretrained(corpora / "xlnet"), unit="word").tokens
    tokens = tokens.filter(~tokens["special"].to_numpy())
    for name in ("row", "start", "end", "upos"):
        assert tokens[name].to_pylist() == words[name].to_pylist()
