"""The ablation panel."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from tb_export.analysis.ablation.descriptions import DESCRIPTIONS, label_of
from tb_export.analysis.ablation.result import Ablation
from tb_export.store.ablation import Folder
from tb_plugin.catalogue import UnknownRunError
from tb_plugin.query import Query


def results(query: Query) -> list[str]:
    return list(_folders(query))


def about(query: Query) -> dict[str, Any]:
    result = _open(query)
    return {
        "record": result.record,
        "models": result.models,
        "lines": result.description(),
        "meanings": DESCRIPTIONS,
        "labels": {name: label_of(name) for name in result.record.ablations},
    }


def information(query: Query) -> pa.Table:
    return _open(query).information()


def movement(query: Query) -> pa.Table:
    return _open(query).movement()


def examples(query: Query) -> pa.Table:
    return _open(query).examples(query.text("ablation"))


def _folders(query: Query) -> dict[str, Path]:
    return query.catalogue.folders(lambda folder: Folder(folder).events)


def _open(query: Query) -> Ablation:
    name, folders = query.text("result"), _folders(query)
    if name not in folders:
        raise UnknownRunError(f"There is no ablation {name!r} in this logdir. Choose another, or press reload.")
    return Ablation(folders[name])


ROUTES = [results, about, information, movement, examples]
