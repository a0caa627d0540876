"""The view that a page opens on: those keys of the tab's selection that the page can show.

Any other key may hold a search, a filter's value or another run's name, so keys and values are let in one by one.
"""

from collections.abc import Collection, Mapping
from typing import Any, get_args

from tb_export.analysis.attention.head_statistics import STATISTICS
from tb_export.analysis.attention.switches import checkboxes_for
from tb_export.analysis.contextuality.curves import MOST_GROUPS
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, Points, SpaceName
from tb_export.page.document import PANELS
from tb_export.reports.titles import MEV_VARIANTS
from tb_export.store.reader import Store

View = dict[str, str]

_FLAGS = ("linear", "adjusted", "standardised", "no_spread", "no_labels", "include_massive")
# What a panel of the tab may show and a page cannot.
_NOT_RECORDED = {
    "attention": {"against_original": "the original row"},
    "contextuality": {"overlay": "the overlaid runs", "word": "the chosen word"},
    "geometry": {
        "typed": "the typed text's place among the corpus",
        "where": "the filter",
        "near": "the neighbours' filter",
        "find": "the search",
        "lasso": "the lasso",
        "fit": "the fit on a selection",
        "paths": "the paths",
        "arrows": "the arrows",
        "span": "the rest of the span",
        "minus": "the analogy",
        "plus": "the analogy",
    },
}
_NAMES = {"panel": "the open panel", "by": "the split", "colour": "the colours", "points": "the kind of points"}


def as_text(view: Mapping[str, Any]) -> View:
    """As the tab keeps it: True is "1", and what is False or None is left out."""
    given = {key: value for key, value in view.items() if value is not None and value is not False}
    return {key: "1" if value is True else str(value) for key, value in given.items()}


def allowed_values(store: Store, rows: list[int], columns: list[str], view: View) -> dict[str, Collection[str]]:
    def numbers(first: int, last: int) -> list[str]:
        return [str(number) for number in range(first, last + 1)]

    manifest = store.manifest
    switches = [box.name for box in checkboxes_for(manifest) if not box.unavailable]
    row = next((row for row in rows if str(row) == view.get("row")), rows[0])
    return {
        "panel": PANELS,
        "row": list(map(str, rows)),
        "token": numbers(0, len(store.row_tokens(row)) - 1),
        "layer": list(dict.fromkeys([*manifest.widths, *numbers(1, manifest.attention_layers)])),
        "head": numbers(1, manifest.model.heads),
        "show": ("heatmap", "lines", "top"),
        "overview": ("small", "large"),
        "heads_by": [sign + name for sign in ("", "-") for name in ("layer", *STATISTICS)],
        "by": columns,
        "mev": MEV_VARIANTS,
        "colour": columns,
        "points": get_args(Points),
        "space": get_args(SpaceName),
        "metric": get_args(Metric),
        "other": [view.get("other", "")] if set(view.get("other", "").split(",")) <= {"lang", "row", "word"} else [],
        **dict.fromkeys([*_FLAGS, *switches], ("1",)),
    }


def check_view(view: View, allowed: Mapping[str, Collection[str]]) -> None:
    for key, value in view.items():
        if key not in allowed:
            raise RunError(f"A page's view has no {key!r}. It has {', '.join(allowed)}.")
        if value not in allowed[key]:
            choices = list(allowed[key])
            shown = [*choices[:3], "...", choices[-1]] if len(choices) > 16 else choices
            remedy = f"Choose from {', '.join(shown)}." if choices != ["1"] else "Give True or False."
            raise RunError(f"This page cannot open on {key} {value!r}. {remedy}")


def narrowed(view: View, allowed: Mapping[str, Collection[str]]) -> tuple[View, list[str]]:
    """What a page keeps of the tab's view, and the names of what its open panel loses."""
    kept = {key: value for key, value in view.items() if value in allowed.get(key, ())}
    if "row" in view and "row" not in kept:
        kept.pop("token", None)  # it is a position in that row
    panel = view.get("panel", PANELS[0])
    lost = [name for key, name in _NOT_RECORDED.get(panel, {}).items() if key in view]
    if panel == "geometry" and view.get("method", "pca") != "pca":
        lost.append("the layout, for which it has PCA")
    relevant = {"contextuality": ["by"], "geometry": ["colour", "points"]}.get(panel, ["panel"])
    lost += [_NAMES[key] for key in relevant if key in view and key not in kept]
    return kept, list(dict.fromkeys(lost))


def unavailable(view: View, splits: list[str], points: Collection[str]) -> list[str]:
    """The names of what the open panel loses because a page's rows do not allow it."""
    if view.get("panel") == "contextuality" and "by" in view and view["by"] not in splits:
        return [f"the split, which needs a column with 2 to {MOST_GROUPS} values"]
    if view.get("panel") == "geometry" and view.get("points", "tokens") not in points:
        return ["the map of sentences, which needs three rows"]
    return []
