"""Reports of a corpus with control characters, and workbooks whose options fit only some sheets."""

from xml.etree import ElementTree

import openpyxl
import pytest

from tb_export import cli
from tb_export.reports.catalogue import REPORTS
from tests.support.models import ENGLISH

AWKWARD = "en\x1b[2J\x07\nx\uffff"


def write(run, path, arguments):
    return cli.run(["report", str(run.path), *arguments.split(), "--output", str(path)])


@pytest.fixture
def awkward(export):
    rows = [{"text": f"a\x1b {text}", "lang": AWKWARD if n % 2 else "fr"} for n, text in enumerate(ENGLISH)]
    return export(rows, "gpt2", unit="word", layers="1")


@pytest.mark.parametrize(
    ("arguments", "label"),
    [
        ("--by lang", r"lang = en\x1b[2J\x07\nx\uffff"),
        ("--table probe_confusion --target lang", r"en\x1b[2J\x07\nx\uffff"),
        ("--table probe_labels --target lang", r"en\x1b[2J\x07\nx\uffff"),
        ("--table attention", r"\x1b"),
    ],
)
def test_a_chart_is_well_formed_and_shows_control_characters(awkward, tmp_path, arguments, label):
    assert write(awkward, tmp_path / "a.svg", arguments) == 0
    texts = ElementTree.parse(tmp_path / "a.svg").iter("{http://www.w3.org/2000/svg}text")
    assert any(text.text.endswith(label) for text in texts)


def test_a_workbook_shows_control_characters(awkward, tmp_path):
    assert write(awkward, tmp_path / "a.xlsx", "--table contextuality --by lang") == 0
    assert {cell.value for cell in openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]} == {
        "fr",
        "en␛[2J␇␊x\\uffff",
    }


@pytest.mark.parametrize(
    ("settings", "arguments", "sheet", "reason", "filled"),
    [
        ({}, "--layer lookup", "heads", "no attention at layer lookup", "words"),
        ({}, "--layer 0 --head 2 --rollout", "attention", "no attention at layer 0", "words"),
        ({"layers": "3"}, "--layer 2", "words", "no layer 2", "heads"),
        ({"attention_budget": 0}, "--row 1", "attention", "--attention-budget", "heads"),
    ],
)
def test_a_sheet_that_the_options_do_not_fit_holds_the_reason(
    export, tmp_path, settings, arguments, sheet, reason, filled
):
    assert write(export(ENGLISH, **settings), tmp_path / "a.xlsx", arguments) == 0
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert workbook.sheetnames == list(REPORTS)
    assert workbook[sheet]["A1"].value == "note" and reason in workbook[sheet]["A2"].value
    assert workbook[filled].max_row > 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--layer 99", "no layer 99"),
        ("--row 999", "no row 999"),
        ("--layer lookup --head 99", "no head 99"),
        ("--layer lookup --by absent", "no column 'absent'"),
        ("--target absent", "no column 'absent'"),
        ("--target lang --train-lang tlh", "language 'tlh'"),
    ],
)
def test_a_value_that_fits_no_sheet_is_an_error(bilingual, tmp_path, capsys, arguments, message):
    assert write(bilingual, tmp_path / "a.xlsx", arguments) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "a.xlsx").exists()
