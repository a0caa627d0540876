"""Tokenise a corpus into the run's tables of rows and tokens, and the model's input."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tb_export.base.arrays import Ints, codes, group_starts, offsets_at, offsets_of, positions_in, with_columns
from tb_export.base.wording import counted, listed
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError
from tb_export.options.export import ExportOptions
from tb_export.schema.columns import ROLE
from tb_export.tokens.boundaries import boundaries_seen, hide_boundaries
from tb_export.tokens.chat import TEMPLATE, TURNS, token_roles
from tb_export.tokens.parts import Parts, fit, within_limit
from tb_export.tokens.pieces import Pieces, describe, encode, shift_right
from tb_export.tokens.table import tabulate
from tb_export.tokens.text import Text
from tb_export.tokens.vocabulary import Vocabulary
from tb_export.tokens.words import GivenWords, segmented_languages, word_starts

# Characters tokenised at a time, which bounds the working memory.
_CHUNK = 200_000
# A piece's span in its text or pair, and whether the tokenizer added it.
PLACE = np.dtype([("start", "i4"), ("end", "i4"), ("added", "?")])


class NoTokensError(CorpusError):
    """No row has a token."""


@dataclass(frozen=True)
class Tokenized:
    rows: pa.Table
    tokens: pa.Table  # pieces, or words under --unit word
    token_offsets: Ints
    inputs: NDArray[np.void]
    input_offsets: Ints
    input_places: NDArray[np.void]  # for each of the inputs, the fields of PLACE
    source_rows: Ints  # for each row, the corpus row that it is, or is a part of
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Side:
    """How to read rows that are not plain texts or pairs: halves of pairs, questions, or conversations."""

    start_id: int | None = None  # a decoder's first input
    # An encoder-decoder's other half would not follow a split. "slide" also splits a question's context.
    too_long: Literal["refuse", "truncate", "split", "slide"] = "refuse"
    verbatim: bool = False  # the tokenizer's own pieces: not cut at the corpus's words, and with a typed frame doubled
    framed: bool = True  # whether the tokenizer adds its special tokens. A chat template writes them itself


@dataclass(frozen=True)
class _Chunk:
    """A stretch of the corpus, tokenised. The last three fields list the corpus rows that the notes name."""

    source_rows: Ints
    texts: pa.Array
    boundaries_seen: pa.Array
    tokens: pa.Table  # whose `row` counts from the chunk's first
    inputs: NDArray[np.void]
    input_places: NDArray[np.void]
    input_lengths: Ints
    truncated: Ints
    framed: Ints
    lost_words: Ints


def tokenize(corpus: Corpus, tokenizer: Any, limit: int, options: ExportOptions, side: Side | None = None) -> Tokenized:
    """Tokenise the corpus for a model that reads at most `limit` pieces at a time."""
    side = side or Side(too_long="split")
    vocabulary = Vocabulary(tokenizer, side.framed)
    corpus = hide_boundaries(corpus) if options.hide_boundaries else corpus
    spaced = segmented_languages(corpus.rows)
    attempts = (_tokenize_chunk(corpus, span, vocabulary, limit, spaced, options, side) for span in _spans(corpus.rows))
    chunks = [chunk for chunk in attempts if chunk]
    if not chunks:
        raise NoTokensError("The tokenizer finds no tokens in any row. Check the text column and --encoding.")

    def gathered(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(chunk, name) for chunk in chunks])

    source = gathered("source_rows")
    part_counts = np.bincount(source, minlength=len(corpus.rows))
    # The text is left out of the `take`, which would copy a long row once for each of its parts.
    rows = corpus.rows.drop_columns([name for name in ("text", TURNS) if name in corpus.rows.column_names]).take(source)
    rows = rows.add_column(corpus.rows.column_names.index("text"), "text", pa.chunked_array(c.texts for c in chunks))
    rows = with_columns(rows, {"row": np.arange(len(rows))})
    if part_counts.max() > 1:
        rows = rows.append_column("part", pa.array(positions_in(part_counts), pa.int32()))
    seen = pa.chunked_array(chunk.boundaries_seen for chunk in chunks)
    if seen.null_count < len(seen):
        rows = rows.append_column("boundaries_seen", seen)

    lengths = np.concatenate([np.bincount(chunk.tokens["row"].to_numpy()) for chunk in chunks])
    tokens = pa.concat_tables(chunk.tokens for chunk in chunks).combine_chunks()
    tokens = with_columns(tokens, {"row": np.repeat(np.arange(len(rows)), lengths)})
    if options.unit == "word":
        tokens = with_columns(tokens, {"token_id": codes(tokens["token"])[0]})

    typed = tokens.filter(tokens["typed"])
    if TURNS in corpus.rows.column_names:
        typed = typed.filter(pc.not_equal(typed[ROLE], TEMPLATE))
    counts = ", ".join(f"{n['counts']:,} × {n['values']}" for n in pc.value_counts(typed["token"]).to_pylist()[:10])
    affected = {
        "Left out, with no tokens": np.flatnonzero(part_counts == 0),
        "The tokenizer drops a whole word of the corpus's own, with its tags": gathered("lost_words"),
        f"Split into parts of at most {limit:,} tokens": np.flatnonzero(part_counts > 1),
        f"Truncated to {limit:,} tokens": gathered("truncated"),
        "Typed with special tokens that the tokenizer adds anyway, which are not doubled": gathered("framed"),
        f"Special tokens typed in the text ({counts}; --plain-specials reads them as text)": source[typed["row"]],
    }
    notes = [_note(corpus, np.unique(some), what) for what, some in affected.items() if len(some)]
    if side.too_long == "slide" and part_counts.max() > 1:
        notes.append("Each part of a long context repeats the question, and overlaps the part before it.")
    if spaced and corpus.words is None:
        notes.append(f"Spaces mark the words in rows of language {', '.join(spaced)}.")
    if options.hide_boundaries:
        notes.append("The model read the text without its word boundaries, which are in the column 'segmented'.")
    input_offsets = offsets_of(gathered("input_lengths"))
    inputs, places = gathered("inputs"), gathered("input_places")
    return Tokenized(rows, tokens, offsets_of(lengths), inputs, input_offsets, places, source, tuple(notes))


def _spans(rows: pa.Table) -> list[range]:
    """Ranges of rows that hold about _CHUNK characters."""
    sizes = sum(pc.utf8_length(rows[name]).fill_null(0).to_numpy() + 1 for name in ("text", "text_pair"))
    chunk = np.cumsum(sizes, dtype=np.int64) // _CHUNK
    return [range(*ends) for ends in pairwise(offsets_at(group_starts(chunk)).tolist())]


def _tokenize_chunk(
    corpus: Corpus,
    span: range,
    vocabulary: Vocabulary,
    limit: int,
    spaced: list[str],
    options: ExportOptions,
    side: Side,
) -> _Chunk | None:
    rows = corpus.rows.slice(span.start, len(span))
    text = Text.join(rows["text"].to_pylist(), rows["text_pair"].to_pylist())
    given = GivenWords.of(corpus, span, text)
    edges = np.empty(0, np.int64) if given is None or side.verbatim else np.union1d(given.start, given.end)
    whole = inside = np.stack([text.starts, text.ends], axis=-1)  # (row, segment, start or end)
    if not (options.plain_specials or side.verbatim):
        segments = text.slices(text.starts.ravel(), text.ends.ravel())
        inside = text.starts[..., None] + np.reshape(list(map(vocabulary.inside_frame, segments)), whole.shape)
    pieces = encode(text, inside, vocabulary, edges, options.plain_specials)
    if pieces["added"].all():
        return None
    if side.start_id is not None:
        pieces = shift_right(pieces, side.start_id)

    unsplit = text.paired | (side.too_long in ("refuse", "truncate"))
    lengths = np.bincount(pieces["row"], minlength=len(span))
    long_pairs = np.flatnonzero(unsplit & (lengths > limit))
    if slides := side.too_long == "slide":
        # A question that leaves its context little room would give very many parts.
        repeated = np.bincount(pieces["row"], pieces["added"] | (pieces["segment"] == 0), len(span))
        long_pairs = long_pairs[repeated[long_pairs] > 0.75 * limit]
    truncates = side.too_long == "truncate"
    if len(long_pairs) and not (options.truncate_pairs or truncates):
        raise CorpusError(
            f"The pair at {corpus.where(span.start + long_pairs[0])} has {lengths[long_pairs[0]]:,} tokens, and the "
            f"limit is {limit:,}. Shorten it, or pass --truncate-pairs to drop words from the end of the longer text."
        )

    entries = describe(pieces, text, vocabulary)
    is_spaced = pc.is_in(rows["lang"], pa.array(spaced, pa.string())).to_numpy()
    is_given = given is not None
    seen = boundaries_seen(text, pieces, is_spaced | is_given, is_spaced, vocabulary, options.plain_specials)
    seen = pc.or_(seen, pa.array(lengths > limit))  # a long row is cut at a boundary
    first = word_starts(pieces, entries, text, is_spaced & (not is_given), given)
    kept = within_limit(pieces, limit) if truncates else slice(None)
    parts = fit(pieces[kept], first[kept], entries["marker"][kept], text, limit, unsplit, slides)
    tokens, inputs = tabulate(parts, text, vocabulary, given, options)
    if TURNS in rows.column_names:
        origin = parts.starts[tokens["row"].to_numpy(), 0]
        start, end = (origin + tokens[name].to_numpy() for name in ("start", "end"))
        roles = token_roles(rows[TURNS].to_pylist(), text.starts[:, 0], start, end)
        added = pc.and_not(tokens["special"], tokens["typed"])
        tokens = tokens.append_column(ROLE, pc.if_else(added, TEMPLATE, roles))
    return _Chunk(
        source_rows=span.start + parts.source,
        texts=pa.array(text.slices(parts.starts[:, 0], parts.ends[:, 0]), pa.string()),
        boundaries_seen=seen.take(parts.source),
        tokens=tokens,
        inputs=inputs,
        input_places=_places(parts),
        input_lengths=np.bincount(parts.pieces["row"]),
        truncated=span.start + long_pairs,
        framed=span.start + np.flatnonzero((inside != whole).any((1, 2))),
        lost_words=span.start + _rows_that_lose_words(pieces, inside, given),
    )


def _places(parts: Parts) -> NDArray[np.void]:
    pieces = parts.pieces
    origin = parts.starts[pieces["row"], pieces["segment"]]
    return np.rec.fromarrays([pieces["start"] - origin, pieces["end"] - origin, pieces["added"]], PLACE)


def _rows_that_lose_words(pieces: Pieces, inside: Ints, given: GivenWords | None) -> Ints:
    """BERT, for one, has no piece for a zero-width space. Words of a typed frame are not lost."""
    if given is None:
        return np.empty(0, np.int64)
    covered = np.isin(np.arange(len(given.row)), given.find(pieces["start"][pieces["end"] > pieces["start"]]))
    start, end = inside[given.row, 0].T
    rows: Ints = given.row[~covered & (start <= given.start) & (given.end <= end)]
    return rows


def _note(corpus: Corpus, rows: Ints, what: str) -> str:
    places = [corpus.where(row) for row in rows[:6].tolist()]
    return f"{what}: {counted(len(rows), 'row')} ({listed(places, 5)})."
