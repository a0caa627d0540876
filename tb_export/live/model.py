"""A model that stays loaded. Each of its methods reads a text, and hands it to the file that does the work."""

import contextlib
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from tb_export.analysis.predictions.attributions import Explanation, TableProgress
from tb_export.errors import ExportError, ModelError, NotApplicableError
from tb_export.exporting.batch_runner import load_capture, memory_advice
from tb_export.exporting.excerpts import Excerpt
from tb_export.exporting.plan import Plan, plan_stacks
from tb_export.live.advice import mistyped_mask
from tb_export.live.head_patching import check_lengths, patch_heads
from tb_export.live.integrated_gradients import choose_baseline, explain
from tb_export.live.lens import LensInput, find_token, lens_table
from tb_export.live.reader import Mask, Reader, ReadText, checked_positions
from tb_export.live.rows import typed_corpus
from tb_export.live.targets import TASK_HEADS, Head, TokenHead, choose_target
from tb_export.live.temporary_run import write_temporary_run
from tb_export.model.devices import choose_device, computing_on
from tb_export.model.loading.source import Source
from tb_export.options.export import ExportOptions
from tb_export.run import Run

_CALIBRATION_TEXT = "a b c d e f"
# Weights are packed for a sentence of about this many tokens.
_USUAL_LENGTH = 32


def _count_updates(source: Source) -> int:
    """Of a caller's own model. Some of its weights are shared and others copied, so training would leave a mixture."""
    weights = source.origin.parameters() if isinstance(source.origin, torch.nn.Module) else ()
    return sum(weight._version for weight in weights if not weight.is_inference())


class LiveModel:
    """A loaded model, from `load_model`. Calls from several threads take turns."""

    def __init__(self, source: Source, options: ExportOptions, run: Run | None, folder: Path) -> None:
        self._source = source
        self._updates = _count_updates(source)
        self._folder = folder
        self._lock = threading.RLock()
        self._device = choose_device(options.device)
        if run and options.precision == "tf32" and self._device.type != "cuda":
            options = replace(options, precision="float32")
        self._options = options
        context = _CALIBRATION_TEXT if source.classifies == "answer" else None
        plan = self._plan(replace(typed_corpus(_CALIBRATION_TEXT, context), is_typed=False))
        self._calibration = plan
        settings = replace(plan.settings, language_head=source.language is not None)
        self._capture = load_capture(plan, settings, _USUAL_LENGTH)
        self._reader = Reader(source, plan.architecture, options, run, self.mask_token)

    def __repr__(self) -> str:
        return f"<LiveModel {self._source.name} on {self._device}>"

    @property
    def language(self) -> str | None:
        """The kind of its language head: "causal", "masked", or "permutation" for XLNet's. None if it has none."""
        return self._source.language if self._capture.language_head else None

    @property
    def mask_token(self) -> str | None:
        """Such as "[MASK]". None unless the model predicts masked tokens."""
        return self._source.tokenizer.mask_token if self.language in ("masked", "permutation") else None

    @property
    def limit(self) -> int:
        """The most tokens that a text may have."""
        return self._calibration.limit

    def run(self, text: str, text_pair: str | None = None, *, lang: str | None = None, row: int | None = None) -> Run:
        """Run one text, as an export of it would.

        Args:
            text: A text of at most `limit` tokens.
            text_pair: The second sentence of a pair.
            lang: The text's language. Default: that of `row`.
            row: The row of the model's run that the text is an edit of. It is then read as that row was: in the
                corpus's own words where it is unchanged, and as already holding any prompt or chat template.

        Returns:
            A run with its vectors, attention maps and predictions, in a temporary folder that goes away with it.
        """
        return self._write(text, text_pair, row, lang)

    def rerun(self, row: int) -> Run:
        """Compute a row of the model's run again, exactly as it was tokenised. So a row without maps gets them.

        Args:
            row: A row of the run that `load_model` was given, counted from 0.

        Returns:
            A temporary run, whose row 0 it is.
        """
        return self._write(None, None, row)

    def tokens(
        self, text: str | None = None, *, text_pair: str | None = None, row: int | None = None, mask: Mask = ()
    ) -> pa.Table:
        """The tokens that `predict` and `follow` count their positions in, which are never pooled into words.

        Args:
            text: A text of at most `limit` tokens.
            text_pair: The second sentence of a pair.
            row: A row of the run that `load_model` was given: in place of a text, or the one that it is an edit of.
            mask: A position or a word of the text to mask, or a list of them.

        Returns:
            `position`, `token`, `token_id`, `word`, `word_index`, `start`, `end`, `segment` and `special`, as in
            `Run.tokens` and before any masking; and whether the token is `masked`.
        """
        return self._read(text, text_pair, row, mask).tokens

    def predict(
        self,
        text: str | None = None,
        k: int = 5,
        *,
        text_pair: str | None = None,
        row: int | None = None,
        mask: Mask = (),
        positions: Sequence[int] | None = None,
    ) -> pa.Table:
        """The logit lens: the likeliest tokens at each position, if the model stopped at each layer.

        Args:
            text: A text of at most `limit` tokens, in which `mask_token` may be typed.
            k: How many tokens to list for each layer and position.
            text_pair: The second sentence of a pair.
            row: A row of the run that `load_model` was given: in place of a text, or the one that it is an edit of.
            mask: A position or a word of the text to mask, or a list of them.
            positions: The positions to read, counted from 0 as in `tokens`. Default: all.

        Returns:
            For each `layer`, `position` and `rank` from 1: the `token`, its `token_id` and its `probability`. A causal
            model predicts the token after the position, and a masked one the token at it. XLNet predicts only masked
            positions, and from layer 1.
        """
        if not (isinstance(k, int | np.integer) and k >= 1):
            raise ExportError(f"k is {k!r}. Give 1 or more tokens.")
        table = self._lens(self._read(text, text_pair, row, mask), positions, k, None)
        if advice := mistyped_mask([text, text_pair], self.mask_token):
            warnings.warn(advice, stacklevel=2)
        return table

    def follow(
        self,
        token: int | str,
        text: str | None = None,
        *,
        text_pair: str | None = None,
        row: int | None = None,
        mask: Mask = (),
        positions: Sequence[int] | None = None,
    ) -> pa.Table:
        """One token's rank and probability under the logit lens, through the layers.

        Args:
            token: Its id, its label such as "ĠMary", or a text that is one token, such as " Mary".
            text: A text of at most `limit` tokens, in which `mask_token` may be typed.
            text_pair: The second sentence of a pair.
            row: A row of the run that `load_model` was given: in place of a text, or the one that it is an edit of.
            mask: A position or a word of the text to mask, or a list of them.
            positions: The positions to read, counted from 0 as in `tokens`. Default: all.

        Returns:
            The columns of `predict`, with one row for each `layer` and `position`.
        """
        return self._lens(self._read(text, text_pair, row, mask), positions, 1, token)

    def explain(
        self,
        text: str | None = None,
        text_pair: str | None = None,
        target: int | str | None = None,
        *,
        foil: int | str | None = None,
        position: int | str | None = None,
        baseline: int | str | None = None,
        row: int | None = None,
        mask: Mask = (),
        progress: TableProgress | None = None,
    ) -> pa.Table:
        """Which words made a prediction: the integrated gradients of the target's logit (Sundararajan et al. 2017).

        Steps are added until the scores add up to the change in that logit, from the baseline to the text. There is a
        warning if they never do.

        Args:
            text: A text of at most `limit` tokens, in which `mask_token` may be typed.
            text_pair: The second sentence of a pair, or a question's context.
            target: A class, by its name or number; a token, as for `follow`; or an answer, as it stands in the
                context. Default: what the model predicts.
            foil: Another of those, whose logit is subtracted. Without one, a language model's mean logit is.
            position: Where the prediction is made, as a position in `tokens` or a word. Default: a causal model's
                last token, the first mask, or the first word that a tagger does not label O.
            baseline: The token that the baseline has in place of each of the text's but the special ones, as for
                `follow`. Default: the mask, or for a model that was trained with none, the last token of " ...".
            row: A row of the run that `load_model` was given: in place of a text, or the one that it is an edit of.
            mask: A position or a word of the text to mask, or a list of them.
            progress: Called with the table so far, whenever steps were added.

        Returns:
            For each `position`, up to the last that the prediction can see: the `token`, its `word`, its `score` in
            logits, which is positive if it speaks for the target, its `word_index`, and the `word_score`, which is
            the sum over its word. `table.schema.metadata` has the `target`, `foil`, `position` and `prediction`; the
            `quantity` that is explained; the `baseline`; the text's `logit` and the `baseline_logit`; the `total` of
            the scores; its `error`, as a share of the change between those logits; and the number of `steps`.
        """
        with self._computing():
            read = self._reader.read(text, text_pair, row, mask)
            chosen = choose_target(self._head(), read, target, foil, position)
            size = self._calibration.architecture.vocabulary_size
            table = explain(chosen, read, choose_baseline(self._source, baseline, size), progress)
        if doubt := Explanation.of(table).doubt:
            warnings.warn(doubt, stacklevel=2)
        return table

    def patch_heads(
        self,
        text: str | None,
        contrast: str,
        target: int | str | None = None,
        foil: int | str | None = None,
        *,
        text_pair: str | None = None,
        contrast_pair: str | None = None,
        position: int | str | None = None,
        row: int | None = None,
        mask: Mask = (),
        progress: TableProgress | None = None,
    ) -> pa.Table:
        """Which heads made a prediction: give each in turn the output that it has on a contrast (Wang et al. 2023).

        Args:
            text: A text of at most `limit` tokens, or None for the `row` itself.
            contrast: A text with as many tokens, which differs in what is to be traced.
            target: As for `explain`. Default: what the model predicts for the text.
            foil: As for `explain`.
            text_pair: The second sentence of a pair, or a question's context.
            contrast_pair: That of the contrast. Default: the text's.
            position: As for `explain`.
            row: A row of the run that `load_model` was given. The contrast, and any text, is read as an edit of it.
            mask: A position or a word of the text to mask, or a list of them. The contrast gets the same masks.
            progress: Called with the table so far, in which the heads that are still to come have no effect.

        Returns:
            For each `layer` and `head`, counted from 1: the `effect`, which is the change in the target's logit minus
            the foil's when that head alone is patched, at every position. `table.schema.metadata` has the `target`,
            `foil`, `position`, `prediction` and `quantity`; the text's `logit`; the `contrast_logit` and
            `contrast_prediction`; and the `changes` between the texts' tokens.

        Raises:
            NotApplicableError: If the two texts differ in length. It lists the tokens of both.
        """
        with self._computing():
            read = self._reader.read(text, text_pair, row, mask)
            if contrast_pair is None:
                contrast_pair = read.tokenized.rows["text_pair"][0].as_py()
            masks = np.flatnonzero(read.masked).tolist()
            check_lengths(read, self._reader.read(contrast, contrast_pair, row, ()))
            other = self._reader.read(contrast, contrast_pair, row, masks)
            return patch_heads(choose_target(self._head(), read, target, foil, position), read, other, progress)

    def _plan(self, corpus: Excerpt) -> Plan:
        return plan_stacks(self._source, corpus, self._options, self._device)[0]

    @contextlib.contextmanager
    def _computing(self) -> Iterator[None]:
        if _count_updates(self._source) != self._updates:
            raise ModelError(f"The weights of {self._source.name} have changed since load_model. Load it again.")
        tf32 = self._options.precision == "tf32"
        with self._lock, memory_advice(self._calibration, "running"), computing_on(self._device, tf32):
            yield

    def _write(self, text: str | None, text_pair: str | None, row: int | None, lang: str | None = None) -> Run:
        with self._computing():
            plan = self._plan(self._reader.corpus(text, text_pair, row, lang))
            return write_temporary_run(plan, self._capture, self._folder)

    def _read(self, text: str | None, text_pair: str | None, row: int | None, mask: Mask) -> ReadText:
        with self._lock:
            return self._reader.read(text, text_pair, row, mask)

    def _head(self) -> Head:
        forward = self._capture.forward.without_attention()
        if predictor := self._calibration.predictor:
            return TASK_HEADS[predictor.facts.unit](forward, predictor.facts.labels)
        if not (self._capture.language_head and self._source.language):
            raise NotApplicableError(
                f"{self._source.name} predicts nothing, since it was loaded with no classification or language head. "
                "Choose a fine-tuned model, or a masked or causal one such as bert-base-uncased or gpt2."
            )
        return TokenHead(forward, self._capture.language_head, self._source.tokenizer, self._source.language)

    def _lens(self, read: ReadText, positions: Sequence[int] | None, k: int, token: int | str | None) -> pa.Table:
        if not (head := self._capture.language_head):
            reason = f" ({self._capture.head_problem})" if self._source.language else ""
            raise NotApplicableError(
                f"{self._source.name} has no language head{reason}, so it predicts no tokens. Choose a masked or "
                "causal model that was saved with its head, such as bert-base-uncased or gpt2."
            )
        forward = self._capture.forward
        chosen = checked_positions(range(len(read.tokens)) if positions is None else positions, len(read.tokens))
        if not len(chosen):
            raise ExportError("positions is empty. Give one or more, or None for all.")
        with self._computing(), torch.inference_mode():
            tokenizer = self._source.tokenizer
            token_id = None if token is None else find_token(tokenizer, token, forward.architecture.vocabulary_size)
            if self.language == "permutation":
                vectors = LensInput.of_query_stream(forward, read.inputs, read.masked, chosen)
            else:
                vectors = LensInput.of_states(forward, read.inputs, chosen)
            return lens_table(head, tokenizer, vectors, k, token_id)
