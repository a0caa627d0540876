"""Fine-tune a copy of a causal model on damaged contexts."""

import copy
import math
from collections.abc import Callable
from functools import partial

import torch
import transformers

from tb_export.base.arrays import Ints
from tb_export.model.devices import random_state_kept
from tb_export.model.forward import Forward, Inputs
from tb_export.model.memory import BatchSplitter
from tb_export.options.ablate import AblateOptions

_MAX_GRADIENT_NORM = 1.0


def fine_tune(
    original: Forward, inputs: Inputs, targets: slice, options: AblateOptions, advance: Callable[[int, int], None]
) -> Forward:
    """A trained copy. The inputs are (window, position), and only the targets that are measured count in the loss.

    The recipe is the default of transformers' Trainer, which itself always takes GPU 0 and spreads over all the others.
    """
    tuned = Forward(copy.deepcopy(original.model).requires_grad_(True).train(), original.architecture)
    weights = list(tuned.model.parameters())

    def accumulate(batch_size: int, windows: Ints) -> None:
        """Adds this part's share of the batch's gradient: all of it, or none if memory runs out."""
        logits = tuned.plain(inputs[windows]).logits[:, targets][:, :-1]
        answers = tuned.tensor(inputs.ids[windows, targets][:, 1:])
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), answers.flatten())
        gradients = torch.autograd.grad(loss * len(windows) / batch_size, weights, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            if gradient is not None:
                weight.grad = gradient if weight.grad is None else weight.grad.add_(gradient)

    batches = _shuffled_batches(len(inputs.ids), options)
    optimizer = torch.optim.AdamW(weights, options.learning_rate, weight_decay=0)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, len(batches))
    splitter = BatchSplitter()
    with random_state_kept(), torch.enable_grad():
        torch.manual_seed(options.seed)  # for dropout
        for step, windows in enumerate(batches):
            splitter.run(partial(accumulate, len(windows)), windows)
            torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            advance(step + 1, len(batches))
    tuned.model.eval()
    return tuned


def _shuffled_batches(windows: int, options: AblateOptions) -> list[Ints]:
    """Every step's windows. A fraction of an epoch is that share of its steps."""
    batches: list[Ints] = []
    for epoch in range(math.ceil(options.epochs)):
        order = torch.randperm(windows, generator=torch.Generator().manual_seed(options.seed + epoch))
        batches += [batch.numpy() for batch in order.split(options.train_batch)]
    return batches[: math.ceil(options.epochs * math.ceil(windows / options.train_batch))]
