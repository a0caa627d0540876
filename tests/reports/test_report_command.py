import csv
import io
import json
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pytest
from PIL import Image

import tb_export
from tb_export import cli
from tb_export.cli.terminal import print_table
from tb_export.reports.spreadsheets import csv_bytes
from tests.support.models import ENGLISH

HOSTILE = ["=1+1", "<img src=x>", "$a^$"]
TABLES = {
    "contextuality": lambda run: run.contextuality(spread=True),
    "words": lambda run: run.words(),
    "dimensions": lambda run: run.dimensions(),
    "heads": lambda run: run.heads(),
    "attention": lambda run: run.top_attended(0),
}


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """Given words are kept whole, so each hostile string is one token."""
    folder = tmp_path_factory.mktemp("reports")
    sentences = [[*HOSTILE, *text.split()] for text in ENGLISH[:6]]
    blocks = ["".join(f"{n}\t{word}" + "\t_" * 8 + "\n" for n, word in enumerate(words, 1)) for words in sentences]
    (folder / "words.conllu").write_text("\n".join(blocks) + "\n")
    return tb_export.export(tiny("bert"), folder / "words.conllu", folder / "runs", unit="word", checkpoint=False)


@pytest.fixture
def report(run, tmp_path):
    def write(form, *arguments, run=run):
        path = tmp_path / "new" / f"report.{form}"
        assert cli.run(["report", str(run.path), "--output", str(path), *arguments]) == 0
        return path

    return write


def svg_texts(path):
    return [text.text for text in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize("name", TABLES)
def test_json_and_csv_hold_the_numbers_of_the_python_api(run, report, name):
    expected = TABLES[name](run).to_pylist()
    assert json.loads(report("json", "--table", name).read_text("utf-8")) == expected
    lines = csv.DictReader(io.StringIO(report("csv", "--table", name).read_text("utf-8-sig")))
    as_text = [{key: "" if cell is None else str(cell) for key, cell in line.items()} for line in expected]
    assert [{key: cell.removeprefix("'") for key, cell in line.items()} for line in lines] == as_text


def test_a_workbook_holds_every_table_and_no_formula(run, report):
    workbook = openpyxl.load_workbook(report("xlsx"))
    for name, table in TABLES.items():
        header, *lines = workbook[name].values
        for line, expected in zip(lines, table(run).to_pylist(), strict=True):
            assert dict(zip(header, line, strict=True)) == pytest.approx(expected)
    cells = [cell for sheet in workbook for line in sheet for cell in line]
    assert {cell.data_type for cell in cells if cell.value in HOSTILE} == {"s"}
    assert all(cell.data_type != "f" for cell in cells)


def test_csv_quotes_what_a_spreadsheet_would_evaluate_and_nothing_else():
    formulas, harmless = ["=1+1", "+a", "-a", "@a", " =a", "\tx"], ["-", "=", "-1.5", "a=b", "<img src=x>", "銀行"]
    lines = csv.reader(io.StringIO(csv_bytes(pa.table({"token": formulas + harmless})).decode("utf-8-sig")))
    assert [cell for (cell,) in lines] == ["token", *(f"'{cell}" for cell in formulas), *harmless]


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("contextuality", ["anisotropy", "MEV (centred)", "lookup"]),
        ("words", HOSTILE),
        ("dimensions", ["anisotropy", "layer"]),
        ("heads", ["entropy", "separator"]),
        ("attention", [*HOSTILE, "query", "key"]),
    ],
)
def test_charts_are_labelled_with_text(report, name, labels):
    assert set(labels) <= set(svg_texts(report("svg", "--table", name)))


def test_the_two_ends_of_a_short_list_of_words_do_not_repeat_each_other(run, report):
    texts = svg_texts(report("svg", "--table", "words"))
    assert sum(texts.count(token) for token in run.words()["token"].to_pylist()) <= len(run.words()) + 1


def test_a_chart_as_png(report):
    image = Image.open(report("png", "--table", "attention", "--layer", "2", "--head", "1", "--unusual"))
    assert image.format == "PNG"
    assert len(image.getcolors(10**6)) > 100


def test_options_reach_the_analysis(run, report):
    written = report("json", "--table", "attention", "--row", "2", "--layer", "3", "--head", "2", "--hide-special")
    assert json.loads(written.read_text()) == run.top_attended(2, 3, 2, hide_special=True).to_pylist()
    written = report("json", "--by", "lang", "--standardised")
    assert json.loads(written.read_text()) == run.contextuality("lang", True, spread=True).to_pylist()


def test_a_run_of_one_row_and_no_maps_still_has_a_workbook_and_charts(export, report):
    run = export(["the bank"], attention_budget=0)
    workbook = openpyxl.load_workbook(report("xlsx", run=run))
    assert "--attention-budget" in workbook["attention"]["A2"].value
    for name in ("contextuality", "dimensions"):
        assert "layer" in svg_texts(report("svg", "--table", name, run=run))


def test_the_terminal_gets_a_table_and_the_reasons_for_its_gaps(run, capsys):
    assert cli.run(["report", str(run.path)]) == 0
    output, notes = capsys.readouterr()
    header, lookup, *_, last = (line.split() for line in output.splitlines())
    assert last[:2] == ["3", f"{run.contextuality()['anisotropy'][-1].as_py():.4f}"]
    assert lookup[header.index("mev_centred")] == "-"
    assert "no centred MEV" in notes


def test_a_token_cannot_steer_the_terminal_or_shift_its_columns(capsys):
    print_table(pa.table({"token": ["\x1b[2J", "銀行", "[b]"], "n": [1, 2, 3]}))
    assert capsys.readouterr().out.splitlines() == ["token  n", "␛[2J   1", "銀行   2", "[b]    3"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--table", "nothing"], "Choose from"),
        (["--output", "report.doc"], ".xlsx"),
        (["--table", "words", "--layer", "9"], "no layer 9"),
        (["--table", "attention", "--row", "99"], "no row 99"),
        (["--by", "nothing"], "no column"),
    ],
)
def test_mistakes_exit_with_2_and_a_remedy(run, capsys, arguments, message):
    assert cli.run(["report", str(run.path), *arguments]) == 2
    assert message in capsys.readouterr().err
