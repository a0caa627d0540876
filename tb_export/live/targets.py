"""Which logit, at which position: the one number that `explain` and `patch_heads` account for.

Each kind of head says where its prediction is made, and which of its logits a name stands for.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tb_export.analysis.predictions.attributions import NO_ANSWER, TargetFacts
from tb_export.base.wording import listed
from tb_export.errors import ExportError, ModelError, NotApplicableError
from tb_export.exporting.answer_spans import answer_columns
from tb_export.live.lens import find_token, query_stream_arguments
from tb_export.live.reader import ReadText, chosen_positions
from tb_export.model.forward import Forward, Inputs, Output
from tb_export.model.language_head import LanguageHead
from tb_export.model.loading.source import Language, Unit
from tb_export.schema.columns import PREDICTION
from tb_export.schema.words import word_firsts
from tb_export.tokens.vocabulary import Vocabulary

Name = int | str
# What a head can predict: its name, and a weight for each of the head's logits. Their weighted sum is its own logit.
Outcome = tuple[str, Tensor]


@dataclass(frozen=True)
class Head:
    """A model's output, seen as a flat list of logits for each row."""

    forward: Forward

    def locate(self, text: ReadText, position: Name | None) -> int | None:
        """Where the prediction is made, or None if it is about the whole text."""
        if position is not None:
            raise ExportError("This model makes one prediction for the whole text. Leave out the position.")
        return None

    def visible(self, text: ReadText, position: int | None) -> int:
        """How many tokens the prediction depends on."""
        return len(text.tokens)

    def arguments(self, text: ReadText, position: int | None, rows: int) -> dict[str, Any]:
        """What the model needs besides its tokens."""
        return {}

    def logits(self, output: Output, position: int | None) -> Tensor:
        """(row, logit)."""
        logits: Tensor = output.logits.flatten(1) if position is None else output.logits[:, position]
        return logits

    def outcome(self, text: ReadText, logits: Tensor, name: Name | None) -> Outcome:
        """The one with this name, or else the one that these logits of the text predict."""
        raise NotImplementedError

    def default_foil(self, logits: Tensor) -> Outcome:
        return "", torch.zeros_like(logits)

    def place(self, text: ReadText, position: int | None) -> str:
        """The position in words, to follow the target's name."""
        return ""

    def reader(self, weights: Tensor, position: int | None, sample: Output) -> Callable[[Output], Tensor]:
        """A function that gives each row's logits times the (logit, outcome) `weights`."""
        return lambda output: self.logits(output, position) @ weights


@dataclass(frozen=True)
class ClassHead(Head):
    labels: list[str]

    def outcome(self, text: ReadText, logits: Tensor, name: Name | None) -> Outcome:
        if name is None:
            index = int(logits.argmax())
        elif name in self.labels:
            index = self.labels.index(str(name))
        elif str(name) in map(str, range(len(self.labels))):
            index = int(name)
        else:
            raise ExportError(f"The model has no class {name!r}. Choose from {listed(self.labels)}, or give a number.")
        return self.labels[index], _ones_at(logits, index)


@dataclass(frozen=True)
class TagHead(ClassHead):
    def locate(self, text: ReadText, position: Name | None) -> int:
        """A word takes its first piece's label."""
        firsts = np.flatnonzero(word_firsts(text.tokenized.tokens))
        if not len(firsts):
            raise NotApplicableError("The text has no word to label. Type a sentence.")
        if position is None:
            classes = self.forward(text.inputs).logits[0].argmax(1).cpu().tolist()
            return int(next((first for first in firsts if self.labels[classes[first]] != "O"), firsts[0]))
        piece = _positions_of(text, position)[0]
        if text.tokens["word_index"][piece].as_py() < 0:
            raise ExportError(f"Position {piece} holds {text.labels[piece]!r}, which is in no word. Choose a word.")
        return int(firsts[firsts <= piece][-1])

    def place(self, text: ReadText, position: int | None) -> str:
        return f" for “{text.tokens['word'][position]}”"


@dataclass(frozen=True)
class AnswerHead(Head):
    """An answer's logit is its start's plus its end's. The first token stands for the empty answer."""

    labels: list[str]

    def locate(self, text: ReadText, position: Name | None) -> None:
        if not self._in_context(text).any():
            raise NotApplicableError("The question has no context. Give that as the second text of the pair.")
        super().locate(text, position)

    def outcome(self, text: ReadText, logits: Tensor, name: Name | None) -> Outcome:
        """Of the places where an answer stands in the context, the model's favourite counts."""
        if name is None:
            by_piece = logits.view(-1, 2).cpu().numpy()
            name = answer_columns(by_piece, text.tokenized, may_abstain=False)[PREDICTION][0].as_py()
        if name in ("", NO_ANSWER):
            return NO_ANSWER, _ones_at(logits, 0, 1)
        context = text.tokenized.rows["text_pair"][0].as_py()
        places = text.tokenized.input_places
        in_context = self._in_context(text)
        starts, ends = places["start"][in_context], places["end"][in_context]
        pieces = np.flatnonzero(in_context)
        spans = []
        for found in re.finditer(re.escape(str(name)), context):
            covered = pieces[(ends > found.start()) & (starts < found.end())]
            if len(covered) and starts[0] <= found.start() and found.end() <= ends[-1]:
                first, last = int(covered[0]), int(covered[-1])
                is_whole = (places["start"][first], places["end"][last]) == found.span()  # and not "art" in "party"
                spans.append((is_whole, float(logits[2 * first] + logits[2 * last + 1]), first, last))
        if not spans:
            raise NotApplicableError(
                f"The context that the model reads does not hold {name!r}. Copy the answer from it."
            )
        *_, first, last = max(spans)
        return context[places["start"][first] : places["end"][last]], _ones_at(logits, 2 * first, 2 * last + 1)

    def _in_context(self, text: ReadText) -> Any:
        return (text.tokenized.inputs["segment"] == 1) & ~text.tokenized.input_places["added"]


@dataclass(frozen=True)
class TokenHead(Head):
    language_head: LanguageHead
    tokenizer: Any
    language: Language

    def locate(self, text: ReadText, position: Name | None) -> int:
        if self.language == "causal":
            return len(text.tokens) - 1 if position is None else _positions_of(text, position)[-1]
        chosen = range(len(text.tokens)) if position is None else _positions_of(text, position)
        masks = [piece for piece in chosen if text.masked[piece]]
        if not masks:
            where = "The text has no mask" if position is None else f"There is no mask at {position!r}"
            raise NotApplicableError(
                f"{where}, and only masked tokens are predicted. Mask a word, or type {self.tokenizer.mask_token}."
            )
        return masks[0]

    def visible(self, text: ReadText, position: int | None) -> int:
        return position + 1 if self.language == "causal" and position is not None else len(text.tokens)

    def arguments(self, text: ReadText, position: int | None, rows: int) -> dict[str, Any]:
        if self.language != "permutation":
            return {}
        return query_stream_arguments(self.forward, text.masked, np.array([position]), rows)

    def logits(self, output: Output, position: int | None) -> Tensor:
        return self.language_head.logits(self._vectors(output, position), is_last=True)

    def outcome(self, text: ReadText, logits: Tensor, name: Name | None) -> Outcome:
        index = int(logits.argmax()) if name is None else find_token(self.tokenizer, name, len(logits))
        return Vocabulary(self.tokenizer).predicted_labels(np.array([index]))[0], _ones_at(logits, index)

    def default_foil(self, logits: Tensor) -> Outcome:
        """What all logits share changes no probability. In GPT-2 it moves by tens from one text to another."""
        return "", torch.full_like(logits, 1 / len(logits))

    def place(self, text: ReadText, position: int | None) -> str:
        if self.language == "causal" and position is not None:
            return f" after “{text.labels[position]}”"
        return f" at position {position}" if text.masked.sum() > 1 else ""

    def reader(self, weights: Tensor, position: int | None, sample: Output) -> Callable[[Output], Tensor]:
        mixtures = self.language_head.mixtures(weights, self._vectors(sample, position))
        return lambda output: mixtures(self._vectors(output, position))

    def _vectors(self, output: Output, position: int | None) -> Tensor:
        """XLNet's last state is its query stream's, which holds only this position."""
        return output.states[-1][:, 0 if self.language == "permutation" else position]


TASK_HEADS: dict[Unit, Callable[[Forward, list[str]], Head]] = {"row": ClassHead, "word": TagHead, "answer": AnswerHead}


@dataclass(frozen=True)
class Target:
    facts: TargetFacts
    head: Head
    length: int  # of the tokens that it depends on
    read: Callable[[Output], Tensor]  # each row's logit of the target, and of the foil

    def logit(self, text: ReadText, rows: int = 1, watch: TorchFunctionMode | None = None) -> Tensor:
        """The target's logit minus the foil's for each of `rows` copies of a text, which hooks may make differ.

        It has a backward pass if gradients are enabled, and takes the fast kernels if not.
        """
        both = self.read(_run(self.head, text, self.facts.position, rows, watch))
        return both[:, 0] - both[:, 1]

    @torch.no_grad()
    def prediction(self, text: ReadText) -> str:
        """What the model predicts in the same place of another text."""
        logits = self.head.logits(_run(self.head, text, self.facts.position), self.facts.position)
        return self.head.outcome(text, logits[0], None)[0]


@torch.inference_mode(False)
@torch.no_grad()
def choose_target(head: Head, text: ReadText, target: Name | None, foil: Name | None, position: Name | None) -> Target:
    for argument, value in {"target": target, "foil": foil, "position": position}.items():
        if not isinstance(value, int | np.integer | str | None):
            raise ExportError(f"The {argument} is {value!r}. Give one string or one whole number.")
    at = head.locate(text, position)
    output = _run(head, text, at)
    logits = head.logits(output, at)[0]
    if not logits.isfinite().all():
        raise ModelError("The model gives NaN or infinite logits. Check its weights, or use --precision float32.")
    name, plus = head.outcome(text, logits, target)
    other, minus = head.default_foil(logits) if foil is None else head.outcome(text, logits, foil)
    if torch.equal(plus, minus):
        raise NotApplicableError(f"The target and the foil are both {name!r}. Choose another foil, or none.")
    quantity = f"logit of “{name}”{head.place(text, at)}"
    if minus.any():
        quantity += ", minus the mean logit" if foil is None else f", minus that of “{other}”"
    prediction = head.outcome(text, logits, None)[0]
    facts = TargetFacts(target=name, foil=other or None, position=at, prediction=prediction, quantity=quantity)
    return Target(facts, head, head.visible(text, at), head.reader(torch.stack([plus, minus], 1), at, output))


def _run(
    head: Head, text: ReadText, position: int | None, rows: int = 1, watch: TorchFunctionMode | None = None
) -> Output:
    inputs: Inputs = text.inputs[np.zeros(rows, int), : head.visible(text, position)]
    arguments = head.arguments(text, position, rows)
    if torch.is_grad_enabled():
        return head.forward.plain(inputs, **arguments)
    return head.forward(inputs, watch=watch, **arguments)


def _positions_of(text: ReadText, position: Name) -> list[int]:
    return list(map(int, np.flatnonzero(chosen_positions(text.tokens, position))))


def _ones_at(logits: Tensor, *indices: int) -> Tensor:
    weights = torch.zeros_like(logits)
    weights[list(indices)] = 1
    return weights
