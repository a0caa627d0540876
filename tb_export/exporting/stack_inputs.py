"""What each stack of a model reads: the corpus or a sample of it, tokenised.

An encoder-decoder gives two runs, so that no measure ever mixes the vectors of its two spaces.
"""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints, offsets_of
from tb_export.base.sampling import even_sample, sentence_groups
from tb_export.errors import CorpusError, ExportError, ModelError
from tb_export.exporting.excerpts import Excerpt
from tb_export.model.architecture import Architecture
from tb_export.model.loading.source import Source
from tb_export.options.export import ExportOptions
from tb_export.schema.columns import MESSAGES
from tb_export.schema.layers import Layer, select_layers
from tb_export.store.manifest import Stack
from tb_export.tokens.tokenize import NoTokensError, Side, Tokenized, tokenize

_LONGEST_LIMIT = 2**30


@dataclass(frozen=True)
class StackInput:
    architecture: Architecture
    widths: dict[Layer, int]  # of the layers to keep
    corpus: Excerpt
    tokenized: Tokenized
    limit: int  # the most pieces of a row
    sources: Tokenized | None = None  # for a decoder, what the encoder reads, row for row
    unstored: "StackInput | None" = None  # for a classifier, other rows to predict, if only a sample is stored

    @property
    def corpus_rows(self) -> Ints:
        """For each row, the number of the whole corpus's row that it is, or is a part of."""
        return self.corpus.numbers[self.tokenized.source_rows]


def stack_inputs(source: Source, corpus: Excerpt, options: ExportOptions, predicts: bool) -> list[StackInput]:
    if source.sentence_head:
        corpus = corpus.pairs_apart().prompted("" if corpus.is_from_run else source.sentence_head.prompt)
    if MESSAGES in corpus.rows.column_names:
        if options.hide_boundaries or (options.plain_specials and _has_chat_template(source)):
            raise ExportError(
                "--plain-specials and --hide-boundaries would change a conversation's template. Leave them out."
            )
        corpus = corpus.as_chat(source.tokenizer if _has_chat_template(source) else None)
    if source.is_multimodal:
        corpus = corpus.noted("Only the part of this multimodal model that reads text was run.")
    sides: dict[Stack | None, Excerpt] = {None: corpus}
    if source.config.is_encoder_decoder:
        if source.classifies and options.predictions:
            corpus = corpus.noted("The classification head of an encoder-decoder is not run, so nothing is predicted.")
        sides = {"encoder": corpus.sources(), "decoder": corpus.targets()}
    stacks = _tokenize_sides(source, sides, options)
    budget = options.sizes.vector_budget
    cost = np.zeros(len(corpus.rows), np.int64)
    for stack in stacks:
        token_size = np.dtype(options.store).itemsize * sum(stack.widths.values())
        np.add.at(cost, stack.corpus_rows, np.diff(stack.tokenized.token_offsets) * token_size)
    if budget is None or cost.sum() <= budget * 1e9:
        return stacks
    groups = sentence_groups(corpus.rows)
    sample = even_sample(groups, cost, budget * 1e9)
    if not cost[sample].any():
        raise ExportError(f"No row's vectors fit --vector-budget {budget} gigabytes. Raise it, or keep fewer --layers.")
    note = f"The run holds an even sample of {len(sample):,} of the corpus's {len(cost):,} rows (--vector-budget)."
    total = int(np.count_nonzero(cost))
    sides = {name: replace(side.take(sample), sampled_from=total).noted(note) for name, side in sides.items()}
    stacks = _tokenize_sides(source, sides, options)
    # Predictions need no stored vectors, so they are not held to the budget.
    others = np.setdiff1d(np.flatnonzero(cost), sample)
    others = others[even_sample(groups[others], np.ones_like(others), max(0, options.max_scored - len(sample)))]
    if not (predicts and len(others)):
        return stacks
    return [replace(stacks[0], unstored=_stack_input(source, None, corpus.take(others), options))]


def _has_chat_template(source: Source) -> bool:
    """A sentence-embedding model may inherit one that it was not trained with."""
    return bool(source.tokenizer.chat_template) and not (source.sentence_head or source.config.is_encoder_decoder)


def _tokenize_sides(source: Source, sides: dict[Stack | None, Excerpt], options: ExportOptions) -> list[StackInput]:
    if None in sides:
        return [_stack_input(source, None, sides[None], options)]
    sources, targets = sides["encoder"], sides["decoder"]
    paired = np.flatnonzero(targets.rows["text"].is_valid().to_numpy(zero_copy_only=False))
    if not len(paired):
        note = "Only the encoder ran, because the corpus has no text_pair for the decoder to take as its target."
        return [_stack_input(source, "encoder", sources.noted(note), options)]
    start_id = getattr(source.config, "decoder_start_token_id", None)
    if start_id is None:
        raise ModelError(
            f"{source.name} does not say how its decoder starts. Set decoder_start_token_id in its config."
        )
    encoder = _stack_input(source, "encoder", sources, options, Side())
    # A row needs tokens on both sides.
    if not len(rows := np.intersect1d(paired, encoder.tokenized.source_rows)):
        raise CorpusError("No row has both a text and a text_pair with tokens. Check the columns.")
    if lacking := len(targets.rows) - len(rows):
        targets = targets.noted(f"Rows left out of the decoder's run for lack of a source or a target: {lacking:,}.")
    decoder = _stack_input(source, "decoder", targets.take(rows), options, Side(start_id))
    rows = rows[decoder.tokenized.source_rows]
    matching = encoder
    if len(rows) != len(encoder.tokenized.rows):
        matching = _stack_input(source, "encoder", sources.take(rows), options, Side())
    return [encoder, replace(decoder, sources=matching.tokenized)]


def _stack_input(
    source: Source, stack: Stack | None, corpus: Excerpt, options: ExportOptions, side: Side | None = None
) -> StackInput:
    architecture = Architecture(source, stack)
    widths = {layer: architecture.width_of(layer) for layer in select_layers(options.layers, architecture.depth)}
    limit = architecture.row_limit(options.max_length)
    head = source.sentence_head
    if head:
        # A model with relative positions may be given a limit past the default, but a tokenizer with none says 1e30.
        own_limit = min(head.length_limit or limit, architecture.length_limit or _LONGEST_LIMIT)
        side = Side(too_long="split" if options.max_length else "truncate", verbatim=True)
        limit = options.max_length or own_limit
        if limit > own_limit:
            note = f"The model's own limit is {own_limit:,} tokens. Longer rows' embeddings differ from encode's."
            corpus = corpus.noted(note)
    if corpus.is_chat and _has_chat_template(source):
        side = Side(too_long="split", framed=False)
    elif source.classifies == "answer" and not (side or options.truncate_pairs):
        side = Side(too_long="slide")
    try:
        tokenized = tokenize(corpus, source.tokenizer, _LONGEST_LIMIT if corpus.is_typed else limit, options, side)
    except NoTokensError:
        if corpus.is_typed:
            raise CorpusError("The tokenizer finds no tokens in this text. Type a sentence.") from None
        raise
    if corpus.part is not None:
        tokenized = _one_part(tokenized, min(corpus.part, len(tokenized.rows) - 1))
    if corpus.is_typed and (longest := np.diff(tokenized.input_offsets).max()) > limit:
        reader = "--max-length allows" if options.max_length else f"{source.name} reads at most"
        raise CorpusError(f"The text has {longest:,} tokens, and {reader} {limit:,}. Shorten it.")
    return StackInput(architecture, widths, corpus, tokenized, limit)


def _one_part(tokenized: Tokenized, row: int) -> Tokenized:
    def renumbered(table: pa.Table) -> pa.Table:
        return table.set_column(table.column_names.index("row"), "row", pa.array(np.zeros(len(table), np.int32)))

    tokens = renumbered(tokenized.tokens[tokenized.token_offsets[row] : tokenized.token_offsets[row + 1]])
    pieces = slice(*tokenized.input_offsets[row : row + 2])
    return replace(
        tokenized,
        rows=renumbered(tokenized.rows[row : row + 1]),
        tokens=tokens,
        token_offsets=offsets_of([len(tokens)]),
        inputs=tokenized.inputs[pieces],
        input_offsets=offsets_of([pieces.stop - pieces.start]),
        input_places=tokenized.input_places[pieces],
        source_rows=tokenized.source_rows[row : row + 1],
    )
