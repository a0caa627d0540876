"""Counts, sizes and a user's own text, as messages show them."""

import re
from typing import SupportsInt

# Control characters, line separators, overrides of the writing direction, and what XML cannot hold.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PICTURES = {chr(code): chr(0x2400 + code) for code in range(32)} | {"\x7f": "␡"}


def counted(count: SupportsInt, noun: str) -> str:
    """1 row, or 1,200 rows. The noun takes a plain s."""
    return f"1 {noun}" if int(count) == 1 else f"{int(count):,} {noun}s"


def listed(names: list[str], most: int = 12) -> str:
    return ", ".join([*names[:most], "..."] if len(names) > most else names)


def size_text(size: float) -> str:
    unit = min(4, (len(str(int(size))) - 1) // 3)
    return f"{size / 1000**unit:.{int(unit > 0)}f} {('bytes', 'kB', 'MB', 'GB', 'TB')[unit]}"


def visible(text: str, pictures: bool = True) -> str:
    r"""The text on one line, with each control character as its picture, such as ␛, or else an escape, such as \x1b."""

    def show(found: re.Match[str]) -> str:
        return _PICTURES[found[0]] if pictures and found[0] in _PICTURES else found[0].encode("unicode_escape").decode()

    return _CONTROL.sub(show, text)
