"""Head patching (Wang et al. 2023): give one head its output on a contrast text, and see what the logit does."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import torch
from msgspec.structs import asdict
from torch import Tensor

from tb_export.analysis.predictions.attributions import Patching, TableProgress
from tb_export.base.wording import listed
from tb_export.errors import NotApplicableError
from tb_export.live.reader import ReadText
from tb_export.live.targets import Target
from tb_export.model.families import is_causal
from tb_export.model.fast.kernel_checks import MismatchError, failure_of
from tb_export.model.memory import rows_that_fit
from tb_export.model.projections import AfterHeads
from tb_export.model.replay import BlockOutputs, sharing_prefix


def check_lengths(text: ReadText, contrast: ReadText) -> None:
    own, other = (read.tokens["token"].to_pylist() for read in (text, contrast))
    if len(own) != len(other):
        raise NotApplicableError(
            f"The text has {len(own):,} tokens and the contrast has {len(other):,}, but heads are patched position by "
            f"position. Choose words of as many tokens. The text is “{' '.join(own)}”, "
            f"and the contrast is “{' '.join(other)}”."
        )


@torch.inference_mode()
def patch_heads(target: Target, text: ReadText, contrast: ReadText, progress: TableProgress | None) -> pa.Table:
    patcher = _Patcher(target, text, contrast)
    pairs = zip(text.labels[: target.length], contrast.labels, strict=False)
    facts = Patching(
        **asdict(target.facts),
        logit=patcher.logit,
        contrast_logit=patcher.contrast_logit,
        contrast_prediction=target.prediction(contrast),
        changes=listed([f"{old}→{new}" for old, new in pairs if old != new], 6),
    )
    architecture = target.head.forward.architecture
    effects = np.full((architecture.depth, architecture.heads), np.nan)
    layer, head = 1 + np.indices(effects.shape).reshape(2, -1)

    def table() -> pa.Table:
        effect = pa.array(effects.flatten(), from_pandas=True)
        return facts.attach(pa.table({"layer": layer, "head": head, "effect": effect}))

    for block, heads in patcher.batches():
        effects[block, heads] = patcher.effects(block, heads).cpu().numpy()
        if progress:
            progress(table())
    return table()


class _Patcher:
    """Making one runs both texts, and keeps what their heads and the text's blocks gave."""

    def __init__(self, target: Target, text: ReadText, contrast: ReadText) -> None:
        self._target = target
        self._text = text
        self._forward = target.head.forward
        own: list[Tensor] = []
        other: list[Tensor] = []
        self._blocks = BlockOutputs(self._forward.model)
        with self._blocks.recording(lambda: len(own)):
            self.logit = target.logit(text, watch=_keeping(own)).item()
        self.contrast_logit = target.logit(contrast, watch=_keeping(other)).item()

        depth = self._forward.architecture.depth
        streams, left_over = divmod(len(own), depth)  # XLNet's query stream is a second one
        if left_over or not streams or any(len(heads) != self._forward.architecture.heads for heads in own):
            raise NotApplicableError(
                f"The heads of {self._forward.architecture.name} cannot be patched, since it does not multiply "
                "attention by values once in each block. Choose a model such as BERT, XLNet or GPT-2."
            )
        # For each block and stream, (head, query, dim). Adding these leaves an unchanged head exactly as it was.
        changes = [theirs - ours for ours, theirs in zip(own, other, strict=True)]
        self._changes = [changes[block * streams : (block + 1) * streams] for block in range(depth)]
        self._skips = len(self._blocks) == depth and not failure_of(self._check_skipping)
        # In a causal model, no patch reaches the tokens before the first at which any head differs.
        self._shared = 0
        if is_causal(self._forward.model.config):
            differs = torch.stack([change.ne(0).any(2).any(0) for change in changes]).any(0)
            self._shared = int(differs.int().argmax())

    def batches(self) -> Iterator[tuple[int, list[int]]]:
        """A block, and heads of it. The last block comes first, since its heads take the least time."""
        architecture = self._forward.architecture
        size = max(1, rows_that_fit(self._forward.device, architecture.memory_for(self._target.length)) - 1)
        for block in reversed(range(architecture.depth)):
            for first in range(0, architecture.heads, size):
                yield block, list(range(architecture.heads))[first : first + size]

    def effects(self, block: int, heads: list[int]) -> Tensor:
        """One pass, with a row for each head. Its last row is not patched, and is rounded as the others are."""
        skipped = block if self._skips else 0
        # What to add each time that the pass computes attention, until it has passed this block.
        below = [None] * len(self._changes[0]) * (block - skipped)
        steps = iter([*below, *self._changes[block]])

        def patch(attention: Tensor, values: Tensor, outputs: Tensor) -> None:
            if (change := next(steps, None)) is not None:
                for row, head in enumerate(heads):
                    outputs[row, head] += change[head]

        rows = len(heads) + 1
        prefix = sharing_prefix(self._forward.model, rows, self._target.length, self._shared)
        with self._blocks.replaying(skipped, rows), prefix:
            logits = self._target.logit(self._text, rows, AfterHeads(patch))
        return logits[:-1] - logits[-1]

    def _check_skipping(self) -> None:
        """A block may hand on more than it returns, as where later blocks share its keys and values."""
        with self._blocks.replaying(len(self._blocks) - 1, rows=2):
            logits = self._target.logit(self._text, rows=2)
        if not (logits - self.logit).abs().max() <= 0.01 * max(1, abs(self.logit)):
            raise MismatchError("skipping blocks changes the logit")


def _keeping(kept: list[Tensor]) -> AfterHeads:
    return AfterHeads(lambda attention, values, outputs: kept.append(outputs[0].clone()))
