"""Spare a model's own forward pass what it has computed before: its first blocks, or tokens that all rows share."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only
from transformers.pytorch_utils import Conv1D

from tb_export.model.families import family_of


@contextlib.contextmanager
def forward_replaced(module: torch.nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    """Unlike a hook, this spares the module's own work."""
    own = vars(module).pop("forward", None)
    vars(module)["forward"] = forward
    try:
        yield
    finally:
        del vars(module)["forward"]
        if own:
            vars(module)["forward"] = own


@contextlib.contextmanager
def sharing_prefix(model: Any, rows: int, length: int, shared: int) -> Iterator[None]:
    """Around a pass whose rows have the same vectors at their first `shared` tokens. Linear layers take those once."""

    def forward(own: Callable[[Tensor], Tensor], vectors: Tensor) -> Tensor:
        if vectors.ndim != 3 or vectors.shape[:2] != (rows, length):
            return own(vectors)
        results = own(torch.cat([vectors[0, :shared], vectors[:, shared:].flatten(0, 1)]))
        prefix = results[:shared].expand(rows, -1, -1)
        return torch.cat([prefix, results[shared:].unflatten(0, (rows, length - shared))], 1)

    with contextlib.ExitStack() as replaced:
        for module in model.modules() if shared else ():
            if type(module) in (torch.nn.Linear, Conv1D):
                replaced.enter_context(forward_replaced(module, partial(forward, module.forward)))
        yield


class BlockOutputs:
    """What each block gave for one row. A block is the innermost entry of a list of modules that computes attention."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._row_axis = family_of(model.config).row_axis
        # In order. ALBERT calls one module for all its blocks.
        self._calls: list[tuple[torch.nn.Module, Any]] = []

    def __len__(self) -> int:
        return len(self._calls)

    @contextlib.contextmanager
    def recording(self, count_attentions: Callable[[], int]) -> Iterator[None]:
        """Around a pass over one row. `count_attentions` tells how often it has computed attention so far."""
        at_start: dict[torch.nn.Module, int] = {}
        recorded = 0

        def before(module: torch.nn.Module, _: Any) -> None:
            at_start[module] = count_attentions()

        def after(module: torch.nn.Module, _: Any, output: Any) -> None:
            nonlocal recorded
            if count_attentions() > max(at_start[module], recorded):
                recorded = count_attentions()
                self._calls.append((module, tree_map_only(Tensor, torch.clone, output)))

        lists = (module for module in self._model.modules() if isinstance(module, torch.nn.ModuleList))
        with contextlib.ExitStack() as hooks:
            for module in {entry for entries in lists for entry in entries}:
                hooks.enter_context(module.register_forward_pre_hook(before))
                hooks.enter_context(module.register_forward_hook(after))
            yield

    @contextlib.contextmanager
    def replaying(self, blocks: int, rows: int) -> Iterator[None]:
        """Around a pass over `rows` copies of the recorded row, whose first `blocks` then compute nothing."""
        waiting = deque(output for _, output in self._calls[:blocks])

        def repeated(part: Tensor) -> Tensor:
            has_rows = part.ndim > self._row_axis and part.shape[self._row_axis] == 1
            return part.repeat_interleave(rows, self._row_axis) if has_rows else part

        def skipping(own: Callable[..., Any]) -> Callable[..., Any]:
            def forward(*args: Any, **kwargs: Any) -> Any:
                return tree_map_only(Tensor, repeated, waiting.popleft()) if waiting else own(*args, **kwargs)

            return forward

        with contextlib.ExitStack() as replaced:
            for module in {module for module, _ in self._calls[:blocks]}:
                replaced.enter_context(forward_replaced(module, skipping(module.forward)))
            yield
