"""Ways to do less work, each kept only if a short calibration row comes out as it does without them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers.activations import NewGELUActivation

from tb_export.base.arrays import Flags
from tb_export.model.memory import is_out_of_memory

# Gives every layer's (row, token, dim) vectors for inputs and their mask.
Forward = Callable[[NDArray[np.void], Flags], list[Tensor]]


def take_shortcuts(model: Any, forward: Forward, row: NDArray[np.void], blocks: int) -> bool:
    """Trim the model to what `blocks` needs, and tell whether rows may be padded. MobileBERT's, for one, may not."""
    length = max(1, len(row) - 2)
    whole = forward(row[None, :length], np.ones((1, length), bool))

    def agrees(pad: bool) -> bool:
        inputs = row[None, : len(row) if pad else length]
        states = forward(inputs, np.arange(inputs.shape[1])[None] < length)
        return bool((states[blocks][:, :length] - whole[blocks]).abs().max() <= 5e-5 * whole[blocks].abs().max())

    # GPT-2's GELU is written as eight separate passes over its input.
    for module in model.modules():
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:
                setattr(module, name, torch.nn.GELU("tanh"))

    # GPT-2 and ModernBERT normalise their last block's output, so they keep one block more.
    depth = len(whole) - 1
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList) and len(module) == depth]
    inner = {module for stack in stacks for block in stack for module in block.modules()}
    stacks = [stack for stack in stacks if stack not in inner]  # a T5 block has a list of two layers of its own
    members = [list(stack) for stack in stacks]
    for kept in dict.fromkeys((blocks, min(depth, blocks + 1), depth)):
        model.config.num_hidden_layers = kept
        for stack, modules in zip(stacks, members, strict=True):
            del stack[:]
            stack.extend(modules[:kept])
        if kept == depth or _holds(lambda: agrees(pad=False)):
            break
    return len(row) > length and agrees(pad=True)


def _holds(check: Callable[[], bool]) -> bool:
    try:
        return check()
    except (IndexError, ValueError, RuntimeError) as error:  # a list as long as the stack of blocks was something else
        if is_out_of_memory(error):
            raise
        return False
