"""What a live model reads: a typed text, a run's stored row exactly as it was tokenised, or an edit of one."""

import json
import re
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
    whole = replace(
        whole, description=f"row {row} of {store.layout.root.name}", is_typed=False, part=part, is_from_run=True
    )
    compared = ["token", "start", "end"] if store.manifest.options["unit"] == "word" else ["token_id"]
    # The run does not say whether its corpus gave the words, at whose edges pieces were then cut. Nor whether a column
    # of roles is a conversation's, whose template takes the place of the tokenizer's special tokens.
    placed = _first_texts(store, parts, offsets_of(list(map(len, texts))))
    candidates = [whole, replace(whole, words=_words(placed))]
    if ROLE in tokens.column_names:
        turns = json.dumps(list(zip(*placed.select(["start", "end", ROLE]).to_pydict().values(), strict=True)))
        candidates.insert(0, replace(whole, rows=whole.rows.append_column(TURNS, pa.array([turns])), is_chat=True))
    for names in ([*compared, "word_index"], compared):  # an earlier release may have found other words
        for corpus in candidates:
            if tokenize(corpus).tokens.select(names).equals(tokens.select(names)):
                return corpus
    raise ModelError(
        f"This tokenizer does not give the tokens that row {row} of {store.layout.root.name} holds. "
        "Name the model and the --tokenizer that the run was exported with."
    )


def edited_corpus(
    original: Excerpt, text: str, text_pair: str | None, lang: str | None, tokenize: Callable[[Excerpt], Tokenized]
) -> Excerpt:
    """An edit of a `stored_corpus`, which is read as that is, so that only what was changed makes a difference."""
    edit = typed_corpus(text, text_pair, lang or original.rows["lang"][0].as_py())
    edit = replace(edit, is_from_run=True, is_chat=original.is_chat)
    if original.words is None:
        return edit
    # A treebank's "do" and "n't" stay two words wherever "don't" does. New stretches get the tokenizer's own words.
    known = dict(_stretches(original.rows["text"][0].as_py(), original.words).values())
    found = _words(_in_first_text(tokenize(edit).tokens))
    if found is None:
        return edit
    stretches = _stretches(edit.rows["text"][0].as_py(), found)
    spans = [origin + known.get(stretch, own) for origin, (stretch, own) in stretches.items()]
    return replace(edit, words=_word_table(*np.concatenate(spans).T))


def _stretches(text: str, words: pa.Table) -> dict[int, tuple[str, Ints]]:
    """By where it starts: each stretch of the text between spaces, and the (word, start or end) spans within it."""
    spans = np.stack([words["start"].to_numpy(), words["end"].to_numpy()], axis=1)
    stretches = {}
    for match in re.finditer(r"\S+", text):
        own = spans[np.searchsorted(spans[:, 1], match.start(), "right") : np.searchsorted(spans[:, 0], match.end())]
        stretches[match.start()] = match[0], own.clip(*match.span()) - match.start()
    return stretches


def _in_first_text(tokens: pa.Table) -> pa.Table:
    return tokens.filter(in_words(tokens) & (tokens["segment"].to_numpy() == 0))


def _first_texts(store: Store, parts: Ints, origins: Ints) -> pa.Table:
    """The tokens in the words of these rows' first texts, with their spans in those texts laid end to end."""
    tokens = _in_first_text(store.tokens[store.token_offsets[parts[0]] : store.token_offsets[parts[-1] + 1]])
    origin = origins[tokens["row"].to_numpy() - parts[0]]
    for name in ("start", "end"):
        tokens = tokens.set_column(tokens.column_names.index(name), name, pa.array(origin + tokens[name].to_numpy()))
    return tokens


def _words(tokens: pa.Table) -> pa.Table | None:
    if not len(tokens):
        return None
    firsts = np.flatnonzero(word_firsts(tokens))
    return _word_table(tokens["start"].to_numpy()[firsts], np.maximum.reduceat(tokens["end"].to_numpy(), firsts))


def _word_table(start: Ints, end: Ints) -> pa.Table:
    spans = {"row": np.zeros_like(start), "start": start, "end": end}
    return pa.table({name: pa.array(values, pa.int32()) for name, values in spans.items()})
