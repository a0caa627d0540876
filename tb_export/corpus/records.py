"""Sources whose values have types: JSON Lines, Parquet, Arrow tables, and lists of strings or dicts."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tb_export.base.arrays import Ints
from tb_export.corpus.sheet import Origin, Sheet, check_column_count
from tb_export.corpus.squad import squad_questions
from tb_export.corpus.text import line_numbers
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

# Raw keeps 1.50 and 1e3 as they are written.
_JSON = json.JSONDecoder(parse_float=msgspec.Raw, strict=False)
_BETWEEN_RECORDS = re.compile(r"[\s,\ufeff]*")
_ARRAY_START = re.compile(r"\s*\[(?=\s*[{\"\]])")


def read_jsonl(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    """Records one after another, whether a line each, indented, or inside one array."""
    text = text.rstrip()
    array = _ARRAY_START.match(text) if text.endswith("]") else None
    end, stop = (array.end(), len(text) - 1) if array else (0, len(text))
    records, lines = [], []
    line, previous = 1, 0
    while (start := _BETWEEN_RECORDS.match(text, end).end()) < stop:  # type: ignore[union-attr]  # it always matches
        line += text.count("\n", previous, start)
        previous = start
        try:
            record, end = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise CorpusError(
                f"{origin.at(line)} is not valid JSON ({getattr(error, 'msg', 'too large or too deep')}). "
                'Write one record per line, such as {"text": "It rains."}, or name another --format.'
            ) from None
        records.append(record)
        lines.append(line)
    if (questions := squad_questions(records, origin)) is not None:
        return records_to_sheet(
            questions, Origin(origin.name, "question"), "SQuAD's JSON", line_numbers(len(questions))
        )
    return records_to_sheet(records, origin, "JSON" if array else "JSON Lines", np.array(lines, dtype=np.int64))


def read_parquet(file: BinaryIO, origin: Origin, options: CorpusOptions) -> Sheet:
    try:
        parquet = pq.ParquetFile(file)
        check_column_count(len(parquet.schema_arrow), origin)
        table = first_batches(parquet.iter_batches(), parquet.schema_arrow, options.limit)
    except (pa.ArrowException, OSError) as error:
        raise CorpusError(
            f"{origin} cannot be read as Parquet ({error}). Save it again, or name its --format."
        ) from None
    return arrow_to_sheet(table, Origin(origin.name, "row"), "Parquet")


def first_batches(batches: Iterable[pa.RecordBatch], schema: pa.Schema, limit: int | None) -> pa.Table:
    kept = []
    rows = 0
    for batch in batches:
        kept.append(batch)
        rows += len(batch)
        if limit and rows > 2 * limit:  # with rows to spare, because some may be blank
            break
    return pa.Table.from_batches(kept, schema)


def arrow_to_sheet(table: pa.Table, origin: Origin, format: str) -> Sheet:
    flat = table.flatten()
    sheet = columns_to_sheet(flat.column_names, flat.columns, origin, format, line_numbers(len(table)))
    return name_classes(sheet, table.schema)


def name_classes(sheet: Sheet, schema: pa.Schema) -> Sheet:
    """Name the numbers of ClassLabel columns. Hugging Face keeps the names in the schema, in Parquet files too."""
    table = sheet.table
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features") or {}
    nested = set(sheet.nested)
    for name, feature in features.items():
        kind = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel" and name in table.column_names:
            classes = {-1: "", **dict(enumerate(kind["names"]))}  # -1 marks a row or word without a label.
            cells = [cell_text(_named(json.loads(cell or "null"), classes)) for cell in table[name].to_pylist()]
            # A model that has no names for its classes is scored by their numbers.
            table = table.append_column(f"{name}_number", table[name])
            table = table.set_column(table.column_names.index(name), name, pa.array(cells, pa.string()))
            nested |= {f"{name}_number"} if name in nested else set()
    return replace(sheet, table=table, nested=frozenset(nested))


def _named(value: Any, classes: dict[int, str]) -> Any:
    return [_named(item, classes) for item in value] if isinstance(value, list) else classes.get(value, value)


def records_to_sheet(records: Sequence[Any], origin: Origin, format: str, lines: Ints) -> Sheet:
    if set(map(type, records)) != {dict}:
        records = [_as_record(record, origin, line) for record, line in zip(records, lines, strict=True)]
    if any("translation" in record for record in records):
        records = [_lift_translation(record) for record in records]
    keys = dict.fromkeys(chain.from_iterable(records))
    check_column_count(len(keys), origin)
    columns = [[record.get(key) for record in records] for key in keys]
    return columns_to_sheet(list(keys), columns, origin, format, lines)


def _as_record(record: object, origin: Origin, line: int) -> Mapping[Any, Any]:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, list) and record and isinstance(record[0], Mapping) and "role" in record[0]:
        return {"messages": record}
    if isinstance(record, str) or not cell_text(record):
        return {"text": record}
    raise CorpusError(
        f"{origin.at(line)} is of type {type(record).__name__}. Give each row as a string, or as a record such as "
        '{"text": "It rains.", "text_pair": "It is wet."}.'
    )


def _lift_translation(record: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Hugging Face's layout for parallel text is {"translation": {"en": ..., "ja": ...}}."""
    if not isinstance(record.get("translation"), Mapping):
        return record
    texts = {f"translation.{language}": text for language, text in record["translation"].items()}
    return {key: value for key, value in record.items() if key != "translation"} | texts


def columns_to_sheet(names: list[Any], columns: Sequence[Any], origin: Origin, format: str, lines: Ints) -> Sheet:
    """Each column is a list or an Arrow array."""
    check_column_count(len(names), origin)
    names = [str(name).encode(errors="replace").decode() for name in names]
    strings = []
    nested = set()
    for name, values in zip(names, columns, strict=True):
        if not isinstance(values, list):
            if (cast := _cast_to_strings(values)) is not None:
                strings.append(cast)
                continue
            values = values.to_pylist()
        kinds = set(map(type, values))
        if any(issubclass(kind, list | tuple | Mapping | np.ndarray) for kind in kinds):
            nested.add(name)
        texts = values if kinds <= {str, type(None)} else list(map(str if kinds == {int} else cell_text, values))
        try:
            strings.append(pa.array(texts, pa.string()).fill_null(""))
        except UnicodeEncodeError as error:
            raise CorpusError(
                f"{origin.at(lines[texts.index(error.object)])} holds {error.object[error.start]!r}, half of a "
                "character, as when an emoji is cut in two. Remove it."
            ) from None
    return Sheet(origin, format, pa.table(strings, names=names), lines, nested=frozenset(nested))


def _cast_to_strings(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        return values.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists, and bytes that are not text
        return None


def _for_json(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def cell_text(value: object) -> str:
    """A typed value as a person would write it."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool() | np.bool_():
            return str(value).lower()
        case float() | np.floating():
            # Spreadsheets, and data frames with gaps, hold whole numbers as floats.
            return "" if np.isnan(value) else str(value).removesuffix(".0")
        case bytes() | msgspec.Raw():
            return bytes(value).decode(errors="backslashreplace")
        case np.ndarray():
            return cell_text(value.tolist())
        case list() | tuple() | dict():
            try:
                return msgspec.json.encode(value, enc_hook=_for_json).decode()
            except (TypeError, ValueError, RecursionError):
                return "(not valid as JSON)"
        case _:
            return str(value)
