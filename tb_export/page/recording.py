"""Make a page: choose what goes in, record its answers, and keep it within its limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow.compute as pc

from tb_export.analysis.attention.switches import Checkbox
from tb_export.analysis.contexts import joined_texts
from tb_export.base.wording import counted, size_text
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, SpaceName
from tb_export.page.attention import choose_switches, has_maps, record_row
from tb_export.page.choices import Rows, choose_columns, choose_rows, optional_columns, rows_text
from tb_export.page.corpus import record_corpus, splits_among
from tb_export.page.description import describe_run, public_manifest
from tb_export.page.document import document
from tb_export.page.geometry import NEIGHBOURS, Geometry
from tb_export.page.packing import Parts
from tb_export.page.page import Page
from tb_export.page.view import View, allowed_values, as_text, check_view, narrowed, unavailable
from tb_export.store.reader import Store
from tb_export.store.typed import StoreBesideCorpus

MOST_BYTES = 50_000_000
MOST_TOKENS = 4000  # every token is measured against every other
# Where no rows are named, a page stops here, since a notebook keeps it in its own file.
DEFAULT_BYTES = 10_000_000
_TEXT_LISTED = 160


def make_page(
    store: Store,
    rows: Rows | None = None,
    columns: Sequence[str] = (),
    switches: Sequence[str] | None = None,
    view: Mapping[str, Any] | None = None,
    from_tab: bool = False,
) -> Page:
    """A `view` that the page cannot show is refused, unless it is `from_tab`: then the page says what it left out."""
    opening = as_text(view or {})
    if rows is None and opening.get("row", "").isdecimal():
        rows = opening["row"]
    wanted = choose_rows(store, rows)
    opening.setdefault("row", str(wanted[0]))
    shown_columns = choose_columns(store, [columns] if isinstance(columns, str) else columns)
    allowed = allowed_values(store, wanted, shown_columns, opening)
    if not from_tab:
        check_view(opening, allowed)
    opening, lost = narrowed(opening, allowed)
    if not from_tab and len(store.rows["lang"].take(wanted).unique()) == 1:
        opening.setdefault("colour", "row")
    on = {key for key, value in opening.items() if value == "1"}
    boxes = choose_switches(store, wanted, [switches] if isinstance(switches, str) else switches, on)

    recorder = _Recorder(store, shown_columns, boxes, opening)
    page = recorder.largest(wanted, DEFAULT_BYTES if rows is None else MOST_BYTES)
    if page is None and rows is None:
        page = recorder.largest(wanted[:1], MOST_BYTES)
    if page is None or (rows is not None and len(page.rows) < len(wanted)):
        raise _refusal(wanted, len(page.rows) if page else 0)
    lost += recorder.lost
    notes = [f"The page leaves out of this view: {'; '.join(lost)}."] if lost else []
    if len(page.rows) < len(wanted):
        notes.append(f"More rows would have passed {size_text(DEFAULT_BYTES)}, which only rows that you name may do.")
    return replace(page, contents=page.contents + notes)


def _refusal(wanted: list[int], fitting: int) -> RunError:
    limits = f"A page holds at most {MOST_BYTES / 1e6:g} MB and {MOST_TOKENS:,} tokens."
    if not fitting:
        problem = f"{limits} Row {wanted[0]} alone is too large, so no row would fit."
        return RunError(
            f"{problem} Choose a shorter row, or record fewer maps of it with --switches.",
            in_tab=f"{problem} Choose a shorter row.",
        )
    problem = f"{limits} Of these {len(wanted):,} rows, the first {fitting:,} would fit."
    rows = rows_text(wanted[:fitting])
    return RunError(f"{problem} Give --rows {rows}, or fewer --switches.", in_tab=f"{problem} Choose the rows {rows}.")


@dataclass
class _Recorder:
    store: Store
    columns: list[str]
    boxes: list[Checkbox]
    view: View

    def __post_init__(self) -> None:
        self.lost: list[str] = []  # of the view, in the last page
        self._maps: dict[int, Parts] = {}
        self._measured = self.store.including_massive("include_massive" in self.view)

    def largest(self, wanted: list[int], most: int) -> Page | None:
        """The page of as many of the first rows as fit. No row is recorded once the limit has been passed."""
        tokens = np.cumsum(np.diff(self.store.token_offsets)[wanted])
        sizes = [0]  # of the maps of the first 0, 1, 2, ... rows
        for row in wanted[: np.searchsorted(tokens, MOST_TOKENS, "right")]:
            if row not in self._maps:
                self._maps[row] = record_row(self.store, row, self.boxes)
            if (size := sizes[-1] + sum(map(len, self._maps[row].values()))) > most:
                break
            sizes.append(size)
        count = len(sizes) - 1
        while count:
            page = self._page(wanted[:count])
            if page.size <= most:
                return page
            # Fewer rows need less for their neighbours too, but hardly less for each token.
            for_each_token = (page.size - sizes[count]) / tokens[count - 1]
            count = int(np.sum(sizes[1:count] + for_each_token * tokens[: count - 1] <= most))
        return None

    def _page(self, wanted: list[int]) -> Page:
        store, rows = self._measured, sorted(wanted)
        name = store.manifest.model.name  # the run's own is made from the name of the corpus's file
        space = cast(SpaceName, self.view.get("space", "raw"))
        metric = cast(Metric, self.view.get("metric", "cosine"))
        geometry = Geometry(store, rows, space, metric)
        asked = [column for column in self.columns if column in optional_columns(store)]
        splitting = [column for column in self.columns if column in ("lang", self.view.get("by"), *asked)]
        splits = splits_among(store, rows, splitting)
        parts = record_corpus(store, name, splits) | geometry.record(self.columns)
        for row in rows:
            parts |= self._maps[row]

        self.lost = unavailable(self.view, list(splits), geometry.mapped)
        with_maps = [row for row in rows if has_maps(self.store, row)]
        table = store.rows.take(rows)
        contents = self._contents(rows, with_maps, asked)
        own = {"manifest": public_manifest(store), "columns": self.columns, "switches": self.boxes}
        facts = {
            "view": self.view | {"run": name},
            "run": describe_run(store) | own | {"rowsWithMaps": len(with_maps)},
            "rows": rows,
            "rowsWithMaps": with_maps,
            "lang": table["lang"].to_pylist(),
            "text": pc.utf8_slice_codeunits(joined_texts(table), 0, _TEXT_LISTED).to_pylist(),
            "rowColumns": [column for column in self.columns if column in table.column_names],
            "splits": list(splits),
            "points": geometry.mapped,
            "restrictions": geometry.restrictions,
            "hasSpecial": geometry.has_special,
            "contents": contents,
        }
        return Page(document(name, facts, parts), name, rows, contents)

    def _contents(self, rows: list[int], with_maps: list[int], asked: list[str]) -> list[str]:
        manifest = self.store.manifest
        tokens = counted(np.diff(self.store.token_offsets)[rows].sum(), manifest.options["unit"])
        named = f"{'row' if len(rows) == 1 else 'rows'} {rows_text(rows)}"
        switches = ", ".join(box.name for box in self.boxes) or "none"
        attention = f"Attention: every head, rounded to 0.001 or finer. Switches: {switches}."
        if not with_maps:
            attention = "Attention: no maps, since the run kept none for these rows."
        elif lacking := [row for row in rows if row not in with_maps]:
            attention += f" The run kept no maps for these rows: {rows_text(lacking)}."
        numbers = "Of the whole run, numbers only: the contextuality curves, rogue dimensions and head statistics."
        if isinstance(self.store, StoreBesideCorpus):
            numbers = "The curves are of this typed text, and the head statistics of the corpus that it was typed into."
        return [
            f"Text: {named} of the run's {manifest.rows:,}, with {tokens}.",
            f"Columns: {', '.join(['lang', *asked])}, for these rows only.",
            attention,
            f"Geometry: a map fitted on these rows, and each point's {NEIGHBOURS} nearest among them, "
            "with distances rounded to 0.001.",
            numbers,
            f"Model: {manifest.model.name}.",
        ]
