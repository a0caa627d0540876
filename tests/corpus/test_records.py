import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tb_export.errors import CorpusError


def test_json_values_stay_as_written(read):
    content = '{"text": "NA", "a": 1.50, "b": [1e3, "é"]}\n\n{"text": "007", "a": NaN, "c": true}\n'
    corpus = read("a.jsonl", content)
    assert corpus.rows.select(["text", "a", "b", "c"]).to_pydict() == {
        "text": ["NA", "007"],
        "a": ["1.50", ""],
        "b": ['[1e3,"é"]', ""],
        "c": ["", "true"],
    }
    assert corpus.where(1) == "a.jsonl line 3"


def test_an_indented_array_of_translations_is_read(read):
    corpus = read("a.json", json.dumps([{"translation": {"en": "Rain.", "de": "Regen."}}], indent=2))
    assert corpus.rows["lang"].to_pylist() == ["en", "de"]


@pytest.mark.parametrize("line", ['{"text": "cut', "5", '{"text": "\\ud83d"}', "[" * 100_000], ids=range(4))
def test_a_bad_record_is_refused_by_line(read, line):
    with pytest.raises(CorpusError, match="line 2"):
        read("a.jsonl", '{"text": "Fine."}\n' + line)


def test_a_list_is_not_exported_as_a_text(read):
    with pytest.raises(CorpusError, match="lists"):
        read("a.jsonl", '{"text": ["It", "rains"]}')


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(rows=st.lists(st.fixed_dictionaries({"text": st.text().filter(str.strip), "label": st.text()}), min_size=1))
def test_any_text_survives_json_lines(read, rows):
    content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    assert read("a.jsonl", content).rows.select(["text", "label"]).to_pylist() == rows


def test_parquet_columns_become_strings(read):
    file = io.BytesIO()
    columns = {"n": [1, None], "score": pa.array([0.1, float("nan")], pa.float32()), "tags": [["a"], None]}
    pq.write_table(pa.table({"text": pa.array(["A.", "B."]).dictionary_encode(), **columns}), file)
    corpus = read("a.parquet", file.getvalue())
    assert corpus.rows.select(list(columns)).to_pydict() == {
        "n": ["1", ""],
        "score": ["0.1", ""],
        "tags": ['["a"]', ""],
    }
    assert corpus.where(1) == "a.parquet row 2"


def test_a_workbook_is_read_as_it_looks(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Read me").write("A1", "Collected in spring.")
        sheet = book.add_worksheet("Data")
        sheet.write("B1", "Weather")
        sheet.write_row("B3", ["Lang", "Text", "n"])
        sheet.merge_range("B4:B5", "en")
        sheet.write_row("C4", ["It rains.", 12])
        sheet.write_row("C5", ["It snows.", "007"])
    corpus = read("a.xlsx", file.getvalue())
    assert corpus.rows.select(["lang", "n"]).to_pydict() == {"lang": ["en", "en"], "n": ["12", "007"]}
    assert corpus.where(1) == "a.xlsx row 5"
    assert "Read me" in corpus.notes[-1]
