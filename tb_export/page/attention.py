"""Record a row's attention maps under every combination of a page's switches."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.analysis.attention.maps import RowAttention, top_keys
from tb_export.analysis.attention.switches import Checkbox, Switches, checkboxes_for
from tb_export.base.arrays import Floats
from tb_export.errors import NotApplicableError, RunError
from tb_export.page.packing import Parts, byte_planes, pack
from tb_export.schema.words import label_firsts
from tb_export.store.reader import Store

_STEP = 0.001
_FEWEST_STEPS = 100  # up to a map's peak, so that a faint map keeps its shades
_MOST_STEPS = 16_000  # so that the difference of two maps fits 16 bits
_HIDING = ("hide_special", "hide_first")


@dataclass(frozen=True)
class _Rounded:
    """Maps as whole numbers of each one's own step."""

    codes: NDArray[np.int16]  # (map, query, key)
    steps: list[float]
    peaks: Floats
    top: NDArray[np.int16]  # (rank, map, query): the key, or -1 where it gets nothing
    top_values: Floats


def has_maps(store: Store, row: int) -> bool:
    """Those that the live model has computed count too."""
    try:
        store.attention(row)
    except RunError:
        if store.attention_offsets[row] >= 0:
            raise
        return False
    return True


def choose_switches(store: Store, rows: Sequence[int], named: Sequence[str] | None, on: set[str]) -> list[Checkbox]:
    """The `named` switches, or else the main ones, and those that are `on` in the opening view."""
    boxes = checkboxes_for(store.manifest)
    if problems := [box.unavailable for box in boxes if box.unavailable and box.name in (named or ())]:
        raise NotApplicableError(problems[0])
    boxes = [box for box in boxes if not box.unavailable]
    known = [box.name for box in boxes]
    if unknown := [name for name in named or () if name not in known]:
        raise RunError(f"This run has no switch {unknown[0]!r}. Give --switches some of {', '.join(known)}.")
    rows = [row for row in rows if has_maps(store, row)]
    if not rows:
        return []
    wanted = on | set(_main_switches(store, rows) if named is None else named)
    if named is None and "value_weighted" in wanted and not ("value_weighted" in on and on.intersection(_HIDING)):
        # Weighting by the values takes the sinks away by itself, and both at once would be a third more to record.
        boxes = [
            replace(box, excluded_by=(*box.excluded_by, "value_weighted")) if box.name in _HIDING else box
            for box in boxes
        ]
    return [box for box in boxes if box.name in wanted]


def _main_switches(store: Store, rows: list[int]) -> list[str]:
    """Without those that would change nothing in these rows."""
    tokens = [store.row_tokens(row) for row in rows]
    useful = {
        "hide_special": any(own["special"].to_numpy()[1:].any() for own in tokens),
        "words": not all(label_firsts(own).all() for own in tokens),
    }
    useful["hide_first"] = not useful["hide_special"]
    always = ["mean", "rollout", "value_weighted", "gradients", "cross"]
    return [*always, *(name for name in useful if useful[name])]


def record_row(store: Store, row: int, boxes: list[Checkbox]) -> Parts:
    """The part "row N" describes each combination of switches, whose numbers are in a part of their own."""
    if not has_maps(store, row):
        return {}
    parts: Parts = {}
    described: dict[str, Any] = {}
    has_words = any(box.name == "words" for box in boxes)
    for names in _combinations([box for box in boxes if box.name != "words"]):
        pieces = None
        for on in [names, [*names, "words"]] if has_words else [names]:
            key = " ".join(sorted(on))
            try:
                attention = RowAttention(store, row, Switches(**{name: True for name in on if name != "mean"}))
            except NotApplicableError as error:
                described[key] = {"note": str(error)}
                continue
            rounded = _round(attention, "mean" in on)
            about = described[key] = _describe(attention, "mean" in on or "rollout" in on)
            codes = rounded.codes
            if pieces is None:
                pieces = about, codes
            else:
                # Most words are one piece, so little is left of their maps once the pieces' are taken away.
                queries, keys = (
                    np.searchsorted(pieces[0][axis], about[axis]) for axis in ("positions", "key_positions")
                )
                about["addTo"] = {"switches": " ".join(sorted(names)), "queries": queries, "keys": keys}
                codes = codes - pieces[1][:, queries[:, None], keys]
            numbers = {
                "codes": byte_planes(codes),
                "steps": rounded.steps,
                "peaks": rounded.peaks,
                "top": byte_planes(rounded.top),
                # Most gradients are far below 0.001, and the table gives three digits of each.
                "topValues": rounded.top_values if attention.switches.gradients else None,
            }
            parts[f"maps {row} {key}"] = pack(numbers, numbers=True)
    return parts | {f"row {row}": pack(described)}


def _combinations(boxes: list[Checkbox]) -> Iterator[list[str]]:
    """Those that the panel can ask for. A rollout is of the mean over heads, whether or not that is ticked too."""
    for count in range(len(boxes) + 1):
        for chosen in itertools.combinations(boxes, count):
            names = [box.name for box in chosen]
            is_excluded = any(other in names for box in chosen for other in box.excluded_by)
            if not is_excluded and not {"mean", "rollout"} <= set(names):
                yield names


def _describe(attention: RowAttention, averaged: bool) -> dict[str, Any]:
    manifest, switches = attention.store.manifest, attention.switches
    heads = [None] if averaged else range(1, manifest.model.heads + 1)
    layers = range(1, manifest.attention_layers + 1)
    axes = {name: value for name, value in vars(attention.map(1, 1)).items() if name != "values"}
    return axes | {
        "quantity": switches.quantity,
        "signed": switches.signed,
        "causal": attention.causal,
        "hint": switches.how_to_read,
        "heads": len(heads),
        "titles": [switches.title(layer, head) for layer in layers for head in heads],
    }


def _round(attention: RowAttention, mean: bool) -> _Rounded:
    codes, steps, peaks, top, top_values = [], [], [], [], []
    for maps in attention.layers(list(range(attention.store.manifest.attention_layers)), mean=mean):
        peaks.append(np.abs(maps).max((1, 2)))
        steps.append(_steps(peaks[-1]))
        codes.append(np.rint(maps / steps[-1][:, None, None]).astype(np.int16))
        queries = maps.reshape(-1, maps.shape[2])
        keys = np.stack(list(top_keys(queries)))
        top_values.append(queries[np.arange(len(queries)), keys])
        top.append(np.where(top_values[-1] > 0, keys, -1).astype(np.int16))
    return _Rounded(
        np.concatenate(codes), np.hstack(steps).tolist(), np.hstack(peaks), np.hstack(top), np.hstack(top_values)
    )


def _steps(peaks: Floats) -> NDArray[np.float64]:
    """0.001, or a third of it, a ninth, and so on. Rounding to an odd part of it never changes the third decimal."""
    exact = np.where(peaks > 0, peaks, 1).astype(np.float64)
    thirds = np.ceil(np.log(_FEWEST_STEPS * _STEP / exact) / np.log(3)).clip(0)
    steps: NDArray[np.float64] = np.maximum(_STEP / 3**thirds, exact / _MOST_STEPS)
    return steps
