"""Nothing in a corpus or an argument steers the terminal or forges a line."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tb_export import cli
from tb_export.base.wording import visible
from tests.support.models import ENGLISH

AWKWARD = "en\x1b[2J\x07\x9b\tx\nforged"
SHOWN = "en␛[2J␇\\x9b␉x␊forged"


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "awkward.jsonl"
    rows = ({"text": text, "lang": AWKWARD if n % 3 else "fr"} for n, text in enumerate(ENGLISH))
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def printed(capsys, arguments, status=0):
    capsys.readouterr()
    assert cli.run([str(argument) for argument in arguments]) == status
    output, messages = capsys.readouterr()
    assert all(line.isprintable() and not line.startswith("forged") for line in (output + messages).split("\n"))
    return output, messages


def test_the_dry_run_and_the_summary(tiny, corpus, tmp_path, capsys):
    command = ["--model", tiny("gpt2"), corpus, "--logdir", tmp_path / "runs", "--no-checkpoint"]
    assert SHOWN in printed(capsys, [*command, "--dry-run"])[0]
    assert SHOWN in printed(capsys, command)[0]


def test_the_commands_that_read_a_run(export, corpus, capsys):
    run = export(corpus, layers="1")
    assert SHOWN in run.summary()
    assert all(SHOWN in stream for stream in printed(capsys, ["probe", run.path, "--target", "lang"]))
    assert SHOWN in printed(capsys, ["report", run.path, "--by", "lang"])[0]
    assert SHOWN in printed(capsys, ["neighbours", run.path, "bank"])[0]
    assert SHOWN in printed(capsys, ["probe", run.path, "--target", "lang", "--test-lang", "de"], 2)[1]


@pytest.mark.parametrize("command", [["report"], ["compare", "a"], ["ablate", "--model", "a"]])
def test_errors(capsys, command):
    assert SHOWN in printed(capsys, [*command, AWKWARD], 2)[1]


@given(st.text(st.characters(categories=["Cc", "Zl", "Zp", "Cs"]) | st.characters()), st.booleans())
def test_any_text_becomes_one_line_without_control_characters(text, pictures):
    shown = visible(text, pictures)
    assert not {unicodedata.category(character) for character in shown} & {"Cc", "Zl", "Zp", "Cs"}
    assert len(shown) >= len(text) and visible(shown) == shown


def test_writing_of_any_script_is_left_alone():
    text = "銀行 می\u200cخواهم שלום\u200f 👩\u200d🔬 e\u0301\xa0\\n"
    assert visible(text) == text
