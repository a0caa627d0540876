import shutil

import numpy as np
import pytest
import torch

from tb_export.cli import run as command_line
from tb_export.errors import CorpusError, ModelError
from tests.support.models import ENGLISH, Direct
from tests.tokens.views import SCHEMES, column, ids, own_tokens

LONG = " ".join(ENGLISH)


@pytest.mark.parametrize("family", SCHEMES)
def test_a_long_row_is_split_at_spaces_and_loses_nothing(cut, tokenizer_of, family):
    result, tokenizer = cut(["a", LONG, "the"], family, limit=40), tokenizer_of(family)
    parts = result.rows.to_pylist()[1:-1]
    assert "".join(part["text"] for part in parts) == LONG
    assert all(part["text"].endswith(" ") for part in parts[:-1])
    assert [(part["sentence_id"], part["part"]) for part in parts] == [("1", n) for n in range(len(parts))]
    assert max(map(len, ids(result))) <= 40
    own = [token for row in ids(result)[1:-1] for token in row if token not in tokenizer.all_special_ids]
    assert own == tokenizer(LONG, add_special_tokens=False)["input_ids"]
    assert column(result, "source") == column(cut(["a", LONG, "the"], family, limit=10_000), "source")
    assert result.notes == ("Split into parts of at most 40 tokens: 1 row (item 2).",)


def test_a_word_longer_than_the_limit_is_split_between_characters(cut):
    result = cut(["ḁ" * 20], "gpt2", limit=8)  # three bytes each
    assert set(result.rows["text"].to_pylist()) == {"ḁḁ"}
    assert set(column(result, "source")) == {"ḁ"}


@pytest.mark.parametrize(("family", "before", "after"), [("bert", 1, 1), ("xlnet", 0, 2), ("gpt2", 0, 0)])
def test_a_parts_vectors_are_the_models_on_its_ids(export, tiny, family, before, after):
    run, direct = export([LONG], family, max_length=64), Direct(tiny(family))
    whole = direct.tokenizer(LONG)["input_ids"]
    body = whole[before : len(whole) - after]
    for row, length in enumerate(np.bincount(run.tokens["row"].to_numpy())):
        size = length - before - after
        part, body = whole[:before] + body[:size] + whole[len(whole) - after :], body[size:]
        types = {"token_type_ids": torch.tensor([[0] * (length - 1) + [2]])} if family == "xlnet" else {}
        expected = direct.model(torch.tensor([part]), **types).last_hidden_state[0].detach()
        np.testing.assert_allclose(run.embeddings(3)[run.tokens["row"].to_numpy() == row], expected, atol=1e-4)
    assert not body
    assert "Split into parts of at most 64 tokens" in run.summary()


@pytest.mark.parametrize("family", ["xlnet", "roberta"])
def test_the_default_limit_is_the_models_or_512(export, family):
    exact = "a" + " a" * 509
    run = export([exact, exact + " a"], family, layers="1")
    assert np.bincount(run.tokens["row"].to_numpy()).tolist() in ([512, 257, 258], [512, 258, 257])


def test_max_length_cannot_pass_the_models_limit(export):
    with pytest.raises(ModelError, match="reads at most 512"):
        export(max_length=513)


def test_a_long_pair_is_refused_by_line(cut, tmp_path):
    (path := tmp_path / "pairs.tsv").write_text(f"text_a\ttext_b\na\tb\n\n{LONG}\tb\n", "utf-8")
    with pytest.raises(CorpusError, match=r"pairs.tsv line 4 .* `truncate_pairs=True`"):
        cut(path, limit=40)


@pytest.mark.parametrize(("first", "second"), [(30, 3), (3, 30), (30, 40)])
@pytest.mark.parametrize("family", ["bert", "xlnet", "roberta"])
def test_truncating_one_piece_words_equals_longest_first(cut, tokenizer_of, family, first, second):
    text, pair = " ".join(["a"] * first), " ".join(["a"] * second)
    result = cut([{"text": text, "text_pair": pair}], family, limit=20, truncate_pairs=True)
    assert ids(result) == [tokenizer_of(family)(text, pair, truncation="longest_first", max_length=20)["input_ids"]]
    assert result.notes == ("Truncated to 20 tokens: 1 row (item 1).",)


def test_truncating_drops_whole_words(cut):
    result = cut([{"text": "QQQQ " * 9, "text_pair": "a"}], limit=14, truncate_pairs=True, unit="word")
    assert column(result, "source") == ["QQQQ", "QQQQ", "a"]


TYPED = [
    *((family, token) for family in ("bert", "offsetless") for token in ("[MASK]", "[SEP]", "[UNK]")),
    *(("xlnet", token) for token in ("<sep>", "<eop>", "<unk>")),
    *(("roberta", token) for token in ("<mask>", "<unk>")),
    ("xlm-roberta", "</s>"),
    ("gpt2", "<|endoftext|>"),
]


@pytest.mark.parametrize(("family", "token"), TYPED)
def test_typed_special_tokens_are_honoured_flagged_and_counted(cut, tokenizer_of, family, token):
    text = f"a {token} the{token}."
    result = cut(["a", text], family)
    assert ids(result)[1] == tokenizer_of(family)(text)["input_ids"]
    typed = [piece for piece in own_tokens(result) if piece["typed"]]
    assert [(piece["token"], piece["source"], piece["word"]) for piece in typed] == [(token, token, token)] * 2
    assert f"2 × {token}" in result.notes[0] and "(item 2)" in result.notes[0]


@pytest.mark.parametrize(("family", "token"), TYPED)
def test_plain_specials_reads_them_as_text(cut, tokenizer_of, family, token):
    text, tokenizer = f"{token} a {token}", tokenizer_of(family)
    result = cut([text], family, plain_specials=True)
    assert tokenizer.convert_tokens_to_ids(token) not in column(result, "token_id")
    assert "".join(column(result, "source")) == text.replace(" ", "")
    assert not result.notes


@pytest.mark.parametrize(
    ("family", "typed", "bare"),
    [
        ("bert", "[CLS] a bank [SEP]", ["a bank"]),
        ("bert", "[CLS]a", ["a"]),
        ("bert", "[CLS] a [SEP] the [SEP] ", ["a", "the"]),
        ("offsetless", "[CLS] a [SEP]", ["a"]),
        ("roberta", "<s>a bank</s>", ["a bank"]),
        ("xlnet", "a <sep> <cls>", ["a"]),
        ("xlnet", "a <sep> <sep>", ["a", " "]),
    ],
)
def test_a_typed_frame_is_not_doubled(cut, tokenizer_of, family, typed, bare):
    result = cut([typed], family)
    assert ids(result) == [tokenizer_of(family)(*bare)["input_ids"]]
    assert column(result, "source")[0] == "a"
    assert "not doubled: 1 row" in result.notes[0]


def test_rows_with_no_tokens_are_reported_by_line_and_shift_no_label(cut, tmp_path):
    (path := tmp_path / "a.tsv").write_text("text\tlabel\n\u200b\tA\nthe\tB\n[CLS] [SEP]\tC\na\tD\n\u200b\tE", "utf-8")
    result = cut(path)
    assert [(word["token"], result.rows["label"][word["row"]].as_py()) for word in own_tokens(result)] == [
        ("the", "B"),
        ("a", "D"),
    ]
    assert result.notes[0] == "Left out, with no tokens: 3 rows (a.tsv line 2, a.tsv line 4, a.tsv line 6)."
    with pytest.raises(CorpusError, match="no tokens in any row"):
        cut(["\u200b"])


def test_rows_stay_aligned_in_a_corpus_of_many_chunks(cut):
    texts = [f"{n} " + "a " * (n % 5) + " " * 2000 if n % 7 else "\u200b" for n in range(400)]
    result = cut(texts, unit="word")
    assert result.rows["text"].to_pylist() == [text for text in texts if text != "\u200b"]
    assert column(result, "source") == column(result, "token") == "".join(texts).replace("\u200b", "").split()


def test_mecab_survives_a_very_long_row(cut, tokenizer_of):
    sentence, count = "京都は鰯の都だ。", 125_000
    result = cut([{"text": sentence * count}], "mecab", limit=702)
    own = result.inputs["id"][~result.tokens["special"].to_numpy()]
    assert own.tolist() == tokenizer_of("mecab")(sentence, add_special_tokens=False)["input_ids"] * count
    last = result.tokens[-3:].to_pylist()[0]
    assert result.rows["text"][-1].as_py()[last["start"] : last["end"]] == "だ"


@pytest.mark.parametrize(("family", "unit"), [("bert", "bank "), ("gpt2", "Q")])
def test_a_row_of_a_million_characters_gives_tables_of_bounded_size(cut, family, unit):
    text = unit * (1_000_000 // len(unit))
    result = cut([{"text": text}], family)
    assert "".join(result.rows["text"].to_pylist()) == text
    assert np.diff(result.input_offsets).max() <= 512
    assert result.tokens.nbytes + result.rows.nbytes < 200 * len(text)


def test_a_dry_run_shows_rows_and_disk_without_weights(tiny, tmp_path, capsys):
    model, corpus = tmp_path / "model", tmp_path / "a.tsv"
    shutil.copytree(tiny("bert"), model, ignore=shutil.ignore_patterns("*.safetensors"))
    corpus.write_text("text\tlang\nthe bank [MASK] 鰯\ten\n" + "a " * 600 + "\ten\n", "utf-8")
    assert command_line(["--model", str(model), str(corpus), "--logdir", str(tmp_path / "runs"), "--dry-run"]) == 0
    shown = capsys.readouterr().out
    for fact in (
        "text in 'text'",
        "[CLS] the bank [MASK] [UNK]:鰯 [SEP]",
        "B needed",
        "Split into parts",
        "1 × [MASK]",
    ):
        assert fact in shown
    assert not (tmp_path / "runs").exists()
