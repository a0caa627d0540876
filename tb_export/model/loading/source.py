"""A model given by hub name, by folder or as an object: its configuration, its tokenizer and its weights."""

import copy
import functools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from transformers.models.auto import modeling_auto

from tb_export.errors import ModelError
from tb_export.model.families import family_of, is_causal
from tb_export.model.loading import adapters
from tb_export.model.loading.adapters import Adapter
from tb_export.model.loading.hub import cached_folder, explained, find_file, locate
from tb_export.model.loading.sentence_head import (
    SentenceHead,
    is_sentence_transformer,
    read_sentence_head,
    split_sentence_transformer,
)
from tb_export.tokens.vocabulary import listed_as_special

Unit = Literal["row", "word", "answer"]
HEADS: dict[Unit, str] = {
    "row": "ForSequenceClassification",
    "word": "ForTokenClassification",
    "answer": "ForQuestionAnswering",
}
# What a language head predicts: the next token, a masked one, or a hidden one through XLNet's query stream.
Language = Literal["causal", "masked", "permutation"]
_LANGUAGE_HEADS = ("ForCausalLM", "ForMaskedLM", "LMHeadModel")


@dataclass(frozen=True)
class Checkpoint:
    """Weights that are still to be read."""

    location: str  # a folder, or a hub name
    config: Any  # of the whole model
    loading: dict[str, Any]  # `revision` and `trust_remote_code`, for every `from_pretrained`
    adapter: Adapter | None = None


@dataclass(frozen=True)
class Source:
    """A model's configuration and tokenizer, before any weights are read."""

    name: str  # a hub name, or a folder's own name: never a path of this machine
    revision: str | None  # the commit of a model from the hub
    origin: Checkpoint | transformers.PreTrainedModel  # a loaded model keeps its head
    config: Any  # of the part that reads text
    tokenizer: Any
    sentence_head: SentenceHead | None = None

    @property
    def is_multimodal(self) -> bool:
        return self.config is not self.origin.config

    @property
    def classifies(self) -> Unit | None:
        """What the model's classification head labels, if it has one."""
        if self.sentence_head or self.is_multimodal:
            return None
        # XLNet's and XLM's classes of this name have another kind of head, which finds the end given the start.
        extractive = modeling_auto.MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES.values()
        names = [name for name in self._classes if name in extractive or not name.endswith(HEADS["answer"])]
        return next((unit for unit, end in HEADS.items() for name in names if name.endswith(end)), None)

    @property
    def language(self) -> Language | None:
        """The kind of language head that the model seems to have. Only its weights tell for sure."""
        if self.sentence_head or self.is_multimodal or self.classifies or self.config.is_encoder_decoder:
            return None
        is_named = not self._classes or any(name.endswith(_LANGUAGE_HEADS) for name in self._classes)
        if family_of(self.config).query_stream:
            return "permutation" if is_named else None
        if is_causal(self.config):
            return "causal" if is_named else None
        # A masked head has weights of its own, which a checkpoint may hold whatever class it names.
        may_hold = isinstance(self.origin, Checkpoint) and type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return "masked" if may_hold or any(name.endswith("ForMaskedLM") for name in self._classes) else None

    @property
    def _classes(self) -> list[str]:
        if isinstance(self.origin, Checkpoint):
            return list(self.config.architectures or ())
        return [kind.__name__ for kind in type(self.origin).__mro__]

    @functools.cached_property
    def skeleton(self) -> Any:
        """The body's modules, for their shapes. No weights are read or allocated."""
        origin = self.origin
        if not isinstance(origin, Checkpoint):
            return self.body(origin)
        with explained(origin.location), torch.device("meta"):
            config = copy.deepcopy(origin.config)
            kind = body_class(config)
            if kind is not transformers.AutoModel:
                return self.body(kind(config))
            return self.body(kind.from_config(config, trust_remote_code=origin.loading["trust_remote_code"]))

    def body(self, model: Any) -> Any:
        """A model of this source without its head, and without the parts that read images or sound."""
        return model.base_model.get_decoder().base_model if self.is_multimodal else model.base_model


def find_model(
    model: Any, tokenizer: Any, trust_remote_code: bool, two_stacks: bool = False, revision: str | None = None
) -> Source:
    """`two_stacks` says that the caller can run an encoder-decoder."""
    model = _unwrapped(model)
    head = None
    if is_sentence_transformer(model):
        inner, own_tokenizer, head = split_sentence_transformer(model)
        model = _unwrapped(inner)
        tokenizer = tokenizer or own_tokenizer
    is_named = isinstance(model, str | os.PathLike)
    if not (is_named or isinstance(model, transformers.PreTrainedModel)):
        raise ModelError(
            f"The model is a {type(model).__name__}. Pass a hub name, a folder, a transformers PreTrainedModel or a "
            "SentenceTransformer."
        )
    location = os.fspath(model) if is_named else model.name_or_path
    folder = Path(location).expanduser()
    is_local = not is_named or folder.is_dir()
    if revision and is_local:
        raise ModelError(f"--revision chooses among a hub model's versions, and {location} is local. Leave it out.")

    origin = model
    if is_named:
        home = locate(model, revision)
        loading = {"revision": revision, "trust_remote_code": trust_remote_code}
        with explained(location):
            origin = _find_checkpoint(home, loading)
            head = read_sentence_head(home, **loading)
        if tokenizer is None:
            has_own = not origin.adapter or find_file(home, "tokenizer_config.json", revision)
            tokenizer = _load_tokenizer(home, loading) if has_own else _load_tokenizer(origin.location, origin.loading)
    config = origin.config
    if config.is_encoder_decoder and not (two_stacks and family_of(config).decoder_depth):
        others = "T5, BART, " if two_stacks else ""
        raise ModelError(
            f"{location or config.model_type} is an encoder-decoder ({config.model_type}) that cannot be used here. "
            f"Choose {others}an encoder such as BERT or a decoder such as GPT-2."
        )

    if tokenizer is None and not location:
        raise ModelError("This model was built in memory, so its tokenizer cannot be looked up. Pass tokenizer=.")
    if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
        tokenizer = _load_tokenizer(locate(tokenizer or location), {"trust_remote_code": trust_remote_code})
    if head:
        head, tokenizer = head.with_tokenizer(tokenizer)
    name = folder.resolve().name if location and folder.is_dir() else location
    text_config = getattr(config, "text_config", None) or config
    # The cache names a folder after the commit that a branch or tag stood for when it was last fetched.
    cached = None if is_local else cached_folder(location, revision)
    return Source(name or config.model_type, cached.name if cached else None, origin, text_config, tokenizer, head)


def _find_checkpoint(location: str, loading: dict[str, Any]) -> Checkpoint:
    revision = loading["revision"]
    if not find_file(location, "config.json", revision) and find_file(location, adapters.CONFIG_FILE, revision):
        adapter = Adapter(location, revision)
        base_name, base_revision = adapter.settings.base_model_name_or_path, adapter.settings.revision
        try:
            base = _find_checkpoint(locate(base_name, base_revision), loading | {"revision": base_revision})
        except ModelError as error:
            raise ModelError(
                f"{location} holds only adapters, and the model that its {adapters.CONFIG_FILE} names cannot be "
                f"loaded. {error}"
            ) from error
        return replace(base, config=adapter.configured(base.config), adapter=adapter)
    config = transformers.AutoConfig.from_pretrained(location, **loading)
    if any(name.endswith("EncoderModel") for name in config.architectures or ()):
        config.is_encoder_decoder = False  # sentence-t5 and GTR keep T5's setting, but none of its decoder
    return Checkpoint(location, config, loading)


def _load_tokenizer(home: str, loading: dict[str, Any]) -> Any:
    load = functools.partial(transformers.AutoTokenizer.from_pretrained, home, **loading)
    with explained(home):
        tokenizer = load()
        # Converting a SentencePiece file, transformers 5.17 would also start a new word after each of these pieces.
        is_unigram = tokenizer.is_fast and type(tokenizer.backend_tokenizer.model).__name__ == "Unigram"
        if is_unigram and (plain := listed_as_special(tokenizer)):
            really = [index for index in tokenizer.all_special_ids if index not in plain]
            tokenizer = load(extra_special_tokens=tokenizer.convert_ids_to_tokens(really))
    # Without its files, transformers builds a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise ModelError(
            f"{home} has no tokenizer files. Save the tokenizer there with save_pretrained, or pass --tokenizer."
        ) from FileNotFoundError(home)
    return tokenizer


def _unwrapped(model: Any) -> Any:
    """The model inside DistributedDataParallel, torch.compile or PEFT."""
    while isinstance(model, torch.nn.Module):
        shards = (hasattr(weight, "ds_id") or hasattr(weight, "device_mesh") for weight in model.parameters())
        if type(model).__name__ == "FullyShardedDataParallel" or any(shards):  # DeepSpeed's, or DTensors
            raise ModelError(
                "This model's weights are sharded among processes, so no one of them can run it. "
                "Export its checkpoints instead: tb-export --model OUTPUT_DIR corpus.tsv"
            )
        if getattr(model, "is_quantized", False):
            raise ModelError(
                "This model's weights are quantised, so they cannot be copied for the export. Export its checkpoints "
                "instead, which for LoRA are applied to the full weights: tb-export --model OUTPUT_DIR corpus.tsv"
            )
        if hasattr(type(model), "active_peft_config"):
            adapters.refuse_virtual_tokens(model.active_peft_config, "This model")
        inner = [child for name, child in model.named_children() if name in ("module", "_orig_mod")]
        inner += [peft(model)] if (peft := getattr(type(model), "get_base_model", None)) else []
        if isinstance(model, transformers.PreTrainedModel) or not inner:
            break
        model = inner[0]
    return model


def body_class(config: Any) -> Any:
    """The class that `config.architectures` names, if it has no head. AutoModel knows one class for each family."""
    for name in config.architectures or ():
        is_headless = name.endswith(("Model", "Encoder")) and "Head" not in name
        named = getattr(transformers, name, None) if is_headless else None
        if getattr(named, "config_class", None) is type(config):
            return named
    return transformers.AutoModel
