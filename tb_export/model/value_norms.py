"""The length of what each head would add to a query's vector if it attended to one key alone (Kobayashi et al. 2020).

That is ‖v W‖, for the key's value v and the head's rows W of the output projection. Its square is v (W Wᵀ) vᵀ, and the
Gram matrix W Wᵀ is only as wide as one head. So the norms take a twelfth of the projection's work in BERT.
"""

import itertools

import torch
from torch import Tensor

from tb_export.model.fast.kernel_checks import MismatchError
from tb_export.model.forward import Forward, Inputs
from tb_export.model.projections import AfterHeads, TracedAttention, trace_attention
from tb_export.store.layout import CROSS_VALUE_NORMS, VALUE_NORMS

# Of the largest number that is compared. Rounding gives about a thousandth of this.
_TOLERANCE = 1e-3


class ValueNorms:
    """Making one raises MismatchError unless each kept block's attention output can be rebuilt on a calibration row."""

    def __init__(self, forward: Forward, row: Inputs, source: Inputs | None, blocks: int) -> None:
        output, traced = trace_attention(forward, row, source)
        maps = {VALUE_NORMS: output.attentions} | ({CROSS_VALUE_NORMS: output.cross} if source else {})
        # A decoder's blocks come after its encoder's, and each attends to the target and then to the source.
        first = len(traced) - len(maps) * len(output.attentions)
        if first < 0 or (first and not source):
            raise MismatchError("its blocks do not each multiply their attention by their values once")
        self._names = list(maps)
        # By the place of a multiplication in the pass: where its norms go, and its (head, dim, dim) Gram matrices.
        self._grams: dict[int, tuple[str, Tensor]] = {}
        for kind, (name, attentions) in enumerate(maps.items()):
            for block, attention in enumerate(attentions[:blocks]):
                place = first + block * len(maps) + kind
                self._grams[place] = name, _checked_grams(traced[place], attention[0], block)

    def collector(self) -> tuple[AfterHeads, dict[str, list[Tensor]]]:
        """What is to watch one pass, and the lists that it fills with each block's (row, head, key) norms."""
        norms: dict[str, list[Tensor]] = {name: [] for name in self._names}
        places = itertools.count()

        def measure(attention: Tensor, values: Tensor, outputs: Tensor) -> None:
            if (place := next(places)) in self._grams:
                name, grams = self._grams[place]
                norms[name].append(projected_norms(values, grams))

        return AfterHeads(measure), norms


def projected_norms(values: Tensor, grams: Tensor) -> Tensor:
    """(row, head, key), from (row, head, key, dim) values."""
    rows, heads, keys, _ = values.shape
    by_head = values.transpose(0, 1).flatten(1, 2)  # no copy, where a token's heads lie side by side
    squares = torch.bmm(by_head, grams).mul_(by_head).sum(-1)
    return squares.clamp_min_(0).sqrt_().view(heads, rows, keys).transpose(0, 1)


def _checked_grams(traced: TracedAttention, attention: Tensor, block: int) -> Tensor:
    """`attention` is (head, query, key), as the model reports it and the run stores it."""
    weights, bias = traced.projection()
    assert traced.projected is not None
    carried = traced.values @ weights  # (head, key, width)
    _expect_equal(f"block {block + 1}'s attention output", (attention @ carried).sum(0) + bias, traced.projected)
    grams = weights @ weights.mT
    norms = projected_norms(traced.values[None], grams)[0]
    _expect_equal(f"block {block + 1}'s norms", norms, torch.linalg.vector_norm(carried, dim=-1))
    return grams


def _expect_equal(what: str, found: Tensor, expected: Tensor) -> None:
    error = float((found - expected).abs().max() / expected.abs().max().clamp_min(1e-30))
    if not error <= _TOLERANCE:
        raise MismatchError(f"rebuilding {what} from its values gave a relative error of {error:.2g}")
