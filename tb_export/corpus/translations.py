"""Files whose names differ only in a language."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tb_export.corpus.names import language_of

# A word of a name, with its region if it has one: "ja", "pt-BR".
_WORD = re.compile(r"(?<![^\W_])[A-Za-z]+(?:[_-](?:[A-Z]{2}|Han[st]))?(?![^\W_])")


def translation_groups(paths: Sequence[Path]) -> list[dict[int, str]]:
    """For each set of translations, its files' places in `paths` and their languages.

    The language may be anywhere in the name or be the folder: news.ja, news_ja.txt, ja/news.txt.
    """
    candidates: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for place, path in enumerate(paths if len(paths) > 1 else ()):
        name = str(path.absolute())
        for word in _WORD.finditer(name):
            if language := language_of(word[0]):
                candidates[name[: word.start()], name[word.end() :]][place] = language
    groups: list[dict[int, str]] = []
    for group in sorted(candidates.values(), key=len, reverse=True):
        if len(set(group.values())) > 1 and not any(group.keys() & other.keys() for other in groups):
            groups.append(group)
    return groups
