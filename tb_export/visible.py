"""Show the characters of a user's text that would otherwise steer a terminal, forge a line or break an XML file."""

import re

# Control characters, line separators, overrides of the writing direction, and what XML cannot hold.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_PICTURES = {chr(code): chr(0x2400 + code) for code in range(32)} | {"\x7f": "␡"}


def visible(text: str, pictures: bool = True) -> str:
    r"""The text on one line, with each control character as its picture, such as ␛, or else an escape, such as \x1b."""

    def show(found: re.Match[str]) -> str:
        character = found[0]
        if pictures and character in _PICTURES:
            return _PICTURES[character]
        return character.encode("unicode_escape").decode()

    return _CONTROL.sub(show, text)
