"""Load a model together with the layer that turns its vectors into scores: of next tokens, or of tags."""

import contextlib
import copy
from dataclasses import replace
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from tb_export.model.hub import explained
from tb_export.model.source import Source
from tb_export.model.weights import load_weights


def is_causal(config: Any) -> bool:
    """transformers has causal heads for BERT and XLNet too, which were not trained to read from left to right."""
    family = config.model_type
    if family == "xlnet" or family not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        return any(name.endswith("ForCausalLM") for name in config.architectures or ())
    is_encoder = family in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    return bool(getattr(config, "is_decoder", False) or getattr(config, "causal", False) or not is_encoder)


def load_with_head(source: Source, given: Any, auto: str, device: torch.device) -> Any | None:
    """A working copy from the named auto class, or None if the head's weights are not there.

    `given` is what the user passed to `find_model`, of which `source` keeps only the body.
    """
    if not isinstance(source.origin, str):
        return None if given is given.base_model else quicken(load_weights(replace(source, origin=given), device))
    with explained(source.origin):
        model, report = getattr(transformers, auto).from_pretrained(
            source.origin,
            config=copy.deepcopy(source.config),
            dtype=torch.float32,
            trust_remote_code=source.trust_remote_code,
            output_loading_info=True,
        )
    return None if report["missing_keys"] else model.to(device).eval()


def quicken(model: Any) -> Any:
    """Use torch's fused attention where the model has it, since no maps are wanted."""
    with explained(model.name_or_path), contextlib.suppress(ValueError):
        model.set_attn_implementation("sdpa")
    return model
