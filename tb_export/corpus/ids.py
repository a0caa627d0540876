"""Which rows of several files are the same sentence, and so share a sentence_id."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tb_export.base.wording import listed
from tb_export.corpus.names import language_of
from tb_export.corpus.sheet import Sheet
from tb_export.errors import CorpusError

# A word of a name, with its region if it has one: "ja", "pt-BR".
_WORD = re.compile(r"(?<![^\W_])[A-Za-z]+(?:[_-](?:[A-Z]{2}|Han[st]))?(?![^\W_])")
_CHOOSE = "Add --aligned if rows with one id are translations, or --no-aligned if they are not."

Ids = list[str | None]


def translation_groups(paths: Sequence[Path]) -> list[dict[int, str]]:
    """For each set of paths that differ only in a language: their places in `paths`, and their languages."""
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


def sentence_ids(sheets: list[Sheet], groups: list[list[int]], aligned: bool | None) -> tuple[list[Ids], list[str]]:
    """Each sheet's ids, and notes. `groups` are the sheets named as translations; any other is a group of one."""
    grouped = {source for group in groups for source in group}
    groups = sorted([*groups, *([source] for source in range(len(sheets)) if source not in grouped)])
    ids = [sheet.table["sentence_id"].to_pylist() for sheet in sheets]
    given = [group for group in groups if ids[group[0]][0] is not None]
    unused = 0
    for group in groups:
        _check_translations([sheets[source] for source in group], aligned)
        if ids[group[0]][0] is None:  # The numbers run on through the files, and translations share theirs.
            for source in group:
                places = np.asarray(sheets[source].places)
                numbers = places if len(group) > 1 else np.unique(places, return_inverse=True)[1]
                ids[source] = list(map(str, (numbers + unused).tolist()))
            unused += int(numbers[-1]) + 1
    if len(groups) == 1 or not given:
        return ids, []

    owned = {group[0]: {id for source in group for id in ids[source] if id} for group in groups}
    written = Counter(id for group in given for id in owned[group[0]])
    shared = {id for id, count in written.items() if count > 1}
    sharing = [group for group in given if owned[group[0]] & shared and not aligned]
    members = [sheets[source] for group in sharing for source in group]
    tables = (sheet.table.select(["sentence_id", "lang"]).to_pydict() for sheet in members)
    keys = [key for table in tables for key in set(zip(*table.values(), strict=True)) if key[0]]
    # One id twice in one language is no translation.
    if sharing and aligned is None and len(set(keys)) == len(keys):
        # Unrelated files often number their rows alike.
        if any(owned[group[0]] - shared for group in sharing) or all(map(str.isdecimal, shared)):
            names = listed([str(sheet.origin) for sheet in members], 4)
            raise CorpusError(f"{names} share ids, such as {min(shared)!r}, in different languages. {_CHOOSE}")
        sharing = []
    numbered = [group for group in groups if group not in given and not owned[group[0]].isdisjoint(written)]
    for group in sharing + numbered:
        for source in group:
            ids[source] = [id and f"{sheets[group[0]].origin}:{id}" for id in ids[source]]
    note = "Ids that would be shared with another file now start with their own file's name."
    note += " If rows with one id are the same sentence in every file, add --aligned." if sharing else ""
    return ids, [note] if sharing or numbered else []


def _check_translations(group: list[Sheet], aligned: bool | None) -> None:
    ids = [set(sheet.table["sentence_id"].unique().to_pylist()) - {""} for sheet in group]
    named = f"{listed([str(sheet.origin) for sheet in group], 4)} are named like translations of each other, but"
    if all(None in own for own in ids):
        if len({sheet.length for sheet in group}) > 1:
            sizes = ", ".join(f"{sheet.origin} has {sheet.length:,}" for sheet in group)
            raise CorpusError(
                f"{named} differ in their number of rows: {sizes}. Give each the same sentences in the same order, "
                "or add --no-aligned if they are not translations."
            )
    elif any(None in own for own in ids):
        raise CorpusError(f"{named} only some have ids. Give ids to all, or add --no-aligned if they are unrelated.")
    elif not aligned and any(own != ids[0] for own in ids):
        raise CorpusError(f"{named} their ids differ. {_CHOOSE}")
