"""Columns of the rows or of the tokens, as things to group, colour and filter by."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Flags, Ints, codes
from tb_export.errors import RunError
from tb_export.schema.columns import Role, with_role
from tb_export.store.reader import Store

# For each column, the value or values that it must have.
Where = Mapping[str, Any]


def column_names(store: Store, role: Role = Role.GROUPING) -> list[str]:
    return with_role(dict.fromkeys([*store.rows.column_names, *store.tokens.column_names]), role)


def column_codes(store: Store, name: str) -> tuple[Ints, list[str]]:
    """A column of the rows or else of the tokens, as indices into its distinct values written as text."""
    if name not in store.coded_columns:
        table = store.rows if name in store.rows.column_names else store.tokens
        if name not in table.column_names:
            raise RunError(f"This run has no column {name!r}. Its columns are {', '.join(column_names(store))}.")
        index, values = codes(table[name].cast(pa.string()).fill_null(""))
        store.coded_columns[name] = index.astype(np.int32), values
    return store.coded_columns[name]


def token_codes(store: Store, name: str) -> tuple[Ints, list[str]]:
    """Any column, with an element for each token."""
    index, values = column_codes(store, name)
    return (index[store.token_rows] if name in store.rows.column_names else index), values


def tokens_where(store: Store, where: Where) -> Flags:
    chosen = np.ones(store.manifest.tokens, bool)
    for name, wanted in where.items():
        index, values = token_codes(store, name)
        options = wanted if isinstance(wanted, list | tuple | set) else [wanted]
        texts = {str(option).lower() if isinstance(option, bool) else str(option) for option in options}
        chosen &= np.array([value in texts for value in values])[index]
    return chosen
