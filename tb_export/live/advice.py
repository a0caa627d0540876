"""Notice typed text that a language model will not read as it was meant. Nothing here imports torch."""

import re
from collections.abc import Sequence

_ANY_MASK = re.compile(r"\[mask\]|<mask>", re.IGNORECASE)


def mistyped_mask(texts: Sequence[str | None], mask_token: str | None) -> str | None:
    """What to tell the user, if a text has such a mask. `mask_token` is None for a causal model."""
    for typed in _ANY_MASK.findall(" ".join(filter(None, texts))):
        if mask_token is None:
            return f"This model has no mask, so it read {typed} as ordinary text. End the text before that word."
        if typed != mask_token:
            return f"This model's mask is {mask_token}, so it read {typed} as ordinary text."
    return None


def trailing_space(text: str) -> str | None:
    """For a causal model. Pasted text often has some, which cannot be seen in the box."""
    if text == text.rstrip():
        return None
    return "The text ends with a space or a line break, which changes what the model predicts next."
