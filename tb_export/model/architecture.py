"""A model's sizes and the arguments that it takes, read without its weights."""

import inspect
from typing import Any

from tb_export.base.arrays import Ints
from tb_export.errors import ModelError
from tb_export.model.families import family_of
from tb_export.model.loading.source import Source
from tb_export.schema.layers import LOOKUP, Layer
from tb_export.store.manifest import Stack

# For models with relative positions, which set no limit of their own.
DEFAULT_LENGTH_LIMIT = 512


class Architecture:
    """Of the whole model, or of one stack of an encoder-decoder."""

    def __init__(self, source: Source, stack: Stack | None = None) -> None:
        self.name = source.name
        self.stack = stack
        model = source.skeleton
        config = source.config
        family = family_of(config)
        try:
            self.vocabulary_size, self.lookup_width = model.get_input_embeddings().weight.shape
            self.width: int = config.hidden_size  # the lookup is narrower in ALBERT and ELECTRA
            self.depth: int = config.num_hidden_layers
            self.heads: int = config.num_attention_heads
            if stack == "decoder":
                self.depth = getattr(config, family.decoder_depth)
                self.heads = getattr(config, "decoder_attention_heads", self.heads)
        except (AttributeError, NotImplementedError, ValueError) as error:
            raise ModelError(
                f"{source.name} ({config.model_type}) is not a text transformer with one stack of attention layers "
                f"({str(error).rstrip('.')}). Choose a model such as BERT, XLNet or GPT-2."
            ) from error
        if family.head_divisor:
            self.heads = max(1, self.heads // getattr(config, family.head_divisor))
        # OPT-350m projects its last block's output.
        self.last_width: int = getattr(config, "word_embed_proj_dim", self.width)
        self.padding_id: int = source.tokenizer.pad_token_id or 0

        limit = getattr(config, "max_position_embeddings", None) or -1
        positions: Any = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
        if getattr(positions, "padding_idx", None) is not None:  # RoBERTa counts positions from after its padding index
            limit -= positions.padding_idx + 1
        self.length_limit: int | None = limit if limit > 0 else None

        arguments = inspect.signature((model.get_encoder() if stack == "encoder" else model).forward).parameters
        # XLNet's and ALBERT's tokenizers leave token types out unless asked, though both models were trained with them.
        self.takes_types = "token_type_ids" in arguments and getattr(config, "type_vocab_size", family.token_types) > 1
        # Passed to every forward call.
        self.settings = {name: False for name in ("use_mems", "use_cache") if name in arguments}

    def width_of(self, layer: Layer) -> int:
        return {LOOKUP: int(self.lookup_width), self.depth: self.last_width}.get(layer, self.width)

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
