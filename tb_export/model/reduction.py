"""Reduce a batch's attention on the device: drop the padding, keep some rows' maps, and sum over all rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.base.arrays import Flags, Floats, Ints
from tb_export.schema.attention_sums import bin_shape, cell_bins, duplicate_cells
from tb_export.tokens.batches import Batch

# Numbers that a CPU takes through all the passes at a time, so that they stay in its cache.
_CACHE_CELLS = 2**17

ToDevice = Callable[[NDArray[Any]], Tensor]
SumAttention = Callable[[list[Tensor], Batch, Ints, ToDevice], list[Tensor]]


def kept_maps(maps: list[Tensor], queries: Flags, keys: Flags, kept: Flags, dtype: torch.dtype) -> Tensor:
    """The kept rows' (layer, head, query, key) maps without their padding, end to end. The masks are (row, token)."""
    sizes = np.stack([queries.sum(1), keys.sum(1)], 1) * kept[:, None]
    heads = maps[0].shape[1]
    result = maps[0].new_empty(len(maps) * heads * int(sizes.prod(1).sum()), dtype=dtype)
    start = 0
    # Rows are sorted by length, so a few copies take them all.
    firsts = np.flatnonzero(np.diff(sizes, axis=0, prepend=-1).any(1)).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(sizes)], strict=True):
        height, width = sizes[first].tolist()
        shape = (end - first, len(maps), heads, height, width)
        part = result[start : start + math.prod(shape)].view(shape)
        start += part.numel()
        for layer, attention in enumerate(maps if height else ()):
            part[:, layer] = attention[first:end, :, :height, :width]
    return result


def sum_attention(attentions: list[Tensor], batch: Batch, copies: Ints, tensor: ToDevice) -> list[Tensor]:
    """The fields of `AttentionSums`, where each row counts `copies` times."""
    _, heads, length, _ = attentions[0].shape
    device = attentions[0].device
    shape = bin_shape(length)
    count = math.prod(shape)
    mask = tensor(batch.token_mask)
    position = torch.arange(length, device=device)[None]
    bins = cell_bins(position, tensor(batch.segment), tensor(batch.kind), length).flatten()
    weight = ((mask[:, :, None] & mask[:, None, :]) * tensor(copies).float()[:, None, None]).flatten()
    plain = batch.token_mask.all() and np.all(copies == 1)
    duplicates = duplicate_cells(batch.token_id, batch.token_mask)
    repeat_places = tensor((np.flatnonzero(duplicates) + np.array([[0], [1]])).ravel())  # each, and the key after each

    mass = torch.empty((len(attentions), heads, count), device=device)
    entropy = torch.empty((len(attentions), heads), device=device)
    repeats = torch.empty((len(attentions), heads, 2), device=device)
    step = max(1, _CACHE_CELLS // len(bins)) if device.type == "cpu" else heads
    for layer, attention in enumerate(attentions):
        for some in (slice(head, head + step) for head in range(0, heads, step)):
            cells = attention[:, some].transpose(0, 1).flatten(1)  # (head, row × query × key)
            weighted = cells if plain else cells * weight
            # Into a new tensor: on MPS before torch 2.13, adding into a slice does nothing (pytorch#163327).
            totals = torch.zeros((len(cells), count), device=device)
            mass[layer, some] = totals.scatter_add_(1, bins.expand(len(cells), -1), weighted)
            entropy[layer, some] = _log(cells.clamp_min(1e-30)).mul_(weighted).sum(1)
            found = weighted.gather(1, repeat_places.expand(len(cells), -1))
            repeats[layer, some] = found.view(len(cells), 2, len(repeat_places) // 2).sum(2)
    counts = torch.zeros(count, device=device).scatter_add_(0, bins, weight)
    return [
        mass.unflatten(-1, shape),
        counts.view(shape),
        -entropy,
        repeats,
        tensor(_count_repeated(duplicates, copies)),
    ]


def sum_attention_in_numpy(attentions: list[Tensor], batch: Batch, copies: Ints, tensor: ToDevice) -> list[Tensor]:
    """The same on the host and in float64: slower, and independent of the device's kernels."""
    mask = batch.token_mask
    length = mask.shape[1]
    shape = bin_shape(length)
    bins = cell_bins(np.arange(length)[None], batch.segment.astype(int), batch.kind.astype(int), length).ravel()
    weight = (mask[:, :, None] & mask[:, None, :]) * copies[:, None, None].astype(np.float64)
    duplicates = duplicate_cells(batch.token_id, mask)
    after_duplicates = np.roll(duplicates, 1, axis=2)

    def by_bin(values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(bins, values.ravel(), math.prod(shape)).reshape(shape)

    mass = np.empty((len(attentions), attentions[0].shape[1], *shape), np.float32)
    entropy = np.empty(mass.shape[:2], np.float32)
    repeats = np.empty((*mass.shape[:2], 2), np.float32)
    for layer, attention in enumerate(attentions):
        for head, cells in enumerate(attention.cpu().numpy().swapaxes(0, 1)):
            weighted = cells * weight
            mass[layer, head] = by_bin(weighted)
            entropy[layer, head] = -np.sum(weighted * np.log(np.maximum(cells, 1e-30)))
            repeats[layer, head] = weighted[duplicates].sum(), weighted[after_duplicates].sum()
    sums = mass, by_bin(weight).astype(np.float32), entropy, repeats, _count_repeated(duplicates, copies)
    return list(map(torch.from_numpy, sums))


def _count_repeated(duplicates: Flags, copies: Ints) -> Floats:
    return np.array([duplicates.any(2).sum(1) @ copies], np.float32)


def _log(values: Tensor) -> Tensor:
    """In place. On a CPU, numpy's is three times as quick."""
    if not values.is_cpu:
        return values.log_()
    np.log(values.numpy(), out=values.numpy())
    return values
