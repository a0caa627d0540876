"""Changes to a working copy of a model that make it do less work."""

from collections.abc import Callable
from typing import Any

import torch
from transformers.activations import NewGELUActivation

from tb_export.model.memory import is_out_of_memory


def replace_gelus(model: Any) -> None:
    """GPT-2's GELU is written as eight separate passes over its input."""
    for module in model.modules():
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:
                setattr(module, name, torch.nn.GELU("tanh"))


def drop_blocks(model: Any, depth: int, needed: int, is_unchanged: Callable[[], bool]) -> None:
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
