"""What differs by model family, and cannot be read from a model's configuration or its modules."""

from dataclasses import dataclass
from typing import Any

from transformers.models.auto import modeling_auto


@dataclass(frozen=True)
class Family:
    token_types: int = 0  # how many the model tells apart, if its configuration has no `type_vocab_size`
    query_stream: bool = False  # it predicts hidden tokens from both sides, though transformers calls its head causal
    row_axis: int = 0  # of the vectors that pass between its modules
    head_divisor: str = ""  # the setting that divides `num_attention_heads`
    # For an encoder-decoder that can be exported, the setting with its decoder's depth. Its targets must be tokenised
    # as its sources are, and its decoder must start from one fixed token.
    decoder_depth: str = ""


# By `config.model_type`. Any other family takes the defaults.
_FAMILIES = {
    "xlnet": Family(token_types=3, query_stream=True, row_axis=1),
    "convbert": Family(head_divisor="head_ratio"),  # convolutions take the place of the other heads
    "t5": Family(decoder_depth="num_decoder_layers"),
    "mt5": Family(decoder_depth="num_decoder_layers"),
    "umt5": Family(decoder_depth="num_decoder_layers"),
    "bart": Family(decoder_depth="decoder_layers"),
}


def family_of(config: Any) -> Family:
    return _FAMILIES.get(config.model_type, Family())


def is_causal(config: Any) -> bool:
    """transformers has causal heads for BERT and XLNet too, which were not trained to read from left to right."""
    if family_of(config).query_stream or config.model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return any(name.endswith("ForCausalLM") for name in config.architectures or ())
    is_encoder = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    return bool(getattr(config, "is_decoder", False) or getattr(config, "causal", False) or not is_encoder)
