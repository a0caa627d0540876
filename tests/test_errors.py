"""An error names an option as the caller would write it: an argument in Python, and a flag on the command line."""

import dataclasses
import re

import pytest

import tb_export
from tb_export import cli
from tb_export.options.ablate import AblateOptions
from tb_export.options.export import ExportOptions
from tests.support.models import EXAMPLES


def test_the_same_mistake_in_python_and_on_the_command_line(export, tiny, capsys):
    with pytest.raises(tb_export.ExportError, match=r"^`max_length` is 3\. Give 8"):
        export(max_length=3)
    assert cli.run(["--model", str(tiny("bert")), str(EXAMPLES / "pairs.tsv"), "--max-length", "3"]) == 2
    assert "--max-length is 3. Give 8" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("Pass --header or --no-header.", "Pass `header=True` or `header=False`."),
        ("Use --store float32 (--max-points).", 'Use `store="float32"` (`max_points`).'),
        ("The model's cell 'a --b' needs --lang.", "The model's cell 'a --b' needs `lang`."),
        ("Use --limit, or run: tb-export --model A x.tsv", "Use `limit`, or run: tb-export --model A x.tsv"),
        ("No file a--b.tsv, and no dash -- here.", "No file a--b.tsv, and no dash -- here."),
    ],
)
def test_only_flags_are_rewritten(message, in_python):
    assert str(tb_export.ExportError(message)) == in_python


def test_every_switch_is_shown_with_its_value():
    for field in (*dataclasses.fields(ExportOptions), *dataclasses.fields(AblateOptions)):
        shown = str(tb_export.ExportError(f"--{field.name.replace('_', '-')}"))
        assert shown == (f"`{field.name}=True`" if re.search(r"\bbool\b", str(field.type)) else f"`{field.name}`")
