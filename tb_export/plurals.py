"""Counts in messages."""

from typing import SupportsInt


def counted(count: SupportsInt, noun: str) -> str:
    """1 row, or 1,200 rows. The noun takes a plain s."""
    return f"{int(count):,} {noun}{'s' * (int(count) != 1)}"
