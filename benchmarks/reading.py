"""How fast each corpus format is read, and how the time grows with ten times the input.

Each time stands beside a bare reading of the same file (the `csv` or `json` module, or the format's library), which
checks nothing and builds no corpus. A row of CoNLL-U or BIO is one word.
"""

import csv
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from python_calamine import CalamineWorkbook

from benchmarks.inputs import Inputs
from benchmarks.measure import print_table, timed
from tb_export.corpus import read_corpus
from tb_export.options.export import CorpusOptions

FORMATS = ("tsv", "csv", "txt", "jsonl", "parquet", "xlsx", "conllu", "bio")
HEADER = ("lang", "text", "label")
SENTENCE = ("The", "ferry", "left", "the", "north", "pier", "an", "hour", "too", "early")


def write(path: Path, count: int) -> None:
    rows = (("en", f"Ferry {row} left the pier, and 潮 rose behind it.", str(row % 5)) for row in range(count))
    if path.suffix == ".parquet":
        pq.write_table(pa.table(list(zip(*rows, strict=True)), names=HEADER), path)
    elif path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([HEADER, *rows]):
                sheet.write_row(number, 0, row)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            match path.suffix:
                case ".tsv" | ".csv":
                    csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([HEADER, *rows])
                case ".txt":
                    file.writelines(f"{row[1]}\n" for row in rows)
                case ".jsonl":
                    file.writelines(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in rows)
                case ".conllu":
                    words = (f"{n}\t{word}\t{word}\tX\t_\t_\t0\tdep\t_\t_\n" for n, word in enumerate(SENTENCE, 1))
                    file.write(f"# text = {' '.join(SENTENCE)}\n{''.join(words)}\n" * (count // len(SENTENCE)))
                case ".bio":
                    file.write(("".join(f"{word} O\n" for word in SENTENCE) + "\n") * (count // len(SENTENCE)))


def read_bare(path: Path) -> object:
    if path.suffix == ".parquet":
        return pq.read_table(path)
    if path.suffix == ".xlsx":
        return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            return [json.loads(line) for line in file]
        return list(csv.reader(file, delimiter={".csv": ",", ".bio": " "}.get(path.suffix, "\t")))


def reading(inputs: Inputs) -> None:
    """1,000,000 rows of each corpus format; the best of three."""
    lines = []
    for format in FORMATS:
        with tempfile.TemporaryDirectory(dir=inputs.work) as folder:
            small, large = Path(folder, f"small.{format}"), Path(folder, f"large.{format}")
            write(small, 100_000)
            write(large, 1_000_000)
            jobs = ((read_corpus, small, CorpusOptions()), (read_corpus, large, CorpusOptions()), (read_bare, large))
            tenth, whole, bare = (min(timed(*job) for _ in range(3)) for job in jobs)
        lines.append({"format": format, "seconds": whole, "× a tenth of them": whole / tenth, "× bare": whole / bare})
    print_table("Reading 1,000,000 rows", lines)
