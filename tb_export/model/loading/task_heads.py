"""Load a model together with the layer that turns its vectors into scores: of next tokens, or of tags."""

import contextlib
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from tb_export.model.families import family_of
from tb_export.model.loading.hub import explained
from tb_export.model.loading.source import Checkpoint, Source, read_as
from tb_export.model.loading.weights import dtype_to_read, load_weights, move_weights
from tb_export.options.export import Precision


def is_causal(config: Any) -> bool:
    """transformers has causal heads for BERT and XLNet too, which were not trained to read from left to right."""
    if family_of(config).bidirectional or config.model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return any(name.endswith("ForCausalLM") for name in config.architectures or ())
    is_encoder = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    return bool(getattr(config, "is_decoder", False) or getattr(config, "causal", False) or not is_encoder)


def load_with_head(source: Source, auto: str, device: torch.device, precision: Precision = "float32") -> Any | None:
    """A working copy from the named auto class, or None if the head's weights are not there."""
    kind = getattr(transformers, auto)
    expected = kind._model_mapping.get(type(source.origin.config), object)  # unknown for a model's own code

    def has_head(model: Any) -> bool:
        return isinstance(model, expected) and model is not model.base_model

    if isinstance(source.origin, Checkpoint):
        model, absent = read_as(source.origin, kind, dtype=dtype_to_read(source.origin, precision))
        return move_weights(model, device, precision).eval() if has_head(model) and not absent else None
    if not has_head(source.origin):
        return None
    return use_sdpa(load_weights(source, device, with_head=True, precision=precision))


def use_sdpa(model: Any) -> Any:
    """Use torch's fused attention where the model has it, since no maps are wanted."""
    with explained(model.name_or_path), contextlib.suppress(ValueError):
        model.set_attn_implementation("sdpa")
    return model
