"""A card's Save: the figure that `tb-export report` draws."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from werkzeug import Response

from tb_export.analysis.ablation.result import Ablation
from tb_export.errors import ExportError
from tb_export.live.client import RemoteModel
from tb_export.reports.catalogue import find_report
from tb_export.reports.figures import FIGURE_TYPES, draw_figure, read_options
from tb_export.reports.tables import ablation
from tb_export.run import Run
from tb_export.store.ablation import Folder
from tb_plugin.downloads import download
from tb_plugin.live import TypedStore
from tb_plugin.live_jobs import with_model
from tb_plugin.query import Query


class _Others(msgspec.Struct):
    """Where `report` takes the paths of other runs, the tab gives names, which only the catalogue turns into paths."""

    against: str | None = None
    typed: str | None = None
    overlay: list[str] = []


def figure(query: Query) -> Response:
    table = query.text("table")
    form = query.text("format")
    if form not in FIGURE_TYPES:
        raise ExportError(f"A figure cannot be saved as {form!r}. Choose from {', '.join(FIGURE_TYPES)}.")
    options = query.json("options", dict[str, Any])
    others = query.json("options", _Others)
    # As in the panel, an overlaid run that has been deleted does not take the others with it.
    known = query.catalogue.folders()
    options["overlay"] = [known[name] for name in others.overlay if name in known]
    problems = [
        f"The figure leaves out {name}, which is not in this logdir." for name in others.overlay if name not in known
    ]
    for option, name in (("against", others.against), ("typed", others.typed)):
        if name is not None:
            options[option] = _folder(query, name)
    if "include_massive" in find_report(table).takes:
        options["include_massive"] = query.flag("include_massive")

    drawn = _draw(query, table, options)
    return download(drawn.to_bytes(form), FIGURE_TYPES[form], problems + drawn.problems)


def _draw(query: Query, table: str, options: dict[str, Any]) -> Any:
    """The figure and not its file, since the live model's jobs do not tell one format from another."""
    subject = _subject(query, table)

    def draw(model: RemoteModel | None) -> Any:
        return draw_figure(subject, table, replace(read_options(options), model=model))

    if "model" not in find_report(table).takes:
        return draw(None)
    if isinstance(typed := subject.store, TypedStore) and "contrast" in find_report(table).takes:
        options |= typed.as_contrast
        subject = Run(typed.corpus.layout.root)  # the figure is about the row that was edited
    elif isinstance(typed, TypedStore):
        options |= typed.sent
    if isinstance(drawn := with_model(query, "figure", draw), dict):
        raise ExportError("The run's model is not on this machine. Agree to its download in the card first.")
    return drawn


def _folder(query: Query, name: str) -> Path:
    return query.open(name).layout.root


def _subject(query: Query, table: str) -> Any:
    name = query.text("run")
    results = query.catalogue.folders(lambda folder: Folder(folder).events) if table in ablation.REPORTS else {}
    if name in results:
        return Ablation(results[name])
    run = Run(_folder(query, name))
    run.store = query.catalogue.open(name)  # which knows a typed text's corpus, and the maps that were computed later
    return run


ROUTES = [figure]
