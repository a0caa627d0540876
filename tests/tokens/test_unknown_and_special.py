"""Some tokenizers name one token both as unknown and as the start or the end."""

import pytest
import transformers as hf

from tb_export.schema.kinds import Kind
from tests.support.models import byte_level_bpe, wordpiece_vocabulary


def flagged(result):
    tokens = (token for token in result.tokens.to_pylist() if token["special"] or token["unknown"])
    return [(token["token"], token["special"], token["unknown"], token["typed"]) for token in tokens]


@pytest.mark.parametrize(
    "names", [{}, {"eos_token": "<|im_end|>"}, {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}]
)
def test_a_typed_end_of_text_is_special_whatever_else_starts_and_ends(cut, names):
    tokenizer = hf.GPT2Tokenizer(**byte_level_bpe(["<|endoftext|>", "<|im_start|>", "<|im_end|>"]), **names)
    result = cut(["The bank<|endoftext|>鰯 opened"], tokenizer)
    assert flagged(result) == [("<|endoftext|>", True, False, True)]
    assert result.tokens.filter(result.tokens["special"])["kind"].to_pylist() == [Kind.SEPARATOR]
    assert not flagged(cut(["The bank<|endoftext|>"], tokenizer, plain_specials=True))


def test_smollm2_reads_a_typed_end_of_text(cut, pretrained):
    tokenizer = hf.AutoTokenizer.from_pretrained(pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"))
    assert flagged(cut(["It rains.<|endoftext|>It snows."], tokenizer)) == [("<|endoftext|>", True, False, True)]


@pytest.mark.parametrize("unit", ["token", "word"])
@pytest.mark.parametrize("shared", ["[CLS]", "[SEP]"])
def test_the_same_token_is_unknown_where_it_stands_for_unreadable_text(cut, shared, unit):
    tokenizer = hf.BertTokenizer(vocab=wordpiece_vocabulary(), unk_token=shared)
    assert flagged(cut([f"a 鰯 b {shared} c"], tokenizer, unit=unit)) == [
        ("[CLS]", True, False, False),
        (f"{shared}:鰯" if unit == "token" else "鰯", False, True, False),
        (shared, True, False, True),
        ("[SEP]", True, False, False),
    ]


def test_a_typed_unknown_token_with_no_other_use_stays_unknown(cut):
    assert flagged(cut(["a <unk> b"], "roberta"))[1] == ("<unk>", False, True, True)
