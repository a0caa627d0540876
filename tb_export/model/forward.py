"""The one way to call a model: a whole one, one with a task head, or half of an encoder-decoder."""

import contextlib
import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from transformers.activations import NewGELUActivation

from tb_export.base.arrays import Flags, Ints
from tb_export.errors import ModelError
from tb_export.model.architecture import Architecture
from tb_export.model.devices import computing_on, to_device
from tb_export.model.fast.verification import choose_matmul
from tb_export.model.memory import is_out_of_memory
from tb_export.options.export import Precision
from tb_export.tokens.batches import Batch, assemble
from tb_export.tokens.tokenize import Tokenized

CALIBRATION_TOKENS = 8


@dataclass(frozen=True)
class Inputs:
    """Rows padded on the right. The last axis of each array is the piece, and indexing applies to all three."""

    ids: Ints
    types: Ints
    mask: Flags

    @classmethod
    def of(cls, batch: Batch) -> "Inputs":
        return cls(batch.inputs["id"], batch.inputs["type"], batch.mask)

    @classmethod
    def longest_row(cls, tokenized: Tokenized) -> "Inputs":
        return cls.of(assemble(tokenized, np.diff(tokenized.input_offsets).argmax(0, keepdims=True)))

    def __getitem__(self, index: Any) -> "Inputs":
        return Inputs(self.ids[index], self.types[index], self.mask[index])


@dataclass(frozen=True)
class Output:
    states: list[Tensor]  # (row, piece, dim) for each layer
    attentions: list[Tensor]  # (row, head, query, key) for each block
    cross: list[Tensor]  # a decoder's attention to its source
    logits: Any  # (row, label) or (row, piece, label), or None without a task head


class Forward:
    """Calls a working copy of a model, which `warm_up` changes. Several threads may then call it at once."""

    def __init__(self, model: Any, architecture: Architecture, with_attention: bool = False) -> None:
        self.model = model.get_encoder() if architecture.stack == "encoder" else model
        self.architecture = architecture
        self.device: torch.device = model.device
        self.tensor = partial(to_device, self.device)
        self.may_pad = False
        """Whether padding leaves a row's results as they are. In MobileBERT, for one, it does not."""
        self._with_attention = with_attention
        self._blocks = architecture.depth
        self._keeps_logits = "logits_to_keep" in inspect.signature(self.model.forward).parameters
        self._matmul: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()

    def __call__(
        self,
        inputs: Inputs,
        sources: Inputs | None = None,
        last_logits: int = 0,
        watch: TorchFunctionMode | None = None,
        **extra: Tensor,
    ) -> Output:
        """As `plain`, with the fast matrix multiplications, which have no backward pass.

        A mode that is to `watch` the model's calls is given here, since one around this call would miss the fast ones.
        """
        with torch.inference_mode(), self._matmul, watch or contextlib.nullcontext():
            return self.plain(inputs, sources, last_logits, **extra)

    def without_attention(self) -> "Forward":
        """The same model and fast paths, for passes that want no attention maps."""
        other = copy.copy(self)
        other._with_attention = False
        return other

    def plain(self, inputs: Inputs, sources: Inputs | None = None, last_logits: int = 0, **extra: Tensor) -> Output:
        """A decoder also takes its `sources`. With `last_logits`, the logits of earlier positions may be left out."""
        arguments = self._arguments(inputs)
        prefix = "" if sources is None else "decoder_"
        if sources is not None:
            arguments = self._arguments(sources) | {prefix + name: value for name, value in arguments.items()}
        if last_logits and self._keeps_logits:
            arguments["logits_to_keep"] = last_logits
        arguments |= self.architecture.settings | extra
        found = self.model(
            **arguments, output_hidden_states=True, output_attentions=self._with_attention, return_dict=True
        )
        names = (f"{prefix}hidden_states", f"{prefix}attentions", "cross_attentions")
        states, attentions, cross = (list(found.get(name) or ()) for name in names)
        logits = found.get("logits")
        if "start_logits" in found:  # a question-answering head's two labels: an answer's start and its end
            logits = torch.stack([found["start_logits"], found["end_logits"]], -1)
        output = Output(states, attentions, cross, logits)
        if self._with_attention and (problem := self._shape_problem(output, *inputs.mask.shape)):
            raise ModelError(
                f"{self.architecture.name} {problem}, and an export needs a vector for each token and a full attention "
                "map for each head at every layer. Choose a model such as BERT, XLNet or GPT-2."
            )
        return output

    def warm_up(
        self,
        row: Inputs,
        precision: Precision,
        pack_for: int | None,
        source: Inputs | None = None,
        blocks: int | None = None,
    ) -> list[str]:
        """Take the shortcuts and fast paths that hold on the first tokens of any one row. Gives notes for the user.

        `pack_for` is as in `choose_matmul`. With `blocks`, the blocks above that many need not run.
        """
        row = row[:, :CALIBRATION_TOKENS]
        source = source and source[:, :CALIBRATION_TOKENS]

        def outputs() -> list[Tensor]:
            output = self.plain(_calibration_batch(row), source and _calibration_batch(source))
            logits = [] if output.logits is None else [output.logits]
            return [*output.states, *output.attentions, *output.cross, *logits]

        try:
            with torch.no_grad(), computing_on(self.device):
                self._take_shortcuts(row, source, blocks)
        except (TypeError, ValueError, AttributeError) as error:  # it wants an image, a layout or a language, say
            reason = " ".join(str(error).split())[:300].rstrip(".")
            raise ModelError(
                f"{self.architecture.name} does not run on tokens alone: {reason}. "
                "Choose a model such as BERT or GPT-2."
            ) from error
        self._matmul, notes = choose_matmul(self.model, outputs, precision, pack_for)
        return notes

    def _take_shortcuts(self, row: Inputs, source: Inputs | None, blocks: int | None) -> None:
        self._blocks = blocks or self._blocks
        padded = _calibration_batch(row)[1:]
        length = int(padded.mask.sum())
        expected = self.plain(padded[:, :length], source)
        # A query's attention may add up to less than 1, as with attention sinks.
        if any((maps < 0).any() or (maps.sum(-1) > 1.01).any() for maps in expected.attentions):
            raise ModelError(
                f"{self.architecture.name} reports attention scores that are not probabilities, so its maps and head "
                "statistics would be wrong. Choose a model such as BERT, XLNet or GPT-2."
            )

        def agrees(inputs: Inputs) -> bool:
            found = self.plain(inputs, source)
            # XLNet's classifier reads the last position, and so does GPT-2's unless it knows the padding token.
            classifies_rows = found.logits is not None and found.logits.ndim == 2
            if classifies_rows and not _is_close(found.logits, expected.logits, 1e-4):
                return False
            return _is_close(found.states[blocks or -1][:, :length], expected.states[blocks or -1], 5e-5)

        for name, module in list(self.model.named_modules(remove_duplicate=False)):
            if type(module) is NewGELUActivation:  # GPT-2's is written as eight separate passes over its input
                self.model.set_submodule(name, torch.nn.GELU("tanh"))
        if blocks:
            _drop_blocks(self.model, len(expected.states) - 1, blocks, lambda: agrees(padded[:, :length]))
        self.may_pad = not padded.mask.all() and agrees(padded)

    def _shape_problem(self, output: Output, count: int, length: int) -> str | None:
        architecture = self.architecture
        blocks = len(output.attentions)
        if blocks < self._blocks or len(output.states) != blocks + 1:
            return (
                f"gives {blocks} attention maps and {len(output.states)} hidden states for {architecture.depth} blocks"
            )
        if len(output.cross) != (blocks if architecture.stack == "decoder" else 0):
            return f"gives cross-attention in {len(output.cross)} of its {blocks} blocks"
        for layer, state in enumerate(output.states):
            width = architecture.last_width if layer == blocks else architecture.width
            if (found := tuple(state.shape)) != (count, length, width):
                return f"gives hidden states of shape {found[1:]} at layer {layer} for {length} tokens of width {width}"
        for layer, attention in enumerate(output.attentions, 1):
            if (found := tuple(attention.shape)) != (count, architecture.heads, length, length):
                expected = f"{architecture.heads} heads and {length} tokens"
                return f"gives attention of shape {found[1:]} at layer {layer} for {expected}"
        return None

    def _arguments(self, inputs: Inputs) -> dict[str, Any]:
        # A masked gap inside a row keeps its ids, because RoBERTa gives no position to its padding token.
        in_row = np.logical_or.accumulate(inputs.mask[:, ::-1], axis=1)[:, ::-1]
        arrays = {
            "input_ids": np.where(in_row, inputs.ids, self.architecture.padding_id),
            "attention_mask": inputs.mask.astype(np.int64),
        }
        if self.architecture.takes_types:
            arrays["token_type_ids"] = inputs.types
        return {name: self.tensor(array) for name, array in arrays.items()}


def _calibration_batch(row: Inputs) -> Inputs:
    """Two different rows made from one. The second is shorter, and padded."""
    length = row.mask.size
    ids, types = (np.concatenate([np.roll(array, 1), array]) for array in (row.ids, row.types))
    return Inputs(ids, types, np.arange(length) < np.array([[length], [max(1, length - 2)]]))


def _is_close(found: Tensor, expected: Tensor, tolerance: float) -> bool:
    return bool((found - expected).abs().max() <= tolerance * expected.abs().max())


def _drop_blocks(model: Any, depth: int, needed: int, is_unchanged: Callable[[], bool]) -> None:
    """Keep the fewest of the model's `depth` blocks with which the output of block `needed` is unchanged."""
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList) and len(module) == depth]
    inner = {module for stack in stacks for block in stack for module in block.modules()}
    # A T5 block has a list of two layers of its own.
    blocks = {stack: list(stack) for stack in stacks if stack not in inner}
    # GPT-2 and ModernBERT normalise their last block's output, so they keep one block more.
    for kept in (needed, needed + 1, depth):
        model.config.num_hidden_layers = kept
        for stack, modules in blocks.items():
            del stack[:]
            stack.extend(modules[:kept])
        try:
            if kept == depth or is_unchanged():
                return
        except (IndexError, ValueError, RuntimeError) as error:  # a list as long as the stack was something else
            if is_out_of_memory(error):
                raise
