"""What a live model reads: a typed text, or a run's stored row exactly as it was tokenised."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints, offsets_of
from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError, ModelError
from tb_export.exporting.excerpts import Excerpt
from tb_export.options.export import CorpusOptions
from tb_export.schema.columns import ROLE
from tb_export.schema.words import in_words, word_firsts
from tb_export.store.manifest import TYPED_TEXT
from tb_export.store.reader import Store
from tb_export.tokens.chat import TURNS
from tb_export.tokens.tokenize import Tokenized


def typed_corpus(text: str, text_pair: str | None, lang: str | None = None) -> Excerpt:
    if not isinstance(text, str) or not isinstance(text_pair, str | None):
        raise CorpusError("The text, and the second text of a pair, must each be one string. For more, use export.")
    if not text.strip():
        raise CorpusError("The text is blank. Type a sentence.")
    corpus = read_corpus({"text": [text], "text_pair": [text_pair or ""]}, CorpusOptions(lang=lang))
    return replace(Excerpt.of(corpus), name="text", description=TYPED_TEXT, is_typed=True)


def stored_corpus(store: Store, row: int, tokenize: Callable[[Excerpt], Tokenized]) -> Excerpt:
    """A corpus that gives the row's tokens again. A run keeps no input ids, and under --unit word not even its pieces.

    A part is tokenised within its whole text, since a text's first piece is often spelled differently.
    """
    tokens = store.row_tokens(row)
    parts = np.flatnonzero(store.corpus_rows == store.corpus_rows[row])
    part = int(row - parts[0])
    facts = store.rows.slice(row, 1).to_pylist()[0]
    if facts["text_pair"] is not None:  # each part of a pair holds both its texts
        parts = np.array([row])
    texts = store.rows["text"].take(parts).to_pylist()
    whole = typed_corpus("".join(texts), facts["text_pair"], facts["lang"])
    whole = replace(whole, description=f"row {row} of {store.layout.root.name}", is_typed=False, part=part)
    compared = ["token", "start", "end"] if store.manifest.options["unit"] == "word" else ["token_id"]
    # The run does not say whether its corpus gave the words, at whose edges pieces were then cut. Nor whether a column
    # of roles is a conversation's, whose template takes the place of the tokenizer's special tokens.
    placed = _first_texts(store, parts, offsets_of(list(map(len, texts))))
    candidates = [whole, replace(whole, words=_words(placed))]
    if ROLE in tokens.column_names:
        turns = json.dumps(list(zip(*placed.select(["start", "end", ROLE]).to_pydict().values(), strict=True)))
        candidates.insert(0, replace(whole, rows=whole.rows.append_column(TURNS, pa.array([turns]))))
    for names in ([*compared, "word_index"], compared):  # an earlier release may have found other words
        for corpus in candidates:
            if tokenize(corpus).tokens.select(names).equals(tokens.select(names)):
                return corpus
    raise ModelError(
        f"This tokenizer does not give the tokens that row {row} of {store.layout.root.name} holds. "
        "Name the model and the --tokenizer that the run was exported with."
    )


def _first_texts(store: Store, parts: Ints, origins: Ints) -> pa.Table:
    """The tokens in the words of these rows' first texts, with their spans in those texts laid end to end."""
    tokens = store.tokens[store.token_offsets[parts[0]] : store.token_offsets[parts[-1] + 1]]
    tokens = tokens.filter(in_words(tokens) & (tokens["segment"].to_numpy() == 0))
    origin = origins[tokens["row"].to_numpy() - parts[0]]
    for name in ("start", "end"):
        tokens = tokens.set_column(tokens.column_names.index(name), name, pa.array(origin + tokens[name].to_numpy()))
    return tokens


def _words(tokens: pa.Table) -> pa.Table | None:
    if not len(tokens):
        return None
    firsts = np.flatnonzero(word_firsts(tokens))
    start = tokens["start"].to_numpy()[firsts]
    spans = {"row": np.zeros_like(start), "start": start, "end": np.maximum.reduceat(tokens["end"].to_numpy(), firsts)}
    return pa.table({name: pa.array(values, pa.int32()) for name, values in spans.items()})
