"""Tokenise a corpus into the run's tables of rows and tokens, and the model's input."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tb_export.arrays import Ints, codes, offsets_of, positions_in
from tb_export.corpus import Corpus
from tb_export.errors import CorpusError
from tb_export.options import ExportOptions
from tb_export.tokens import parts
from tb_export.tokens.pieces import encode
from tb_export.tokens.table import tabulate
from tb_export.tokens.text import SPACE, Text
from tb_export.tokens.vocabulary import Vocabulary
from tb_export.tokens.words import GivenWords, segmented_languages, word_starts

# Characters tokenised at a time, which bounds the working memory.
_CHUNK = 200_000


@dataclass(frozen=True)
class Tokenized:
    rows: pa.Table
    tokens: pa.Table  # pieces, or words under --unit word
    token_offsets: Ints
    inputs: NDArray[np.void]
    input_offsets: Ints
    source_rows: Ints  # for each row, the corpus row that it is, or is a part of
    notes: tuple[str, ...]


@dataclass
class _Rows:
    """Rows as the model gets them, gathered chunk by chunk."""

    source: list[Ints] = field(default_factory=list)
    text: list[pa.Array] = field(default_factory=list)
    tokens: list[pa.Table] = field(default_factory=list)
    inputs: list[NDArray[np.void]] = field(default_factory=list)
    input_lengths: list[Ints] = field(default_factory=list)
    truncated: list[int] = field(default_factory=list)
    count: int = 0


def tokenize(corpus: Corpus, tokenizer: Any, limit: int, options: ExportOptions) -> Tokenized:
    """Tokenise the corpus for a model that reads at most `limit` pieces at a time."""
    vocabulary = Vocabulary(tokenizer)
    segmented = [] if corpus.words is not None else segmented_languages(corpus.rows)
    sizes = sum(pc.utf8_length(corpus.rows[name]).fill_null(0).to_numpy() + 1 for name in ("text", "text_pair"))
    chunk = np.cumsum(sizes, dtype=np.int64) // _CHUNK
    done = _Rows()
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(chunk)) + 1).tolist(), len(chunk)]):
        _tokenize_chunk(corpus, range(start, end), vocabulary, limit, segmented, options, done)
    if not done.count:
        raise CorpusError("The tokenizer finds no tokens in any row. Check the text column and --encoding.")

    source = np.concatenate(done.source)
    rows = corpus.rows.take(source).set_column(0, "row", pa.array(np.arange(done.count, dtype=np.int32)))
    rows = rows.set_column(rows.schema.get_field_index("text"), "text", pa.chunked_array(done.text))
    part_counts = np.bincount(source, minlength=len(corpus.rows))
    if part_counts.max() > 1:
        rows = rows.append_column("part", pa.array(positions_in(part_counts).astype(np.int32)))
    tokens = pa.concat_tables(done.tokens).combine_chunks()
    if options.unit == "word":
        word_types = pa.array(codes(tokens["token"])[0].astype(np.int32))
        tokens = tokens.set_column(tokens.schema.get_field_index("token_id"), "token_id", word_types)

    notes = [
        _note(corpus, np.flatnonzero(part_counts == 0), "Left out, with no tokens"),
        _note(corpus, np.flatnonzero(part_counts > 1), f"Split into parts of at most {limit:,} tokens"),
        _note(corpus, np.array(done.truncated, int), f"Truncated to {limit:,} tokens"),
        _note(corpus, np.unique(source[tokens["row"].filter(tokens["typed"]).to_numpy()]), _typed(tokens)),
        segmented and f"Spaces mark the words in rows of language {', '.join(segmented)}.",
    ]
    return Tokenized(
        rows=rows,
        tokens=tokens,
        token_offsets=offsets_of(np.bincount(tokens["row"].to_numpy())),
        inputs=np.concatenate(done.inputs),
        input_offsets=offsets_of(np.concatenate(done.input_lengths)),
        source_rows=source,
        notes=tuple(note for note in notes if note),
    )


def _typed(tokens: pa.Table) -> str:
    counts = pc.value_counts(tokens["token"].filter(tokens["typed"])).to_pylist()
    listed = ", ".join(f"{count['counts']:,} × {count['values']}" for count in counts)
    return f"Special tokens typed in the text ({listed}; --plain-specials reads them as text)"


def _note(corpus: Corpus, rows: Ints, what: str) -> str:
    places = ", ".join(corpus.where(row) for row in rows[:5].tolist()) + (", ..." if len(rows) > 5 else "")
    return f"{what}: {len(rows):,} row{'s' * (len(rows) > 1)} ({places})." if len(rows) else ""


def _tokenize_chunk(
    corpus: Corpus,
    span: range,
    vocabulary: Vocabulary,
    limit: int,
    segmented: list[str],
    options: ExportOptions,
    done: _Rows,
) -> None:
    rows = corpus.rows.slice(span.start, len(span))
    text = Text.join(rows["text"].to_pylist(), rows["text_pair"].to_pylist())
    given = _given_words(corpus, span, text)
    edges = np.empty(0, np.int64) if given is None else np.union1d(given.start, given.end)
    pieces = encode(text, vocabulary, edges, options.plain_specials)
    if pieces["added"].all():
        return
    is_segmented = pc.is_in(rows["lang"], pa.array(segmented, pa.string())).to_numpy()
    first = word_starts(pieces, vocabulary.look_up(pieces["id"]), text, is_segmented, given)

    kept: list[Ints] = []
    for row, (start, end) in enumerate(pairwise(offsets_of(np.bincount(pieces["row"])).tolist())):
        own = pieces[start:end]
        if own["added"].all():
            continue
        if len(own) <= limit:
            kept.append(np.arange(start, end))
        elif not text.paired[row]:
            after_space = text.classes[own["start"] - 1] == SPACE
            kept += [start + part for part in parts.split_text(own["added"], first[start:end], after_space, limit)]
        elif options.truncate_pairs:
            kept.append(start + parts.truncate_pair(own["added"], first[start:end], own["segment"], limit))
            done.truncated.append(span.start + row)
        else:
            raise CorpusError(
                f"The pair at {corpus.where(span.start + row)} has {len(own):,} tokens, and the model reads at most "
                f"{limit:,}. Shorten it, or pass --truncate-pairs to drop words from the end of the longer text."
            )

    lengths = np.array([len(part) for part in kept])
    heads = offsets_of(lengths)[:-1]
    pieces, first = pieces[np.concatenate(kept)], first[np.concatenate(kept)]
    first |= np.roll(pieces["added"], 1)
    first[heads] = True

    # A part's text runs from its first piece to the next part's, so the parts add up to the whole.
    source = pieces["row"][heads]
    starts, ends = text.starts[source], text.ends[source, 0]
    later = np.flatnonzero(np.diff(source) == 0) + 1
    first_text = np.minimum.reduceat(np.where(pieces["added"], len(text.string), pieces["start"]), heads)
    starts[later, 0] = ends[later - 1] = first_text[later]
    pieces["row"] = np.repeat(np.arange(len(kept)), lengths)

    tokens, inputs = tabulate(pieces, first, vocabulary.look_up(pieces["id"]), text, starts, given, options)
    done.tokens.append(tokens.set_column(0, "row", pc.add(tokens["row"], np.int32(done.count))))
    done.inputs.append(inputs)
    done.input_lengths.append(lengths)
    done.source.append(span.start + source)
    done.text.append(pa.array(text.slices(starts[:, 0], ends), pa.string()))
    done.count += len(kept)


def _given_words(corpus: Corpus, span: range, text: Text) -> GivenWords | None:
    if corpus.words is None:
        return None
    low, high = np.searchsorted(corpus.words["row"].to_numpy(), [span.start, span.stop]).tolist()
    words = corpus.words.slice(low, high - low)
    row = words["row"].to_numpy() - span.start
    start, end = (text.starts[row, 0] + words[name].to_numpy() for name in ("start", "end"))
    return GivenWords(start, end, positions_in(np.bincount(row)), words.drop_columns(["row", "start", "end"]))
