"""A model that stays loaded, and runs typed text through the export's own tokenising and capture."""

import contextlib
import threading
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tb_export.errors import ExportError, ModelError, NotApplicableError
from tb_export.exporting.batch_runner import load_capture, memory_advice
from tb_export.exporting.excerpts import Excerpt
from tb_export.exporting.plan import Plan, plan_stacks
from tb_export.exporting.stack_inputs import stack_inputs
from tb_export.live.advice import mistyped_mask
from tb_export.live.lens import LensInput, Mask, checked_positions, find_token, lens_table, masked_positions
from tb_export.live.rows import edited_corpus, stored_corpus, typed_corpus
from tb_export.live.temporary_run import write_temporary_run
from tb_export.model.devices import choose_device, computing_on
from tb_export.model.forward import Inputs
from tb_export.model.loading.source import Source
from tb_export.options.export import ExportOptions
from tb_export.run import Run
from tb_export.tokens.tokenize import Tokenized

_CALIBRATION_TEXT = "a b c d e f"
# Weights are packed for a sentence of about this many tokens.
_USUAL_LENGTH = 32
_PIECE_COLUMNS = ["position", "token", "token_id", "word", "word_index", "start", "end", "segment", "special"]


def _count_updates(source: Source) -> int:
    """Of a caller's own model. Some of its weights are shared and others copied, so training would leave a mixture."""
    weights = source.origin.parameters() if isinstance(source.origin, torch.nn.Module) else ()
    return sum(weight._version for weight in weights if not weight.is_inference())


class LiveModel:
    """A loaded model, from `load_model`. Calls from several threads take turns."""

    def __init__(self, source: Source, options: ExportOptions, run: Run | None, folder: Path) -> None:
        self._source = source
        self._run = run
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
        return self._write(self._corpus(text, text_pair, row, lang))

    def rerun(self, row: int) -> Run:
        """Compute a row of the model's run again, exactly as it was tokenised. So a row without maps gets them.

        Args:
            row: A row of the run that `load_model` was given, counted from 0.

        Returns:
            A temporary run, whose row 0 it is.
        """
        return self._write(self._corpus(None, None, row))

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
        return self._read(text, text_pair, row, mask)[0]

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
        table = self._lens(*self._read(text, text_pair, row, mask), positions, k, None)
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
        return self._lens(*self._read(text, text_pair, row, mask), positions, 1, token)

    def _plan(self, corpus: Excerpt) -> Plan:
        return plan_stacks(self._source, corpus, self._options, self._device)[0]

    def _tokenize(self, corpus: Excerpt, **changes: Any) -> Tokenized:
        return stack_inputs(self._source, corpus, replace(self._options, **changes), predicts=False)[0].tokenized

    def _corpus(self, text: str | None, text_pair: str | None, row: int | None, lang: str | None = None) -> Excerpt:
        if text is not None and row is None:
            return typed_corpus(text, text_pair, lang)
        if row is None or (text is None and text_pair is not None):
            raise ExportError("Give a text, a --row, or both for an edit of that row.")
        if self._run is None:
            raise ExportError("This model belongs to no run, so it has no rows. Load it with load_model(run).")
        with self._lock:  # a tokenizer serves one thread at a time
            original = stored_corpus(self._run.store, row, self._tokenize)
            return original if text is None else edited_corpus(original, text, text_pair, lang, self._tokenize)

    @contextlib.contextmanager
    def _computing(self) -> Iterator[None]:
        if _count_updates(self._source) != self._updates:
            raise ModelError(f"The weights of {self._source.name} have changed since load_model. Load it again.")
        tf32 = self._options.precision == "tf32"
        with self._lock, memory_advice(self._calibration, "running"), computing_on(self._device, tf32):
            yield

    def _write(self, corpus: Excerpt) -> Run:
        with self._computing():
            return write_temporary_run(self._plan(corpus), self._capture, self._folder)

    def _read(self, text: str | None, text_pair: str | None, row: int | None, mask: Mask) -> tuple[pa.Table, Inputs]:
        """The table of `tokens`, and the model's input with its masks."""
        with self._lock:
            tokenized = self._tokenize(self._corpus(text, text_pair, row), unit="token")
        tokens = tokenized.tokens.filter(pc.equal(tokenized.tokens["row"], 0))
        inputs = tokenized.inputs[None, : len(tokens)]
        ids = inputs["id"].copy()
        masked = masked_positions(tokens, mask)
        if self.mask_token:
            ids[0, masked] = self._source.tokenizer.mask_token_id
            masked = ids[0] == self._source.tokenizer.mask_token_id
        elif masked.any():
            raise NotApplicableError(f"{self._source.name} does not predict masked tokens. Leave out --mask.")
        table = tokens.select(_PIECE_COLUMNS).append_column("masked", pa.array(masked))
        return table, Inputs(ids, inputs["type"], np.ones(ids.shape, bool))

    def _lens(
        self, tokens: pa.Table, inputs: Inputs, positions: Sequence[int] | None, k: int, token: int | str | None
    ) -> pa.Table:
        if not (head := self._capture.language_head):
            reason = f" ({self._capture.head_problem})" if self._source.language else ""
            raise NotApplicableError(
                f"{self._source.name} has no language head{reason}, so it predicts no tokens. Choose a masked or "
                "causal model that was saved with its head, such as bert-base-uncased or gpt2."
            )
        forward = self._capture.forward
        forward.architecture.check_ids(inputs.ids)
        chosen = checked_positions(range(len(tokens)) if positions is None else positions, len(tokens))
        if not len(chosen):
            raise ExportError("positions is empty. Give one or more, or None for all.")
        with self._computing(), torch.inference_mode():
            tokenizer = self._source.tokenizer
            token_id = None if token is None else find_token(tokenizer, token, forward.architecture.vocabulary_size)
            if self.language == "permutation":
                vectors = LensInput.of_query_stream(forward, inputs, tokens["masked"].to_numpy(), chosen)
            else:
                vectors = LensInput.of_states(forward, inputs, chosen)
            return lens_table(head, tokenizer, vectors, k, token_id)
