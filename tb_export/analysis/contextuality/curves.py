"""Contextuality by layer, by word and by dimension, as tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tb_export.analysis.columns import token_codes, tokens_where
from tb_export.analysis.contextuality.measures import measure_layer
from tb_export.analysis.contextuality.mev import VARIANTS
from tb_export.analysis.contextuality.occurrences import MIN_CONTEXTS, find_occurrences
from tb_export.analysis.tables import grid_columns, make_table, notes
from tb_export.analysis.vectors.spaces import Space
from tb_export.base.arrays import Floats, Ints
from tb_export.base.threads import in_parallel
from tb_export.errors import NotApplicableError
from tb_export.schema.layers import Layer
from tb_export.store.cache import Arrays
from tb_export.store.reader import Store

MEASURES = ("anisotropy", "self_similarity", "intra_similarity", *VARIANTS)
MOST_GROUPS = 50


@dataclass(frozen=True)
class Settings:
    standardised: bool = False
    min_contexts: int = MIN_CONTEXTS


def measure(store: Store, settings: Settings, group: tuple[str, str] | None = None) -> Arrays:
    """Every layer's measures, over the whole run or over the tokens with one value in one column."""
    return store.cache.get("contextuality", (settings, group), lambda: _measure(store, settings, group))


def _measure(store: Store, settings: Settings, group: tuple[str, str] | None) -> Arrays:
    chosen = tokens_where(store, {group[0]: group[1]}) if group else None
    occurrences = find_occurrences(store, chosen, settings.min_contexts)
    widest = max(store.manifest.widths.values())

    def one_layer(layer: Layer) -> dict[str, Floats]:
        space = Space(store, layer, "standardised" if settings.standardised else "raw", occurrences.index)
        result = measure_layer(space.read, space.width, occurrences)
        spreads = [result.row_anisotropy, result.self_similarity, result.intra_similarity, *result.mev.T]
        summaries = np.array([_mean_and_quartiles(values) for values in spreads])
        summaries[0, 0] = result.dimensions.sum()  # over pairs of tokens, not over rows
        return {
            "means": summaries[:, 0],
            "quartiles": summaries[:, 1:],
            "baselines": result.mev_baseline,
            "types": np.column_stack([result.self_similarity, result.mev]).astype(np.float32),
            "dimensions": np.pad(result.dimensions, (0, widest - space.width), constant_values=np.nan),
        }

    layers = in_parallel(one_layer, store.layers, len(store.layers))
    return {name: np.stack([layer[name] for layer in layers]) for name in layers[0]} | {
        "examples": occurrences.by_type[occurrences.type_offsets[:-1]],
        "counts": np.diff(occurrences.type_offsets),
        "type_rows": occurrences.type_rows,
        "size": np.array([len(occurrences.index), len(occurrences.row_offsets) - 1]),
    }


def _mean_and_quartiles(values: Floats) -> list[float]:
    values = values[~np.isnan(values)]
    return [values.mean(), *np.quantile(values, [0.25, 0.75])] if len(values) else [np.nan] * 3


def _baselines(result: Arrays) -> dict[str, Floats]:
    """What each measure is adjusted by, for each layer."""
    anisotropy = result["means"][:, 0]
    return dict(zip(MEASURES[1:], [anisotropy, anisotropy, *result["baselines"].T], strict=True))


def _split(store: Store, settings: Settings, by: str | None, table_of: Callable[[Arrays], pa.Table]) -> pa.Table:
    """The run's table, or that of each value of the column `by`, one under another with the value in front."""
    if by is None:
        return table_of(measure(store, settings))
    index, values = token_codes(store, by)
    present = [values[code] for code in np.unique(index[store.ordinary])] or values[:1]
    if len(present) > MOST_GROUPS:
        problem = f"{by} has {len(present):,} values."
        raise NotApplicableError(
            f"{problem} Split by a column with at most {MOST_GROUPS}.",
            in_tab=f"{problem} Under “Split by” in the sidebar, choose a column with at most {MOST_GROUPS}.",
        )
    tables = [table_of(measure(store, settings, (by, value))) for value in present]
    name = f"corpus_{by}" if by in tables[0].column_names else by
    column = pa.array(present).take(np.repeat(np.arange(len(present)), list(map(len, tables))))
    return pa.concat_tables(tables).add_column(0, name, column)


def curves_table(store: Store, settings: Settings, by: str | None = None, spread: bool = False) -> pa.Table:
    """One row per layer, or per value of the column `by` and layer."""
    return _split(store, settings, by, lambda result: _curves(store, result, settings, spread))


def _curves(store: Store, result: Arrays, settings: Settings, spread: bool) -> pa.Table:
    means = dict(zip(MEASURES, result["means"].T, strict=True))
    baselines = _baselines(result)
    tokens, rows = result["size"]
    types = len(result["counts"])
    count = len(store.layers)
    columns = {"layer": list(store.manifest.widths), **means}
    columns |= {f"{name}_baseline": baselines[name] for name in VARIANTS}
    columns |= {f"{name}_adjusted": means[name] - baseline for name, baseline in baselines.items()}
    if spread:
        for name, quartiles in zip(MEASURES, result["quartiles"].transpose(1, 2, 0), strict=True):
            columns |= {f"{name}_q1": quartiles[0], f"{name}_q3": quartiles[1]}
            if name in baselines:
                low, high = quartiles - baselines[name]
                columns |= {f"{name}_adjusted_q1": low, f"{name}_adjusted_q3": high}
    reasons = {
        "anisotropy and the adjusted similarities need two different rows": rows < 2,
        "intra-sentence similarity needs a row of two ordinary tokens": np.isnan(means["intra_similarity"]),
        f"self-similarity and MEV need a word type that occurs in {settings.min_contexts} different rows": types == 0,
        "no word type's vectors vary, so there is no centred MEV": (types > 0) & np.isnan(means["mev_centred"]),
    }
    sizes = {"tokens": np.full(count, tokens), "types": np.full(count, types)}
    return make_table(columns | sizes | {"note": notes(count, reasons)})


def words_table(store: Store, settings: Settings, layer: Layer | str | None = None, by: str | None = None) -> pa.Table:
    """One row per word type and value of `by` at one layer, by default the last, the most context-dependent first."""
    place = -1 if layer is None else store.layers.index(store.layer(layer))

    def table_of(result: Arrays) -> pa.Table:
        columns = {name: store.tokens[name].take(result["examples"]) for name in ("token", "token_id")}
        columns["layer"] = pa.repeat(str(store.layers[place]), len(result["examples"]))
        columns |= {"occurrences": result["counts"], "rows": result["type_rows"]}
        return make_table(columns | _type_columns(result, place, slice(None)))

    return _split(store, settings, by, table_of).sort_by("self_similarity")


def word_curve(store: Store, settings: Settings, token_id: int, by: str | None = None) -> pa.Table:
    """One word type's measures, with one row per layer, and per value of `by` in whose rows it is frequent enough."""
    ids = store.tokens["token_id"].to_numpy()

    def table_of(result: Arrays) -> pa.Table:
        place = np.flatnonzero(ids[result["examples"]] == token_id)  # one, or none
        token = store.tokens["token"].take(result["examples"][place].repeat(len(store.layers)))
        layers = pa.array(list(store.manifest.widths))[: len(token)]
        return make_table({"token": token, "layer": layers} | _type_columns(result, slice(len(token)), place))

    table = _split(store, settings, by, table_of)
    if not len(table):
        raise NotApplicableError(
            f"This token occurs in fewer than {settings.min_contexts} different rows, so it has no curve."
        )
    return table


def _type_columns(result: Arrays, layers: int | slice, types: Ints | slice) -> dict[str, Floats]:
    names = ("self_similarity", *VARIANTS)
    values = dict(zip(names, result["types"][layers, types].reshape(-1, len(names)).T, strict=True))
    return values | {f"{name}_adjusted": values[name] - _baselines(result)[name][layers] for name in values}


def dimensions_table(store: Store, settings: Settings, top: int = 5) -> pa.Table:
    """For each layer, the dimensions that add most to its anisotropy (Timkey and van Schijndel 2021)."""
    result = measure(store, settings)
    top = min(top, *store.manifest.widths.values())
    dimension = np.argsort(-result["dimensions"], axis=1, kind="stable")[:, :top]
    part = np.take_along_axis(result["dimensions"], dimension, 1)
    anisotropy = result["means"][:, :1]
    share = part / np.where(anisotropy > 0, anisotropy, np.nan)
    columns = grid_columns(layer=list(store.manifest.widths), rank=range(1, top + 1))
    columns |= {"dimension": dimension.ravel(), "contribution": part.ravel(), "cumulative": part.cumsum(1).ravel()}
    note = notes(share.size, {"the layer has no anisotropy to share": np.isnan(share.ravel())})
    return make_table(columns | {"anisotropy": anisotropy.repeat(top), "share": share.ravel(), "note": note})
