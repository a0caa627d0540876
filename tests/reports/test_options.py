"""An option either bears on the chosen table or is refused."""

import contextlib
import json
from dataclasses import replace

import pytest

from tb_export import ExportError, cli
from tb_export.errors import NotApplicableError
from tb_export.options.report import ReportOptions
from tb_export.reports.catalogue import REPORTS
from tests.support.models import ENGLISH

# A table that reads one of these cannot be made.
IMPOSSIBLE = {"layer": "99", "row": 999, "head": 99, "by": "absent", "target": "absent", "train_lang": "tlh"}


def test_each_table_takes_just_the_options_that_it_reads(bilingual):
    usual, checked = ReportOptions(target="lang", against=bilingual.path), set()
    for name, report in REPORTS.items():
        with contextlib.suppress(NotApplicableError):
            report.table(bilingual, usual)
            read = set()
            for option, value in IMPOSSIBLE.items():
                try:
                    report.table(bilingual, replace(usual, **{option: value}))
                except ExportError:
                    read.add(option)
            assert read == set(report.takes) & set(IMPOSSIBLE), name
            checked.add(name)
    assert checked >= {"contextuality", "alignment", "lengths", "probe_errors", "compare_attention"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--relation obj", "--relation does not apply to the table contextuality. "),
        ("--table dimensions --standardised", "takes it: contextuality, words, word, occurrences."),
        ("--table words --label-map 0=no --output a.csv", "takes it: predictions, confusion, span_scores, steps."),
        ("--table cka --seed 3 --output a.xlsx", "takes it: probe, probe_labels, probe_confusion, probe_errors."),
        ("--table heads --head 1 --output a.png", "--head narrows the table heads, but not its figure"),
    ],
)
def test_an_unused_option_is_refused_with_the_tables_that_take_it(
    bilingual, capsys, monkeypatch, tmp_path, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert cli.run(["report", str(bilingual.path), *arguments.split()]) == 2
    output, error = capsys.readouterr()
    assert message in error and not output and not list(tmp_path.iterdir())


def test_a_whole_workbook_takes_any_option(bilingual, tmp_path):
    assert cli.run(["report", str(bilingual.path), "--layer=2", "--by=lang", f"--output={tmp_path}/a.xlsx"]) == 0


def test_compare_refuses_by_its_own_names_for_the_tables(bilingual, capsys):
    pair = ["compare", str(bilingual.path), str(bilingual.path)]
    assert cli.run([*pair, "--layer", "2"]) == 0
    assert cli.run([*pair, "--table", "cka", "--layer", "2"]) == 2
    assert capsys.readouterr().err.endswith("takes it: words, rows, attention.\n")
    assert cli.run([*pair, "--head", "1"]) == 2


def test_a_series_folder_gives_its_steps(export, capsys, tmp_path):
    runs = {step: export(ENGLISH, name="tuning", step=step) for step in (20, 100)}
    command, path = ["report", str(runs[20].path.parent)], tmp_path / "steps.json"
    assert cli.run([*command, "--table", "steps", "--layer", "2", "--output", str(path)]) == 0
    expected = [(step, run.contextuality().to_pylist()[3]["anisotropy"]) for step, run in runs.items()]
    assert [(line["step"], line["anisotropy"]) for line in json.loads(path.read_text())] == expected
    assert cli.run(command) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["step", *["20"] * 5, *["100"] * 5]
    assert cli.run([*command, "--table", "heads"]) == 2
    assert f"one snapshot, such as {runs[100].path}" in capsys.readouterr().err
