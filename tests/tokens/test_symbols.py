"""XLNet's and ALBERT's SentencePiece files name some punctuation as symbols, which transformers 5.17 calls special."""

import json

import sentencepiece
import transformers as hf

import tb_export
from tests.support.models import ENGLISH, save_model, train_sentencepiece

TEXT = "The bank (a well-known one) opened."


def xlnet_with_symbols(folder):
    save_model("xlnet", folder)
    symbols = {"control_symbols": ["<cls>", "<sep>", "<pad>", "<mask>"], "user_defined_symbols": ["<eop>", *".()-"]}
    train_sentencepiece(folder / "spiece.model", ENGLISH, **symbols)
    return folder


def test_a_sentencepiece_file_cuts_as_sentencepiece_does(tmp_path):
    folder = xlnet_with_symbols(tmp_path / "xlnet")
    tokens = tb_export.export(folder, [TEXT], tmp_path / "runs", checkpoint=False).tokens
    expected = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model")).encode(TEXT)
    assert tokens["token_id"].to_pylist()[:-2] == expected
    assert tokens["special"].to_pylist() == [False] * len(expected) + [True, True]


def test_a_saved_tokenizer_that_calls_them_special_keeps_its_cuts_but_is_not_believed(tmp_path):
    folder = xlnet_with_symbols(tmp_path / "xlnet")
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens([hf.AddedToken(".", special=False, normalized=False)])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<e1>"]})
    tokenizer.save_pretrained(folder)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"extra_special_tokens": [".", "<e1>"]}))
    saved = hf.AutoTokenizer.from_pretrained(folder)
    assert "." in saved.all_special_tokens

    for given in (None, saved):
        tokens = tb_export.export(folder, ["<e1> 3.50"], tmp_path / "runs", tokenizer=given, checkpoint=False).tokens
        assert tokens["token_id"].to_pylist() == saved("<e1> 3.50")["input_ids"]
        assert tokens.filter(tokens["special"])["token"].to_pylist() == ["<e1>", "<sep>", "<cls>"]
