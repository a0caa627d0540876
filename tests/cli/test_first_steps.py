"""What someone new to the commands is likely to type."""

import json

import pytest

import tb_export
from tb_export import cli
from tests.support.models import save_classifier


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export --model m corpus.tsv", "An export needs no command"),
        ("reprot runs/a", "Did you mean tb-export report?"),
        ("neighbors runs/a bank", "Did you mean tb-export neighbours?"),
        ("probe runs/a", "See tb-export probe --help."),
        ("corpus.tsv", "See tb-export --help."),
        ("report", "Name the folder of a run"),
    ],
)
def test_a_wrong_command_line_points_to_the_right_one(arguments, message, capsys):
    assert cli.run(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_tables_are_listed_without_a_run(capsys):
    assert cli.run(["report", "--table", "list"]) == 0
    assert "contextuality" in capsys.readouterr().out.split()


def test_neighbours_say_when_a_filter_leaves_none(bilingual, capsys):
    assert cli.run(["neighbours", str(bilingual.path), "--row", "0", "--where", "lang=fr"]) == 0
    assert "Nothing is left to compare with" in capsys.readouterr().err


def test_the_heads_table_follows_layer_and_head(bilingual, tmp_path):
    command, every = ["report", str(bilingual.path), "--table", "heads"], bilingual.heads().to_pylist()
    for chosen in ({"layer": "2"}, {"head": 2}, {"layer": "2", "head": 1}):
        flags = [f"--{name}={value}" for name, value in chosen.items()]
        assert cli.run([*command, *flags, "--output", str(tmp_path / "heads.json")]) == 0
        expected = [line for line in every if chosen.items() <= line.items()]
        assert json.loads((tmp_path / "heads.json").read_text()) == expected != []
    assert cli.run([*command, "--layer=2", "--output", str(tmp_path / "heads.svg")]) == 2  # the maps show every head
    assert cli.run([*command, "--head=99"]) == 2


def test_small_gradients_keep_their_digits(tmp_path):
    save_classifier("bert", tmp_path / "model")
    run = tb_export.export(tmp_path / "model", ["The bank closed."], logdir=tmp_path / "runs", gradients=True)
    cells = run.top_attended(0, 1, 1, gradients=True)["top_1"].to_pylist()
    peaks = run.gradients(0, 1)[0].max(1)
    shown = [float(cell.rpartition("(")[2].rstrip(")")) for cell in cells if cell]
    assert shown
    assert shown == pytest.approx(peaks[peaks > 0].tolist(), rel=0.01)


def test_one_of_a_thing_is_singular(export, capsys):
    run = export(["The bank closed.", "It rains."], limit=1, layers="1", step=0)
    assert "limited to 1 row\n" in run.summary() and ", 1 row, " in repr(run)
    texts = ["a bank", "the river", "the bank", "a river", "the station"]
    run = export([{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(texts)])
    assert cli.run(["probe", str(run.path), "--target", "label"]) == 0
    assert "Trained on 4 rows, and tested on 1 from 1 other sentence. " in capsys.readouterr().err
