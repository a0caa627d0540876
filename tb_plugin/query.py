"""A request's parameters, checked."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import msgspec
import pyarrow as pa

from tb_export.errors import ExportError
from tb_export.store.reader import Store
from tb_plugin.catalogue import Catalogue

Value = TypeVar("Value")

# What `across_runs` adds to a table, in which a column of the corpus may have the same name.
_ADDED = {"run_name", "model_depth", "problem"}
_MOST_ENTRIES = 5000


@dataclass
class Query:
    parameters: Mapping[str, str]
    catalogue: Catalogue
    from_tab: bool = False
    """A page from another site can send a request here, but not one with a header of its own."""
    opened: dict[str, str] = field(default_factory=dict)
    """The id of each run that was opened, by its name."""

    @cached_property
    def store(self) -> Store:
        return self.open(self.text("run"))

    def open(self, name: str) -> Store:
        """A run, whose measures count the massive tokens if the request says so."""
        store = self.catalogue.open(name)
        self.opened = self.opened | {name: store.manifest.id}  # a new dict, since a background job may be here too
        return store.including_massive(self.flag("include_massive"))

    @property
    def is_download(self) -> bool:
        return self.optional("format") is not None

    @property
    def most_entries(self) -> int | None:
        """A panel shows the start of a long table, and a download holds all of it."""
        return None if self.is_download else _MOST_ENTRIES

    @property
    def run_names(self) -> list[str]:
        """The run, and those in `overlay`."""
        overlay = self.json("overlay", list[str]) if self.optional("overlay") else []
        return list(dict.fromkeys([self.text("run"), *overlay]))

    @property
    def identities(self) -> tuple[str, ...]:
        """Of every run that the request names and that can be opened. A name alone may pass to another run."""
        found = []
        for name in filter(None, [*self.run_names, self.optional("against")]):
            with contextlib.suppress(ExportError):
                found.append(self.open(name).identity)
        return tuple(found)

    def across_runs(self, table_of: Callable[[Store], pa.Table]) -> pa.Table:
        """The tables of the run and of those in `overlay`, one under another, each entry with its run and depth.

        An overlaid run that fails gives an entry with only a `problem`, and does not take the others with it.
        """
        tables: list[pa.Table] = []
        for name in self.run_names:
            try:
                store = self.open(name)
                table = table_of(store)
                table = table.rename_columns({name: f"corpus_{name}" for name in _ADDED & {*table.column_names}})
                table = table.append_column("model_depth", pa.repeat(store.manifest.model.depth, len(table)))
            except ExportError as error:
                if not tables:
                    raise
                table = pa.table({"problem": [f"{name}: {error.in_tab or error}"]})
            tables.append(table.add_column(0, "run_name", pa.repeat(name, len(table))))
        return pa.concat_tables(tables, promote_options="default")

    def optional(self, name: str) -> str | None:
        return self.parameters.get(name) or None

    def text(self, name: str) -> str:
        if (value := self.optional(name)) is None:
            raise ExportError(f"The request lacks {name}.")
        return value

    def flag(self, name: str) -> bool:
        return self.optional(name) == "1"

    def number(self, name: str, low: int = 0, high: int = 2**31 - 1) -> int:
        value = self.json(name, int)
        if not low <= value <= high:
            raise ExportError(f"{name} is {value}, and must be from {low} to {high}.")
        return value

    def json(self, name: str, kind: type[Value]) -> Value:
        try:
            return msgspec.json.decode(self.text(name), type=kind)
        except msgspec.MsgspecError as error:
            raise ExportError(f"{name} cannot be {self.text(name)!r}: {error}.") from error

    def where(self, name: str = "where") -> dict[str, list[str]]:
        """For each column, the values that it may have."""
        return self.json(name, dict[str, list[str]]) if self.optional(name) else {}
