"""Labels that a person reads as one and a program counts as several: "en", "EN" and "en "."""

import unicodedata
from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

# A column with more values than this holds ids or text, not labels.
MAX_LABELS = 300


def look_alikes(cells: pa.ChunkedArray) -> list[list[str]]:
    """Sets of values that differ only in case, Unicode form, spaces or a full stop. The commonest comes first."""
    if len(pc.unique(cells[: 10 * MAX_LABELS])) > MAX_LABELS or len(counts := pc.value_counts(cells)) > MAX_LABELS:
        return []
    groups = defaultdict(list)
    for entry in sorted(counts.to_pylist(), key=lambda entry: -entry["counts"]):
        if key := unicodedata.normalize("NFKC", entry["values"]).casefold().strip().removesuffix("."):
            groups[key].append(entry["values"])
    return [group for group in groups.values() if len(group) > 1]


def unify_languages(languages: pa.ChunkedArray) -> tuple[pa.ChunkedArray, list[str]]:
    """Spell each language one way, with notes that say so. Language tags ignore case; other labels may not."""
    notes = []
    for usual, *others in look_alikes(languages):
        languages = pc.if_else(pc.is_in(languages, pa.array(others)), usual, languages)
        notes.append(f"Read the language {' and '.join(map(repr, others))} as {usual!r}.")
    return languages, notes
