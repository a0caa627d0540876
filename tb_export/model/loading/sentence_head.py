"""The part of a sentence-transformers model that follows its transformer: pooling, dense layers and normalising.

These are the library's own modules, so the embedding is what `SentenceTransformer.encode` gives.
"""

import copy
import json
import sys
from dataclasses import dataclass, replace
from typing import Any

import tokenizers
import torch
from torch import Tensor

from tb_export.errors import ModelError
from tb_export.model.loading.hub import find_file


@dataclass(frozen=True)
class SentenceHead:
    modules: torch.nn.ModuleList
    length_limit: int | None  # `encode` cuts a text off here. None leaves it to the tokenizer
    prompt: str  # what `encode` puts before every text
    kept_dimensions: int | None  # a Matryoshka model's `truncate_dim`
    lower_case: bool = False
    prompt_length: int = 0  # in tokens, for a pooling that leaves the prompt out

    @property
    def description(self) -> str:
        """Such as "mean pooling, Dense, Normalize"."""
        names = []
        for module in self.modules:
            modes = getattr(module, "pooling_mode", ())
            pooling = modes if isinstance(modes, str) else " and ".join(modes)
            names.append(f"{pooling} pooling" if modes else type(module).__name__)
        return ", ".join(names)

    def with_tokenizer(self, tokenizer: Any) -> tuple["SentenceHead", Any]:
        """The head, and the tokenizer, as `encode` would set them up for each other."""
        if self.lower_case and tokenizer.is_fast:
            tokenizer = copy.deepcopy(tokenizer)
            backend = tokenizer.backend_tokenizer
            steps = [tokenizers.normalizers.Lowercase(), *filter(None, [backend.normalizer])]
            backend.normalizer = tokenizers.normalizers.Sequence(steps)
        ids = tokenizer(self.prompt)["input_ids"] if self.prompt else []
        closed = bool(ids) and ids[-1] in tokenizer.all_special_ids
        limit = self.length_limit or tokenizer.model_max_length
        return replace(self, length_limit=limit, prompt_length=len(ids) - closed), tokenizer

    def on(self, device: torch.device) -> "SentenceHead":
        """A float32 copy on the device."""
        return replace(self, modules=copy.deepcopy(self.modules).to(device, torch.float32).eval())

    def embed(self, states: list[Tensor], ids: Tensor, mask: Tensor) -> Tensor:
        """(row, dim), from every layer's (row, token, dim) vectors."""
        features: dict[str, Any] = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_embeddings": states[-1],
            "all_layer_embeddings": states,
            "prompt_length": self.prompt_length,
        }
        for module in self.modules:
            features = module(features)
        if "sentence_embedding" not in features:
            raise ModelError(
                f"The model's modules ({self.description}) give no sentence embedding. To export its token vectors "
                "alone, load it with transformers.AutoModel and pass that to tb_export.export."
            )
        embeddings: Tensor = features["sentence_embedding"][:, : self.kept_dimensions]
        return embeddings

    def embedding_width(self, depth: int, width: int) -> int:
        states = [torch.ones(1, 2, width)] * (depth + 1)
        ones = torch.ones(1, 2, dtype=torch.int64)
        with torch.no_grad():
            return self.on(torch.device("cpu")).embed(states, ones, ones).shape[1]


def is_sentence_transformer(model: Any) -> bool:
    library = sys.modules.get("sentence_transformers")  # slow to import, and imported already if this is one
    return library is not None and isinstance(model, library.SentenceTransformer)


def split_sentence_transformer(model: Any) -> tuple[Any, Any, SentenceHead]:
    """A loaded SentenceTransformer's transformer, tokenizer and head."""
    first, *rest = model
    if not hasattr(first, "auto_model"):
        raise _no_transformer(type(first).__name__)
    prompt = model.prompts.get(model.default_prompt_name) or ""
    head = SentenceHead(torch.nn.ModuleList(rest), model.max_seq_length, prompt, model.truncate_dim)
    return first.auto_model, first.tokenizer, head


def read_sentence_head(location: str, **loading: Any) -> SentenceHead | None:
    """The head saved with a model, if it has one. The transformer's weights are not read."""

    def read(name: str) -> Any:
        file = find_file(location, name, loading["revision"])
        return json.loads(file.read_bytes()) if file else {}

    if not (listed := read("modules.json")):
        return None
    settings = read("config_sentence_transformers.json")
    if settings.get("model_type", "SentenceTransformer") != "SentenceTransformer":  # a reranker, say
        return None
    first, *rest = listed
    if not first["type"].endswith("Transformer"):
        raise _no_transformer(first["type"])

    from sentence_transformers.util import import_module_class

    modules = []
    for entry in rest:
        kind: Any = import_module_class(entry["type"], location, **loading)
        modules.append(kind.load(location, subfolder=entry["path"], **loading))
    text_settings = read("sentence_bert_config.json")
    return SentenceHead(
        modules=torch.nn.ModuleList(modules),
        length_limit=text_settings.get("max_seq_length"),
        prompt=settings.get("prompts", {}).get(settings.get("default_prompt_name")) or "",
        kept_dimensions=settings.get("truncate_dim"),
        lower_case=text_settings.get("do_lower_case", False),
    )


def _no_transformer(first: str) -> ModelError:
    return ModelError(
        f"This sentence-transformers model starts with {first}, which is not one transformer, so it has no layers to "
        "look into. Choose a model such as sentence-transformers/all-MiniLM-L6-v2."
    )
