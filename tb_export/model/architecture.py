"""A model's sizes and the arguments that it takes, read without its weights."""

import inspect
from dataclasses import dataclass
from typing import Any

from tb_export.base.arrays import Ints
from tb_export.errors import ModelError
from tb_export.model.families import family_of
from tb_export.model.loading.source import Source, build_skeleton
from tb_export.schema.layers import LOOKUP, Layer
from tb_export.store.manifest import Stack

# For models with relative positions, which set no limit of their own.
DEFAULT_LENGTH_LIMIT = 512


@dataclass(frozen=True)
class Architecture:
    name: str
    depth: int
    heads: int
    width: int
    lookup_width: int  # narrower in ALBERT and ELECTRA
    last_width: int  # narrower in OPT-350m, which projects its last block's output
    vocabulary_size: int
    padding_id: int
    length_limit: int | None
    token_types: int  # how many the model tells apart; under 2, it is given none
    settings: dict[str, Any]  # passed to every forward call
    stack: Stack | None = None

    def width_of(self, layer: Layer) -> int:
        return {LOOKUP: self.lookup_width, self.depth: self.last_width}.get(layer, self.width)

    def memory_for(self, length: int) -> int:
        """Bytes that a row takes. transformers holds every layer's vectors and attention, and we hold a copy."""
        return (self.depth + 4) * length * (8 * self.heads * length + 8 * self.width)

    def check_ids(self, ids: Ints) -> None:
        if ids.max() >= self.vocabulary_size:
            raise ModelError(
                f"The tokenizer gives token {ids.max()}, but {self.name} has only {self.vocabulary_size:,} "
                "embeddings. Use the tokenizer that the model was trained with."
            )

    def row_limit(self, wanted: int | None) -> int:
        if wanted and self.length_limit and wanted > self.length_limit:
            raise ModelError(f"--max-length is {wanted:,}, but the model reads at most {self.length_limit:,} tokens.")
        return wanted or self.length_limit or DEFAULT_LENGTH_LIMIT


def describe(source: Source, stack: Stack | None = None) -> Architecture:
    """Of the whole model, or of one stack of an encoder-decoder."""
    model = build_skeleton(source)
    config = source.config
    family = family_of(config)
    arguments = inspect.signature((model.get_encoder() if stack == "encoder" else model).forward).parameters
    try:
        vocabulary_size, lookup_width = model.get_input_embeddings().weight.shape
        depth, heads, width = config.num_hidden_layers, config.num_attention_heads, config.hidden_size
        if stack == "decoder":
            depth = getattr(config, family.decoder_depth)
            heads = getattr(config, "decoder_attention_heads", heads)
    except (AttributeError, NotImplementedError, ValueError) as error:
        raise ModelError(
            f"{source.name} ({config.model_type}) is not a text transformer with one stack of attention layers "
            f"({str(error).rstrip('.')}). Choose a model such as BERT, XLNet or GPT-2."
        ) from error

    if family.head_divisor:
        heads = max(1, heads // getattr(config, family.head_divisor))
    limit = getattr(config, "max_position_embeddings", None) or -1
    positions = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    if getattr(positions, "padding_idx", None) is not None:  # RoBERTa counts positions from after its padding index
        limit -= positions.padding_idx + 1  # type: ignore[union-attr]

    # XLNet's and ALBERT's tokenizers leave token types out unless asked, though both models were trained with them.
    token_types = getattr(config, "type_vocab_size", family.token_types)
    return Architecture(
        name=source.name,
        depth=depth,
        heads=heads,
        width=width,
        last_width=getattr(config, "word_embed_proj_dim", width),
        lookup_width=lookup_width,
        vocabulary_size=vocabulary_size,
        padding_id=source.tokenizer.pad_token_id or 0,
        length_limit=limit if limit > 0 else None,
        token_types=token_types if "token_type_ids" in arguments else 0,
        settings={name: False for name in ("use_mems", "use_cache") if name in arguments},
        stack=stack,
    )
