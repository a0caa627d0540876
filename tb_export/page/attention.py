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
from tb_export.page.differences import MOST, ONE, Codes, difference
from tb_export.page.packing import Parts, byte_planes, pack
from tb_export.schema.words import label_firsts
from tb_export.store.reader import Store

_STEP = 0.001
_FEWEST_STEPS = 100  # up to a map's peak, so that a faint map keeps its shades
_HIDING = ("hide_special", "hide_first")
_SCALING = {*_HIDING, "value_weighted"}
_AXES = ("positions", "key_positions")


@dataclass(frozen=True)
class _Rounded:
    """Maps as whole numbers of each one's own step."""

    codes: Codes  # (map, query, key)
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
    bases: dict[str, Codes] = {}
    for on in _combinations(boxes):
        key = _key(on)
        try:
            attention = RowAttention(store, row, Switches(**dict.fromkeys(on - {"mean"}, True)))
        except NotApplicableError as error:
            described[key] = {"note": str(error)}
            continue
        about = described[key] = _describe(attention, averaged=bool(on & {"mean", "rollout"}))
        rounded = _round(attention, "mean" in on)
        numbers: dict[str, Any] = {"steps": rounded.steps, "peaks": rounded.peaks, "top": byte_planes(rounded.top)}
        if "gradients" in on:  # most are far below 0.001, and the table gives three digits of each
            numbers["topValues"] = rounded.top_values
        codes = rounded.codes
        if "words" not in on:
            bases[key] = codes
        if (base := _key(on - ({"words"} if "words" in on else _SCALING))) != key:
            queries, keys = (np.searchsorted(described[base][axis], about[axis]) for axis in _AXES)
            codes, *factors = difference(codes, bases[base][:, queries[:, None], keys], scaled="words" not in on)
            numbers["base"] = {"switches": base, "queries": queries, "keys": keys, "one": ONE, "most": MOST}
            numbers["factors"] = list(map(byte_planes, factors))
        parts[f"maps {row} {key}"] = pack(numbers | {"codes": byte_planes(codes)}, numbers=True)
    return parts | {f"row {row}": pack(described)}


def _key(on: set[str]) -> str:
    return " ".join(sorted(on))


def _combinations(boxes: list[Checkbox]) -> Iterator[set[str]]:
    """Those that the panel can ask for, the smaller first. A rollout is of the mean over heads, ticked or not."""
    for count in range(len(boxes) + 1):
        for chosen in itertools.combinations(boxes, count):
            on = {box.name for box in chosen}
            if not any(on.intersection(box.excluded_by) for box in chosen) and not {"mean", "rollout"} <= on:
                yield on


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
    steps: NDArray[np.float64] = np.maximum(_STEP / 3**thirds, exact / MOST)
    return steps
