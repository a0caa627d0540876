"""A model given by hub name, by folder or as an object: its configuration, its tokenizer and its weights."""

import copy
import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import transformers

from tb_export.errors import ModelError
from tb_export.model.hub import cached_revision, explained, locate
from tb_export.model.sentence_head import (
    SentenceHead,
    is_sentence_transformer,
    read_sentence_head,
    split_sentence_transformer,
)
from tb_export.tokens.vocabulary import listed_as_special

# Weights that no hidden state depends on.
_UNUSED_WEIGHTS = ("pooler.", "mask_emb")

# Their targets are tokenised as their sources are, and their decoders start from one fixed token.
_ENCODER_DECODERS = ("t5", "mt5", "umt5", "bart")

Unit = Literal["row", "word"]
_HEADS: dict[Unit, str] = {"row": "ForSequenceClassification", "word": "ForTokenClassification"}


@dataclass(frozen=True)
class Source:
    """A model's configuration and tokenizer, before any weights are read."""

    name: str  # a hub name, or a folder's own name: never a path of this machine
    revision: str | None
    origin: str | transformers.PreTrainedModel
    config: Any
    tokenizer: Any
    trust_remote_code: bool
    whole: Any = None  # a loaded model with its head, of which `origin` is the body
    sentence_head: SentenceHead | None = None

    @property
    def classifies(self) -> Unit | None:
        """What the model's classification head labels, if it has one."""
        if self.sentence_head:
            return None
        names = (
            self.config.architectures if self.whole is None else [kind.__name__ for kind in type(self.whole).__mro__]
        )
        return next((unit for unit, end in _HEADS.items() for name in names or () if name.endswith(end)), None)


def find_model(model: Any, tokenizer: Any, trust_remote_code: bool, two_stacks: bool = False) -> Source:
    """`two_stacks` says that the caller can run an encoder-decoder."""
    model, head = _unwrapped(model), None
    if is_sentence_transformer(model):
        model, own_tokenizer, head = split_sentence_transformer(model)
        model, tokenizer = _unwrapped(model), tokenizer or own_tokenizer
    if isinstance(model, str | os.PathLike):
        origin = locate(model)
        location, home = os.fspath(model), origin
        with explained(location):
            config = transformers.AutoConfig.from_pretrained(origin, trust_remote_code=trust_remote_code)
            head = read_sentence_head(origin, trust_remote_code=trust_remote_code)
    elif isinstance(model, transformers.PreTrainedModel):
        origin, location, home, config = model.base_model, model.name_or_path, None, model.config
    else:
        raise ModelError(
            f"The model is a {type(model).__name__}. Pass a hub name, a folder, a transformers PreTrainedModel or a "
            "SentenceTransformer."
        )
    if config.is_encoder_decoder and not (two_stacks and config.model_type in _ENCODER_DECODERS):
        remedy = "T5, BART, " * two_stacks + "an encoder such as BERT or a decoder such as GPT-2"
        raise ModelError(
            f"{location or config.model_type} is an encoder-decoder ({config.model_type}) that cannot be used here. "
            f"Choose {remedy}."
        )

    if tokenizer is None and not location:
        raise ModelError("This model was built in memory, so its tokenizer cannot be looked up. Pass tokenizer=.")
    if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
        tokenizer = _load_tokenizer(locate(tokenizer) if tokenizer else home or locate(location), trust_remote_code)
    if head:
        head, tokenizer = head.with_tokenizer(tokenizer)
    folder = Path(location).expanduser()
    name = folder.resolve().name if location and folder.is_dir() else location
    revision = cached_revision(location) if isinstance(origin, str) and not folder.is_dir() else None
    whole = None if isinstance(origin, str) else model
    return Source(name or config.model_type, revision, origin, config, tokenizer, trust_remote_code, whole, head)


def _load_tokenizer(home: str, trust_remote_code: bool) -> Any:
    load = functools.partial(transformers.AutoTokenizer.from_pretrained, home, trust_remote_code=trust_remote_code)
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
        )
    return tokenizer


def _unwrapped(model: Any) -> Any:
    """The model inside DistributedDataParallel, torch.compile or PEFT."""
    while isinstance(model, torch.nn.Module):
        if type(model).__name__ == "FullyShardedDataParallel" or any(map(_is_shard, model.parameters())):
            raise ModelError(
                "This model's weights are sharded among processes, so no one of them can run it. "
                "Export its checkpoints instead: tb-export --model OUTPUT_DIR corpus.tsv"
            )
        inner = [child for name, child in model.named_children() if name in ("module", "_orig_mod")]
        inner += [peft(model)] if (peft := getattr(type(model), "get_base_model", None)) else []
        if isinstance(model, transformers.PreTrainedModel) or not inner:
            break
        model = inner[0]
    return model


def _is_shard(weight: torch.Tensor) -> bool:
    return hasattr(weight, "ds_id") or hasattr(weight, "device_mesh")  # DeepSpeed's, or a DTensor


def build_skeleton(source: Source) -> Any:
    """The model's modules, for their shapes. No weights are read or allocated."""
    if not isinstance(source.origin, str):
        return source.origin
    with explained(source.origin), torch.device("meta"):
        config = copy.deepcopy(source.config)
        return transformers.AutoModel.from_config(config, trust_remote_code=source.trust_remote_code)


def read_checkpoint(source: Source, with_head: bool, dtype: Any) -> Any:
    """The model on the CPU, with eager attention. `dtype` is as in `from_pretrained`."""
    assert isinstance(source.origin, str)
    location, head = source.origin, source.classifies if with_head else None
    with explained(location):
        model, report = getattr(transformers, f"AutoModel{_HEADS[head] if head else ''}").from_pretrained(
            location,
            config=copy.deepcopy(source.config),
            dtype=dtype,
            attn_implementation="eager",
            trust_remote_code=source.trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    absent = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if absent := sorted(key for key in absent if head or not key.startswith(_UNUSED_WEIGHTS)):
        raise ModelError(
            f"{len(absent)} of the weights of {location} are missing or misshapen, such as {absent[0]}, so its vectors "
            "would be random. Check that config.json belongs to this checkpoint, and save it with save_pretrained."
            + " If only its head is missing, pass --no-predictions."
            * bool(head)
        )
    return model
