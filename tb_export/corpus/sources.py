"""Tell paths from sentences and tables, and read whichever was given."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pyarrow as pa

from tb_export.corpus.assemble import Corpus, assemble
from tb_export.corpus.files import EXTENSIONS, STANDARD_INPUT, read_file
from tb_export.corpus.ids import translation_groups
from tb_export.corpus.records import arrow_to_sheet, columns_to_sheet, first_batches, name_classes, records_to_sheet
from tb_export.corpus.rows import to_rows
from tb_export.corpus.sheet import Origin, Sheet
from tb_export.corpus.text import line_numbers
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


class ArrowStream(Protocol):
    """An Arrow table, or a data frame that can become one."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


CorpusSource: TypeAlias = (
    str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Mapping[str, Any]] | Mapping[str, Any] | ArrowStream
)

_ITEMS = Origin("", "item")
_FILE_ENDINGS = (*EXTENSIONS, ".txt", ".conll")
_PATH_SHAPE = re.compile(r"[!-~]*[/\\][!-~]*|.*\w\.[A-Za-z][A-Za-z0-9_-]{1,7}")


def read_corpus(source: CorpusSource, options: CorpusOptions) -> Corpus:
    """Read files, a list of strings or dicts, or a table. Raises CorpusError."""
    if options.limit is not None and options.limit < 1:
        raise CorpusError(f"--limit is {options.limit}. Give 1 or more rows.")
    if options.skip_rows < 0:
        raise CorpusError(f"--skip-rows is {options.skip_rows}. Give 0 or more rows.")
    if isinstance(source, str | os.PathLike):
        return _read_files([Path(source)], options)
    sheet = _read_table(source, options)
    if sheet is None:
        if not isinstance(source, Iterable) or isinstance(source, bytes):
            raise CorpusError(
                f"The corpus is of type {type(source).__name__}. Give a path, a list of strings or dicts, or a table."
            )
        # A stream may be endless. Take rows to spare, because some may be blank.
        items: list[Any] = list(islice(source, options.limit and 2 * options.limit + 1000))
        if _are_paths(items):
            return _read_files([Path(item) for item in items], options)
        sheet = records_to_sheet(items, _ITEMS, "a list", line_numbers(len(items)))
        if schema := getattr(getattr(source, "features", None), "arrow_schema", None):  # a streamed dataset
            sheet = name_classes(sheet, schema)
    return assemble([to_rows(sheet, options)], [], "corpus", options)


def _are_paths(items: list[Any]) -> bool:
    """Strings are paths if all name files, and sentences if they cannot be mistaken for paths."""
    if any(issubclass(kind, os.PathLike) for kind in set(map(type, items))):
        if all(isinstance(item, str | os.PathLike) for item in items):
            return True
        raise CorpusError("The corpus mixes paths with rows. Give a list of one or the other.")
    if not items or not all(isinstance(item, str) for item in items):
        return False

    def is_file(item: str) -> bool:
        # Unlike Path.is_file, this answers for any string.
        return os.path.isfile(os.path.expanduser(item))  # noqa: PTH111, PTH113

    missing = next((item for item in items if not is_file(item)), None)
    # Nobody lists more files than this by hand, and looking up every sentence of a large corpus is slow.
    shaped = [item for item in items[:1000] if len(item) < 4096 and _PATH_SHAPE.fullmatch(item)]
    named = (is_file(item) or (item.lower().endswith(_FILE_ENDINGS) and " " not in item) for item in shaped)
    if missing is not None and (len(shaped) == len(items[:1000]) or any(named)):
        raise CorpusError(
            f"The corpus looks like a list of paths, but {missing[:200]!r} is not a file. Check the path. "
            'If these are sentences, give them as dicts: [{"text": ...}].'
        )
    return missing is None


def _read_table(source: Any, options: CorpusOptions) -> Sheet | None:
    """Read data frames and the like, without importing their libraries."""
    if isinstance(source, Mapping):
        if any(hasattr(split, "features") for split in source.values()):
            raise CorpusError(
                f"The dataset has the splits {list(source)}. Give one, as dataset[{next(iter(source))!r}]."
            )
        sizes = {
            len(cells) if hasattr(cells, "__len__") and not isinstance(cells, str) else -1 for cells in source.values()
        }
        if len(sizes) != 1 or -1 in sizes:
            raise CorpusError('A dict as the corpus must hold lists of one length, such as {"text": ["It rains."]}.')
        columns = [list(cells) for cells in source.values()]
        return columns_to_sheet(list(source), columns, _ITEMS, "a dict", line_numbers(sizes.pop()))
    if hasattr(source, "iloc"):  # pandas, whose columns may mix types in ways that Arrow refuses
        frame = source.to_frame(source.name or "text") if source.ndim == 1 else source
        frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        columns = [cells.astype(object).where(cells.notna(), None).tolist() for _, cells in frame.items()]
        return columns_to_sheet(list(frame.columns), columns, _ITEMS, "a data frame", line_numbers(len(frame)))
    if hasattr(source, "with_format") and hasattr(source, "num_rows"):
        # Indexing applies a Hugging Face dataset's shuffle or selection, which its `data` table does not.
        return arrow_to_sheet(source.with_format("arrow")[:], _ITEMS, "a dataset")
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return arrow_to_sheet(pa.table({"text": source}), _ITEMS, "an array")
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        stream = pa.RecordBatchReader.from_stream(source)
        return arrow_to_sheet(first_batches(stream, stream.schema, options.limit), _ITEMS, "a table")
    return None


def _read_files(paths: list[Path], options: CorpusOptions) -> Corpus:
    paths = [Path(os.path.expanduser(path)) for path in paths]  # noqa: PTH111  # Path's raises on an unknown user
    names = ["standard input" if path == STANDARD_INPUT else _printable(path.name) for path in paths]
    # Files of one name, as in en/dev.txt and ja/dev.txt, still need telling apart.
    labels = [name if names.count(name) == 1 else f"{name} ({place + 1})" for place, name in enumerate(names)]
    groups = translation_groups(paths)
    aligned = set() if options.aligned is False else {place for group in groups for place in group}
    sheets = [read_file(path, labels[place], options, measure=place in aligned) for place, path in enumerate(paths)]
    name = "corpus" if paths[0] == STANDARD_INPUT else _printable(paths[0].stem)
    return assemble(sheets, groups, name, options)


def _printable(name: str) -> str:
    """In an ASCII locale, Python hands over the other bytes of a file name as lone surrogates."""
    return name.encode(errors="surrogateescape").decode(errors="replace")
