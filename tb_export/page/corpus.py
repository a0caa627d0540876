"""Record the measures of a run's whole corpus. They are numbers, and hold none of its text."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.attention.head_statistics import heads_table, undefined_statistics
from tb_export.analysis.columns import token_codes
from tb_export.analysis.contextuality.curves import MOST_GROUPS, Settings, curves_table, dimensions_table
from tb_export.base.arrays import members
from tb_export.page.packing import Parts, pack
from tb_export.store.reader import Store


def splits_among(store: Store, rows: Sequence[int], columns: list[str]) -> dict[str, list[str]]:
    """The columns that the curves can be split by, each with the values that these rows have.

    The curve of any other value would bring in another row's cell, as its name.
    """
    index = members(store.token_offsets, np.array(rows))
    index = index[store.ordinary[index]]
    splits = {}
    for name in columns:
        codes, values = token_codes(store, name)
        if len(index) and 1 < len(np.unique(codes[store.ordinary])) <= MOST_GROUPS:
            splits[name] = [values[code] for code in np.unique(codes[index])]
    return splits


def record_corpus(store: Store, name: str, splits: dict[str, list[str]]) -> Parts:
    """`name` is what the page calls the run."""
    curves = []
    for standardised in (False, True):
        for by in (None, *splits):
            table = curves_table(store, Settings(standardised), by, spread=True)
            if by is not None:
                table = table.filter(pc.is_in(table.column(0), pa.array(splits[by])))
            if by == "run_name":
                table = table.rename_columns({by: f"corpus_{by}"})
            table = table.append_column("run_name", pa.repeat(name, len(table)))
            curves.append({"standardised": standardised, "by": by, "table": table})
    contextuality = {"curves": curves, "dimensions": dimensions_table(store, Settings())}
    heads = {"table": heads_table(store.attention_sums), "undefined": undefined_statistics(store.attention_sums)}
    return {"contextuality": pack(contextuality), "heads": pack(heads)}
