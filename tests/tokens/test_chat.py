import itertools
import json

import numpy as np
import pyarrow as pa
import pytest
import tokenizers
import torch
import transformers as hf

import tb_export
from tests.support.models import byte_level_bpe, save_model

# It writes the start token itself, trims contents, drops reasoning and has a system prompt of its own.
TEMPLATE = (
    "{{ bos_token }}{% if messages[0].role != 'system' %}<|turn|>system\nHelp the user.<|end|>\n{% endif %}"
    "{% for message in messages if message.role != 'critic' %}"
    "{% if message.role == 'narrator' %}{{ raise_exception('No such role') }}{% endif %}"
    "<|turn|>{{ message.role }}\n{{ message.content.split('</think>')[-1] | trim }}<|end|>\n{% endfor %}"
)
CHATS = [
    [{"role": "user", "content": "user"}, {"role": "assistant", "content": " Help the 銀行.\n"}],
    [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Name a river bank."},
        {"role": "assistant", "content": "<think>Hm.</think>The left one."},
    ],
]
SPOKEN = [
    [("user", "user"), ("assistant", "Help the 銀行.")],
    [("system", "Be brief."), ("user", "Name a river bank."), ("assistant", "The left one.")],
]


@pytest.fixture(scope="module")
def chatty(tmp_path_factory):
    """Its tokenizer adds a start token, as Llama's does."""
    folder = save_model("llama", tmp_path_factory.mktemp("chatty"), num_key_value_heads=4)
    backend = hf.GPT2Tokenizer(**byte_level_bpe(["<s>", "<|endoftext|>"])).backend_tokenizer
    backend.add_special_tokens(["<|turn|>", "<|end|>"])
    backend.post_processor = tokenizers.processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def export(tmp_path):
    return lambda model, corpus=CHATS, **options: tb_export.export(
        model, corpus, tmp_path / "runs", checkpoint=False, layers="last", **options
    )


def turns(run, row):
    text = run.rows["text"][row].as_py()
    tokens = [token for token in run.tokens.to_pylist() if token["row"] == row]
    groups = ((role, list(group)) for role, group in itertools.groupby(tokens, lambda token: token["role"]))
    return [(role, text[own[0]["start"] : own[-1]["end"]]) for role, own in groups if role != "template"]


def test_the_model_reads_what_the_template_gives(export, chatty):
    run = export(chatty)
    tokenizer = hf.AutoTokenizer.from_pretrained(chatty)
    expected = tokenizer.apply_chat_template(CHATS)["input_ids"]
    assert run.tokens["token_id"].to_pylist() == expected[0] + expected[1]
    assert expected[0].count(tokenizer.bos_token_id) == 1 == tokenizer("a")["input_ids"].count(tokenizer.bos_token_id)
    with torch.no_grad():
        vectors = hf.AutoModel.from_pretrained(chatty)(torch.tensor(expected[:1])).last_hidden_state[0]
    np.testing.assert_allclose(run.embeddings(3)[: len(vectors)], vectors, atol=1e-4)
    assert run.rows.column_names == ["row", "sentence_id", "lang", "text", "text_pair"]
    assert "typed" not in run.summary()


@pytest.mark.parametrize("unit", ["token", "word"])
def test_each_token_has_the_role_of_its_message(export, chatty, unit):
    run = export(chatty, unit=unit)
    assert [turns(run, row) for row in (0, 1)] == SPOKEN


def test_a_conversation_in_parts_keeps_its_ids_and_roles(export, chatty):
    whole, split = export(chatty), export(chatty, max_length=16)
    assert len(split.rows) > 4
    assert split.tokens.select(["token_id", "role"]) == whole.tokens.select(["token_id", "role"])


def test_other_layouts_give_the_same_tokens(export, chatty, tmp_path):
    names = {"user": "human", "assistant": "gpt", "system": "System "}
    shared = [{"conversations": [{"from": names[m["role"]], "value": m["content"]} for m in chat]} for chat in CHATS]
    parts = [[message | {"content": [{"type": "text", "text": message["content"]}]} for message in c] for c in CHATS]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"messages": chat, "role": "test"}) for chat in CHATS))
    expected = export(chatty).tokens
    for corpus in (shared, parts, pa.table({"messages": CHATS}), tmp_path / "a.jsonl"):
        run = export(chatty, corpus)
        assert run.tokens == expected
    assert run.rows["corpus_role"].to_pylist() == ["test"] * 2


def test_a_message_that_the_template_skips_is_reported(export, chatty):
    run = export(chatty, [CHATS[1], [*CHATS[0], {"role": "critic", "content": "Too short."}]])
    assert "leaves out a whole message in 1 row (item 2)" in run.summary()
    assert turns(run, 1) == SPOKEN[0]


def test_without_a_template_the_contents_are_read_and_the_summary_says_so(export, tiny):
    run = export(tiny("bert"))
    assert run.rows["text"][0].as_py() == "user\n Help the 銀行.\n"
    assert turns(run, 0) == SPOKEN[0]
    assert run.tokens["role"][0].as_py() == "template"
    assert "No chat template" in run.summary()


@pytest.mark.parametrize(
    ("message", "options", "error"),
    [
        ({"role": "narrator", "content": "Later."}, {}, "refuses item 2: No such role"),
        ({"role": "user", "content": [{"type": "image"}]}, {}, "item 2 is not a conversation of texts"),
        ({"role": "user", "text": "Hello."}, {}, "item 2 is not a conversation"),
        ({"role": "user", "content": "Hello."}, {"plain_specials": True}, "would change"),
    ],
)
def test_what_cannot_be_written_out_is_refused(export, chatty, message, options, error):
    with pytest.raises(tb_export.ExportError, match=error):
        export(chatty, [CHATS[0], [message]], **options)
