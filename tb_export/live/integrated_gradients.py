"""Integrated gradients (Sundararajan et al. 2017), from a baseline's token embeddings to the text's.

A transformer's logit often jumps within a short stretch of that path, which evenly spread steps miss. So Captum
integrates it stretch by stretch, and a stretch is halved while its scores do not add up to its own change in the logit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import torch
from msgspec.structs import asdict
from torch import Tensor

from tb_export.analysis.predictions.attributions import Explanation, TableProgress, token_scores
from tb_export.base.arrays import Floats
from tb_export.errors import ModelError
from tb_export.live.lens import find_token
from tb_export.live.reader import ReadText
from tb_export.live.targets import Target
from tb_export.model.families import family_of, is_causal
from tb_export.model.loading.source import Source
from tb_export.model.memory import rows_that_fit
from tb_export.tokens.vocabulary import Vocabulary

_STEPS_IN_A_STRETCH = 4  # of Gauss-Legendre quadrature
_FIRST_STRETCHES = 4
MOST_STEPS = 1000
# As shares of the change in the logit: the error of the total, and the stretches' errors if none cancelled another.
_TOTAL_ERROR, _ALL_ERRORS = 0.01, 0.05
_ROUNDING = 1e-4  # in logits


@dataclass(frozen=True)
class Baseline:
    """The token that takes the place of each of the text's."""

    token_id: int
    label: str


def choose_baseline(source: Source, token: int | str | None, vocabulary_size: int) -> Baseline:
    """By default a token that stands for something left out: the mask, or the end of an ellipsis.

    A vector of zeros or the mean embedding would be far shorter than any that the model knows, and norms blow it up.
    """
    tokenizer = source.tokenizer
    # XLNet's tokenizer has a mask too, which the model never saw.
    knows_mask = not (is_causal(source.config) or family_of(source.config).query_stream)
    if token is not None:
        token_id = find_token(tokenizer, token, vocabulary_size)
    elif knows_mask and tokenizer.mask_token_id is not None:
        token_id = tokenizer.mask_token_id
    else:
        token_id = tokenizer(" ...", add_special_tokens=False)["input_ids"][-1]
    return Baseline(token_id, Vocabulary(tokenizer).predicted_labels(np.array([token_id]))[0])


@torch.inference_mode(False)
def explain(target: Target, text: ReadText, baseline: Baseline, progress: TableProgress | None) -> pa.Table:
    forward = target.head.forward
    lookup = forward.model.get_input_embeddings()
    row_axis = family_of(forward.model.config).row_axis
    ids = text.inputs.ids[0]
    baseline_ids = np.where(text.tokens["special"].to_numpy() | text.masked, ids, baseline.token_id)
    start, end = (lookup(forward.tensor(own[: target.length])) for own in (baseline_ids, ids))

    def logit(given: Tensor) -> Tensor:
        """Of (row, token, dim) embeddings. The model still gets the ids, from which some count positions."""
        with lookup.register_forward_hook(lambda *_: given.movedim(0, row_axis)), torch.enable_grad():
            return target.logit(text, len(given))

    # A backward pass needs what each block computed on the way.
    rows = rows_that_fit(forward.device, 4 * forward.architecture.memory_for(target.length))
    path = _Path(logit, start, end, rows)
    tokens = _as_read(text, target.length)

    def table() -> pa.Table:
        facts = Explanation(
            **asdict(target.facts),
            baseline=baseline.label,
            logit=path.logits[1],
            baseline_logit=path.logits[0],
            total=float(path.scores.sum()),
            error=path.error,
            steps=path.steps,
        )
        return facts.attach(token_scores(tokens, path.scores))

    while not path.adds_up and path.steps < MOST_STEPS:
        if progress:
            progress(table())
        path.refine()
    return table()


@dataclass(frozen=True)
class _Stretch:
    start: float  # 0 is the baseline, and 1 the text
    end: float
    scores: Floats  # by token
    error: float  # their sum, minus the change in the logit from its start to its end


class _Path:
    """The straight line from the baseline to the text, in stretches."""

    def __init__(self, logit: Callable[[Tensor], Tensor], baseline: Tensor, embeddings: Tensor, rows: int) -> None:
        """`rows` is how many points on it may go through the model at once."""
        from captum.attr import IntegratedGradients

        self._logit = logit
        self._captum = IntegratedGradients(logit)
        self._ends = baseline, embeddings
        self._rows = rows
        self.logits: dict[float, float] = {}
        self.steps = 0
        self._stretches = self._integrate(np.linspace(0, 1, _FIRST_STRETCHES + 1).tolist())

    @property
    def scores(self) -> Floats:
        return np.asarray(np.sum([stretch.scores for stretch in self._stretches], axis=0))

    @property
    def error(self) -> float:
        """Of the scores' total, as a share of the change in the logit."""
        return abs(sum(stretch.error for stretch in self._stretches)) / self._change

    @property
    def adds_up(self) -> bool:
        all_errors = sum(abs(stretch.error) for stretch in self._stretches) / self._change
        return self.error <= _TOTAL_ERROR and all_errors <= _ALL_ERRORS

    @property
    def _change(self) -> float:
        return max(abs(self.logits[1] - self.logits[0]), _ROUNDING / _TOTAL_ERROR)

    def refine(self) -> None:
        self._stretches.sort(key=lambda stretch: abs(stretch.error))
        worst = self._stretches.pop()
        self._stretches += self._integrate([worst.start, (worst.start + worst.end) / 2, worst.end])

    def _points(self, places: list[float]) -> Tensor:
        return torch.stack([torch.lerp(*self._ends, place) for place in places])

    def _integrate(self, edges: list[float]) -> list[_Stretch]:
        """The stretches between these edges."""
        new = [edge for edge in edges if edge not in self.logits]
        logits = torch.cat([self._logit(points) for points in self._points(new).split(self._rows)])
        self.logits |= zip(new, logits.cpu().tolist(), strict=True)
        found = []
        together = max(1, self._rows // _STEPS_IN_A_STRETCH)
        for starts, ends in zip(*(self._points(side).split(together) for side in (edges[:-1], edges[1:])), strict=True):
            by_dim = self._captum.attribute(ends, starts, n_steps=_STEPS_IN_A_STRETCH, internal_batch_size=self._rows)
            found += list(by_dim.sum(2).cpu().numpy().astype(np.float64))
        if not (np.isfinite(found).all() and logits.isfinite().all()):
            raise ModelError("The model's logit or gradient is not finite near the baseline. Use --precision float32.")
        self.steps += _STEPS_IN_A_STRETCH * len(found)
        return [
            _Stretch(start, end, scores, float(scores.sum()) - (self.logits[end] - self.logits[start]))
            for (start, end), scores in zip(pairwise(edges), found, strict=True)
        ]


def _as_read(text: ReadText, length: int) -> pa.Table:
    """The first tokens of the text. A word that the model did not see whole is spelled as what it did see."""
    index = text.tokens["word_index"].to_numpy()
    words = text.tokens["word"].to_pylist()[:length]
    labels = np.array(text.labels[:length], object)
    partly_seen = {*index[text.masked], *index[length:]} - {-1}
    for position in range(length):
        if index[position] in partly_seen:
            words[position] = "".join(labels[index[:length] == index[position]])
    columns = {"position": np.arange(length), "token": labels.tolist(), "word": words}
    return pa.table(columns | {"word_index": index[:length]})
