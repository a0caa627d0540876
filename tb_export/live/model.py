"""A model that stays loaded, and runs typed text through the export's own tokenising and capture."""

import contextlib
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from tb_export.errors import ExportError, ModelError, NotApplicableError, WeightsNeededError
from tb_export.exporting.batch_runner import load_capture, memory_advice, store_batch
from tb_export.exporting.excerpts import Excerpt
from tb_export.exporting.finishing import describe, write_tables
from tb_export.exporting.plan import Plan, plan_stacks
from tb_export.exporting.stack_inputs import stack_inputs
from tb_export.live.lens import LensInput, Mask, checked_positions, find_token, lens_table, masked_positions
from tb_export.live.rows import stored_corpus, typed_corpus
from tb_export.model.devices import choose_device, computing_on, random_state_kept
from tb_export.model.fast.kernel_checks import relative_errors
from tb_export.model.forward import Inputs
from tb_export.model.loading.hub import without_downloads
from tb_export.model.loading.source import Source, find_model
from tb_export.options.export import ExportOptions
from tb_export.run import Run
from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.files import write_errors_explained, write_json
from tb_export.store.layout import Layout
from tb_export.store.writer import StoreWriter
from tb_export.tokens.tokenize import Tokenized

# The options that decide a text's vectors and predictions. No other is taken from a manifest, which anyone may write.
_FROM_A_RUN = (
    *("layers", "unit", "pooling", "max_length", "truncate_pairs", "plain_specials"),
    *("precision", "store", "predictions", "gradients"),
)
_OPTIONS = (*_FROM_A_RUN, "revision", "device", "trust_remote_code")
_CALIBRATION_TEXT = "a b c d e f"
# Weights are packed for a sentence of about this many tokens.
_USUAL_LENGTH = 32
# The relative error that another batch or machine may give a row's vectors. Pythia amplifies rounding a hundredfold.
_SAME_MODEL = {"float32": 5e-3, "tf32": 0.05, "float16": 0.05, "bfloat16": 0.15}
_PIECE_COLUMNS = ["position", "token", "token_id", "word", "word_index", "start", "end", "segment", "special"]


def load_model(
    model: Any,
    tokenizer: Any = None,
    *,
    weights: Any = None,
    download: bool = True,
    temporary_folder: str | os.PathLike[str] | None = None,
    **options: Any,
) -> "LiveModel":
    """Keep a model loaded, to run one text at a time and to see what it predicts at every layer.

    Args:
        model: A Hugging Face name, a folder or a loaded model, which is left as it was. Or a `Run`, for that run's
            model, revision, layers, precision and tokenising. One of its rows is then computed again, as a check.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the model's own.
        weights: With a run, its model as a folder, a name or an object. A run records only a Hugging Face model.
        download: Whether files may be fetched from Hugging Face. If not, the network is never used.
        temporary_folder: Where the temporary runs go. Default: the system's.
        options: Those of `export` that bear on one text: `revision`, `layers`, `unit`, `pooling`, `max_length`,
            `plain_specials`, `device`, `precision`, `store`, `predictions`, `gradients` and `trust_remote_code`.
            With a run, only `revision`, `device` and `trust_remote_code`.

    Raises:
        DownloadNeededError: If files are missing and `download` is False.
        WeightsNeededError: If the run's model came from a folder or an object, and `weights` is not given.
        ExportError: With the cause and the remedy, such as that this is not the run's model.
    """
    run = model if isinstance(model, Run) else None
    allowed = [name for name in _OPTIONS if not (run and name in _FROM_A_RUN)]
    if unknown := sorted(options.keys() - allowed):
        given = " for a run" if run else ""
        raise ExportError(f"load_model() has no option {unknown[0]!r}{given}. Its options are {', '.join(allowed)}.")
    if run:
        model, own = _model_of(run, weights)
        options = own | options
    elif weights is not None:
        raise ExportError("weights= names the model of a run. Give the run first, or only the model.")
    chosen = ExportOptions(**options, attention_budget=np.inf)
    with random_state_kept(), contextlib.nullcontext() if download else without_downloads(model):
        source = find_model(model, tokenizer, chosen.trust_remote_code, two_stacks=True, revision=chosen.revision)
        return LiveModel(source, chosen, run, Path(temporary_folder or tempfile.gettempdir()).expanduser().absolute())


def _model_of(run: Run, weights: Any) -> tuple[Any, dict[str, Any]]:
    """The model to load, and the run's options."""
    facts = run.manifest.model
    options = {name: run.manifest.options[name] for name in _FROM_A_RUN if name in run.manifest.options}
    if facts.stack:
        raise _two_stacks(facts.name)
    if weights is not None:
        return weights, options
    # With a commit, a name is never taken for a folder of this machine.
    if not re.fullmatch("[0-9a-f]{40}", facts.revision or ""):
        raise WeightsNeededError(
            f"The model of {run.path.name}, {facts.name}, came from a folder or an object, and a run does not record "
            "where. Name its folder with weights= in Python, or in a command such as: tb-export serve --model FOLDER"
        )
    return facts.name, options | {"revision": facts.revision}


def _count_updates(source: Source) -> int:
    """Of a caller's own model. Some of its weights are shared and others copied, so training would leave a mixture."""
    weights = source.origin.parameters() if isinstance(source.origin, torch.nn.Module) else ()
    return sum(weight._version for weight in weights if not weight.is_inference())


def _two_stacks(name: str) -> NotApplicableError:
    return NotApplicableError(f"{name} is an encoder-decoder, which cannot be kept loaded. Export the text instead.")


class LiveModel:
    """A loaded model, from `load_model`. Calls from several threads take turns."""

    def __init__(self, source: Source, options: ExportOptions, run: Run | None, folder: Path) -> None:
        if source.config.is_encoder_decoder:
            raise _two_stacks(source.name)
        self._source = source
        self._run = run
        self._updates = _count_updates(source)
        self._folder = folder
        self._lock = threading.RLock()
        self._device = choose_device(options.device)
        if run and options.precision == "tf32" and self._device.type != "cuda":
            options = replace(options, precision="float32")
        self._options = options
        if run and (run.manifest.model.type, run.manifest.model.depth) != self._shape():
            raise self._not_the_model(run, "it is of another family or depth")
        context = _CALIBRATION_TEXT if source.classifies == "answer" else None
        plan = self._plan(replace(typed_corpus(_CALIBRATION_TEXT, context), is_typed=False))
        self._calibration = plan
        settings = replace(plan.settings, language_head=source.language is not None)
        self._capture = load_capture(plan, settings, _USUAL_LENGTH)
        if run:
            self._check(run)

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

    def run(self, text: str, text_pair: str | None = None, *, lang: str | None = None) -> Run:
        """Run one text, as an export of it would.

        Args:
            text: A text of at most `limit` tokens.
            text_pair: The second sentence of a pair.
            lang: The text's language.

        Returns:
            A run with its vectors, attention maps and predictions, in a temporary folder that goes away with it.
        """
        return self._write(typed_corpus(text, text_pair, lang))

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
            row: In place of a text, a row of the run that `load_model` was given.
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
            row: In place of a text, a row of the run that `load_model` was given.
            mask: A position or a word of the text to mask, or a list of them.
            positions: The positions to read, counted from 0 as in `tokens`. Default: all.

        Returns:
            For each `layer`, `position` and `rank` from 1: the `token`, its `token_id` and its `probability`. A causal
            model predicts the token after the position, and a masked one the token at it. XLNet predicts only masked
            positions, and from layer 1.
        """
        if not (isinstance(k, int | np.integer) and k >= 1):
            raise ExportError(f"k is {k!r}. Give 1 or more tokens.")
        return self._lens(*self._read(text, text_pair, row, mask), positions, k, None)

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
            row: In place of a text, a row of the run that `load_model` was given.
            mask: A position or a word of the text to mask, or a list of them.
            positions: The positions to read, counted from 0 as in `tokens`. Default: all.

        Returns:
            The columns of `predict`, with one row for each `layer` and `position`.
        """
        return self._lens(*self._read(text, text_pair, row, mask), positions, 1, token)

    def _shape(self) -> tuple[str, int | None]:
        return self._source.config.model_type, getattr(self._source.config, "num_hidden_layers", None)

    def _plan(self, corpus: Excerpt) -> Plan:
        return plan_stacks(self._source, corpus, self._options, self._device)[0]

    def _tokenize(self, corpus: Excerpt, **changes: Any) -> Tokenized:
        return stack_inputs(self._source, corpus, replace(self._options, **changes), predicts=False)[0].tokenized

    def _corpus(self, text: str | None, text_pair: str | None, row: int | None) -> Excerpt:
        if text is not None and row is None:
            return typed_corpus(text, text_pair)
        if row is None or text is not None or text_pair is not None:
            raise ExportError("Give either a text or a --row.")
        if self._run is None:
            raise ExportError("This model belongs to no run, so it has no rows. Load it with load_model(run).")
        with self._lock:  # a tokenizer serves one thread at a time
            return stored_corpus(self._run.store, row, self._tokenize)

    @contextlib.contextmanager
    def _computing(self) -> Iterator[None]:
        if _count_updates(self._source) != self._updates:
            raise ModelError(f"The weights of {self._source.name} have changed since load_model. Load it again.")
        tf32 = self._options.precision == "tf32"
        with self._lock, memory_advice(self._calibration, "running"), computing_on(self._device, tf32):
            yield

    def _write(self, corpus: Excerpt) -> Run:
        """Nothing is flushed, and the projector's files and all measures are left out."""
        with self._computing(), write_errors_explained("temporary run", self._folder), contextlib.ExitStack() as undo:
            plan = self._plan(corpus)
            private = Path(tempfile.mkdtemp(prefix="tb-export-", dir=self._folder))
            undo.callback(shutil.rmtree, private, ignore_errors=True)
            layout = Layout(private / "text")
            writer = StoreWriter(plan.storage, layout, None)
            writer.create()
            writer.write_indices()
            batches = np.unique(plan.storage.original)[:, None]
            sums = reduce(AttentionSums.merge, (store_batch(plan, self._capture, writer, rows)[1] for rows in batches))
            np.savez(layout.attention_sums, **vars(sums.in_float32()))
            write_tables(plan, layout)
            write_json(layout.manifest, describe(plan, self._capture.notes, []))
            run = Run(layout.root)
            weakref.finalize(run.store, undo.pop_all().close)
        return run

    def _check(self, run: Run) -> None:
        """On a row that is short, but long enough for its tokens to attend to one another."""
        store = run.store
        row = int(np.abs(np.diff(store.token_offsets) - 16).argmin())
        again = self.rerun(row)
        span = slice(store.token_offsets[row], store.token_offsets[row + 1])
        for layer in run.layers:
            error = relative_errors(again.embeddings(layer), store.vectors(layer)[span].astype(np.float32)).mean()
            if not error <= _SAME_MODEL[run.manifest.options["precision"]]:
                amount = f"by {error:.1%}" if np.isfinite(error) else "in width"
                raise self._not_the_model(run, f"the vectors of row {row} differ {amount} at layer {layer}")

    def _not_the_model(self, run: Run, reason: str) -> ModelError:
        step = "" if run.step is None else f" at step {run.step:,}"
        return ModelError(
            f"{self._source.name} is not the model of {run.path.name}: {reason}. "
            f"Name the one that the run was exported with, {run.manifest.model.name}{step}."
        )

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
