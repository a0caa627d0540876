"""A language model's own output head, applied to the vectors of any layer."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from tb_export.model.architecture import Architecture
from tb_export.model.devices import computing_on
from tb_export.model.fast.kernel_checks import expect_close, failure_of
from tb_export.model.fast.verification import choose_matmul
from tb_export.model.forward import Forward, Inputs
from tb_export.model.replay import forward_replaced

# The most tokens whose logits are held at a time. Each block reads the whole matrix, so fewer would be slower.
_CPU_BLOCK, _ACCELERATOR_BLOCK = 256, 1024
# Logits that a CPU takes through the softmax at a time, so that they stay in its cache.
_CACHE_LOGITS = 2**17


class LanguageHead:
    """Making one raises MismatchError unless, on a calibration row, it gives the model's own logits."""

    def __init__(self, model: Any, architecture: Architecture, row: Inputs, pack_for: int | None) -> None:
        # Families differ in what follows their last layer: a transform, a scale, a soft cap. So the model's own
        # forward pass runs, around a body that only hands on the vectors that it is given.
        self._model = copy.copy(model)
        self._model._modules = model._modules | {model.base_model_prefix: _GivenVectors()}
        self._block = _CPU_BLOCK if model.device.type == "cpu" else _ACCELERATOR_BLOCK
        with torch.inference_mode(), computing_on(model.device):
            expected = Forward(model, architecture).plain(row).logits[0]
            last, self._final_modules, self._last_is_normed = _find_final_norm(model.base_model, architecture, row)
            given = self._normed(last, is_last=True)
            expect_close("the language head, run apart from its model,", self._plain(given), expected, 1e-4)
        # Always in float32: GPT-2's logits lie near -100, where bfloat16's steps are 0.5 apart.
        self._matmul, self.notes = choose_matmul(self._model, lambda: [self._plain(given)], "float32", pack_for)

    def blocks(self, values: Tensor) -> tuple[Tensor, ...]:
        """Even parts along the first axis, each of as many tokens as `logits` should be given at once."""
        return values.tensor_split(math.ceil(len(values) / self._block))

    def logits(self, vectors: Tensor, is_last: bool) -> Tensor:
        """(token, vocabulary), from the (token, dim) vectors of a layer."""
        normed = self._normed(vectors, is_last)
        with self._matmul:
            return self._plain(normed)

    def mixtures(self, weights: Tensor, sample: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from the last layer's (token, dim) vectors to their logits times (vocabulary, mixture) `weights`.

        It has a backward pass. The weights are folded into the output layer, so that no other logit is computed, unless
        that changes the result for the `sample` vectors, as it does if the head caps its logits.
        """

        def from_all_logits(vectors: Tensor) -> Tensor:
            return self._plain(self._normed(vectors, is_last=True)) @ weights

        def folded(vectors: Tensor) -> Tensor:
            with forward_replaced(layer, partial(linear, weight=matrix, bias=bias)):
                return self._plain(self._normed(vectors, is_last=True))

        layer = self._model.get_output_embeddings()
        if type(layer) is not torch.nn.Linear:
            return from_all_logits
        matrix = weights.T @ layer.weight
        bias = None if layer.bias is None else weights.T @ layer.bias
        failure = failure_of(lambda: expect_close("the folded head", folded(sample), from_all_logits(sample), 1e-5))
        return from_all_logits if failure else folded

    def next_tokens(self, vectors: Tensor, following: Tensor) -> Tensor:
        """(token, 2) from the last layer: the surprisal in bits of the `following` token, and the likeliest id."""
        parts = zip(self.blocks(vectors), self.blocks(following), strict=True)
        return torch.cat([_reduced(self.logits(block, is_last=True), answers) for block, answers in parts])

    def _normed(self, vectors: Tensor, is_last: bool) -> Tensor:
        if not (is_last and self._last_is_normed):
            for module in self._final_modules:
                vectors = module(vectors)
        return vectors

    def _plain(self, vectors: Tensor) -> Tensor:
        logits: Tensor = self._model(inputs_embeds=vectors[None], return_dict=True).logits[0]
        return logits


def _reduced(logits: Tensor, answers: Tensor) -> Tensor:
    step = max(1, _CACHE_LOGITS // logits.shape[1]) if logits.is_cpu else len(logits)
    losses, best = [], []
    for some, wanted in zip(logits.split(step), answers.split(step), strict=True):
        # On a CPU, numpy's argmax is ten times as quick.
        best.append(torch.from_numpy(some.numpy().argmax(1)) if some.is_cpu else some.argmax(1))
        losses.append(cross_entropy(some, wanted, reduction="none"))
    return torch.stack([torch.cat(losses) / math.log(2), torch.cat(best).float()], 1)


def _find_final_norm(body: Any, architecture: Architecture, row: Inputs) -> tuple[Tensor, list[Any], bool]:
    """The row's last layer; the modules between the last block and the head; and whether that layer has passed them.

    They are found by following the body's output back through the calls of the modules that lie in no block.
    """
    stacks = (module for module in body.modules() if isinstance(module, torch.nn.ModuleList))
    in_blocks = {module for stack in stacks for module in stack.modules()}
    watched = [module for module in body.modules() if module not in in_blocks and not module._modules]
    calls: list[tuple[Any, Any, Any]] = []
    hooks = [module.register_forward_hook(lambda *call: calls.append(call)) for module in (*watched, body)]
    try:
        last = Forward(body, architecture).plain(row).states[-1]
    finally:
        for hook in hooks:
            hook.remove()
    *_, output = calls.pop()
    wanted = output[0]
    modules: list[Any] = []
    for module, arguments, result in reversed(calls):
        if isinstance(result, Tensor) and torch.equal(result.flatten(), wanted.flatten()):
            modules.insert(0, module)
            wanted = arguments[0]
    return last[0], modules, torch.equal(last, output[0])


class _BodyOutput(tuple[Tensor]):
    """The last hidden state, and None for a cache or whatever else a head passes on."""

    def __getattr__(self, name: str) -> Tensor | None:
        return self[0] if name == "last_hidden_state" else None


class _GivenVectors(torch.nn.Module):
    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> _BodyOutput:
        return _BodyOutput([inputs_embeds])

    decoder = forward  # OPT's head calls this part of its body
