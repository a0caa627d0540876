"""The `kind` column of the tokens table."""

from enum import IntEnum


class Kind(IntEnum):
    """The kinds of token that attention statistics tell apart."""

    WORD = 0
    PUNCTUATION = 1
    CLASS = 2
    SEPARATOR = 3
    OTHER_SPECIAL = 4
