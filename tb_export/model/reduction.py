"""Reduce a batch's attention on the device: drop the padding, keep some rows' maps, and sum over all rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tb_export.arrays import Flags, Ints
from tb_export.attention_sums import bin_shape, cell_bins
from tb_export.tokens.batches import Batch

# Numbers that a CPU takes through all the passes at a time, so that they stay in its cache.
_CACHE_CELLS = 2**18


def reduce_attention(
    attentions: list[Tensor], batch: Batch, copies: Ints, keep_maps: Flags, tensor: Callable[[NDArray[Any]], Tensor]
) -> list[Tensor]:
    """The kept rows' maps as (layer, head, cell), a row after another, and then the fields of `AttentionSums`."""
    (rows, length), heads, device = batch.token_mask.shape, attentions[0].shape[1], attentions[0].device
    shape, mask = bin_shape(length), tensor(batch.token_mask)
    real = (mask[:, :, None] & mask[:, None, :]).flatten().nonzero()[:, 0]
    position = torch.arange(length, device=device)[None]
    bins = cell_bins(position, tensor(batch.segment), tensor(batch.kind), length).flatten()[real]
    weight = tensor(copies).float()[real // length**2]
    kept = tensor(keep_maps)[real // length**2].nonzero()[:, 0]

    mass = torch.zeros((len(attentions), heads, math.prod(shape)), device=device)
    entropy = torch.zeros((len(attentions), heads), device=device)
    maps = torch.empty((len(attentions), heads, len(kept)), dtype=torch.float16, device=device)
    step = max(1, _CACHE_CELLS // len(real)) if device.type == "cpu" else heads
    for layer, attention in enumerate(attentions):
        for some in (slice(head, head + step) for head in range(0, heads, step)):
            cells = attention[:, some].transpose(0, 1).flatten(1)  # (head, row × query × key)
            if len(real) < rows * length**2:
                cells = cells.gather(1, real.expand(len(cells), -1))
            maps[layer, some] = cells if len(kept) == len(real) else cells.gather(1, kept.expand(len(cells), -1))
            weighted = cells * weight if np.any(copies > 1) else cells
            mass[layer, some].scatter_add_(1, bins.expand(len(cells), -1), weighted)
            entropy[layer, some] = -cells.clamp_min(1e-30).log_().mul_(weighted).sum(1)
    counts = torch.zeros(math.prod(shape), device=device).scatter_add_(0, bins, weight)
    return [maps, mass.unflatten(-1, shape), counts.view(shape), entropy]
