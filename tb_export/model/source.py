"""Find a model by hub name, by folder or as an object, and turn each failure into one clear message."""

import contextlib
import copy
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors as hub_errors
from huggingface_hub import try_to_load_from_cache

from tb_export.errors import ExportError, ModelError

# Weights that no hidden state depends on.
_UNUSED_WEIGHTS = ("pooler.", "mask_emb")


@dataclass(frozen=True)
class Source:
    """A model's configuration and tokenizer, before any weights are read."""

    name: str  # a hub name, or a folder's own name: never a path of this machine
    revision: str | None
    origin: str | transformers.PreTrainedModel
    config: Any
    tokenizer: Any
    trust_remote_code: bool


def find_model(model: Any, tokenizer: Any, trust_remote_code: bool) -> Source:
    if isinstance(model, str | os.PathLike):
        origin = location = _location(model)
        with _explained(location):
            config = transformers.AutoConfig.from_pretrained(location, trust_remote_code=trust_remote_code)
    elif isinstance(model, transformers.PreTrainedModel):
        origin, location, config = model.base_model, model.name_or_path, model.config
    else:
        raise ModelError(
            f"The model is a {type(model).__name__}. Pass a hub name, a folder or a transformers PreTrainedModel."
        )
    if config.is_encoder_decoder:
        raise ModelError(
            f"{location or config.model_type} is an encoder-decoder, which tb-export cannot export. "
            "Choose an encoder such as BERT or a decoder such as GPT-2."
        )

    if tokenizer is None and not location:
        raise ModelError("This model was built in memory, so its tokenizer cannot be looked up. Pass tokenizer=.")
    if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
        home = _location(tokenizer or location)
        with _explained(home):
            tokenizer = transformers.AutoTokenizer.from_pretrained(home, trust_remote_code=trust_remote_code)
        # Without its files, transformers builds a tokenizer that knows only the special tokens.
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
            raise ModelError(
                f"{home} has no tokenizer files. Save the tokenizer there with save_pretrained, or pass --tokenizer."
            )
    name = Path(location).resolve().name if location and Path(location).is_dir() else location
    return Source(name or config.model_type, _revision(origin), origin, config, tokenizer, trust_remote_code)


def build_skeleton(source: Source) -> Any:
    """The model's modules, for their shapes. No weights are read or allocated."""
    if not isinstance(source.origin, str):
        return source.origin
    with _explained(source.origin), torch.device("meta"):
        config = copy.deepcopy(source.config)
        return transformers.AutoModel.from_config(config, trust_remote_code=source.trust_remote_code)


def load_weights(source: Source, device: torch.device) -> Any:
    """A float32 model on the device, in evaluation mode and with eager attention, that is ours to change."""
    if isinstance(source.origin, str):
        model = _read_checkpoint(source, source.origin).to(device)
    else:
        model = _working_copy(source.origin, device)
        with _explained(source.name):
            model.set_attn_implementation("eager")  # the others return no attention
    return model.eval()


def _read_checkpoint(source: Source, location: str) -> Any:
    with _explained(location):
        model, report = transformers.AutoModel.from_pretrained(
            location,
            config=copy.deepcopy(source.config),
            dtype=torch.float32,
            attn_implementation="eager",
            trust_remote_code=source.trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    absent = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    if absent := sorted(key for key in absent if not key.startswith(_UNUSED_WEIGHTS)):
        raise ModelError(
            f"{len(absent)} of the weights of {location} are missing or misshapen, such as {absent[0]}, so its vectors "
            "would be random. Check that config.json belongs to this checkpoint, and save it with save_pretrained."
        )
    return model


def _working_copy(model: Any, device: torch.device) -> Any:
    """New modules around the caller's tensors, which are shared where device and type allow and are never written."""
    shared: dict[int, Any] = {}
    for tensor in (*model.parameters(), *model.buffers()):
        moved = tensor.detach().to(device, torch.float32 if tensor.is_floating_point() else None)
        shared[id(tensor)] = torch.nn.Parameter(moved, False) if isinstance(tensor, torch.nn.Parameter) else moved
    for module in model.modules():  # the caller's hooks must not fire on our rows
        for hooks in (module._forward_hooks, module._forward_pre_hooks):
            own = {key: hook for key, hook in hooks.items() if _is_library_hook(hook)}
            shared[id(hooks)] = type(hooks)(own)
    return copy.deepcopy(model, shared)


def _is_library_hook(hook: Any) -> bool:
    """transformers collects its outputs through hooks, and torch prunes and normalises weights through them."""
    return getattr(hook, "__module__", "").startswith(("transformers.", "torch."))


def _revision(origin: Any) -> str | None:
    """The commit of a hub model, which names its folder in the cache."""
    if not isinstance(origin, str) or Path(origin).is_dir():
        return None
    cached = try_to_load_from_cache(origin, "config.json")
    return Path(cached).parent.name if isinstance(cached, str) else None


def _location(model: str | os.PathLike[str]) -> str:
    path = Path(model).expanduser()
    if (path / "config.json").is_file() or (path / "tokenizer_config.json").is_file():
        return str(path)
    if path.exists():
        raise ModelError(f"{path} is not a model folder: it holds no config.json. Name a folder from save_pretrained.")
    if not isinstance(model, str) or model.startswith((".", "/", "~")) or model.count("/") > 1:
        raise ModelError(f"There is no model folder {path}. Check the path, or give a Hugging Face model name.")
    return model


@contextlib.contextmanager
def _explained(location: str) -> Iterator[None]:
    """Silence transformers' load reports, which we check ourselves, and explain what it raises."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    try:
        yield
    except (ExportError, MemoryError):
        raise
    except Exception as error:  # files from outside fail in as many ways as there are parsers
        raise ModelError(_explain(location, error)) from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _explain(location: str, error: Exception) -> str:
    causes: list[BaseException] = [error]
    while cause := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(cause)

    def caused_by(*kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    if caused_by(hub_errors.GatedRepoError):
        return f"{location} is gated. Ask for access at huggingface.co/{location}, then run `hf auth login`."
    if caused_by(hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError):
        return (
            f"There is no model {location!r}, on Hugging Face or as a folder here. "
            "Check the spelling; for a private model, run `hf auth login`."
        )
    if caused_by(hub_errors.LocalEntryNotFoundError, hub_errors.OfflineModeIsEnabled):
        answer = next((cause for cause in causes if isinstance(cause, hub_errors.HfHubHTTPError)), None)
        if answer is not None:
            return (
                f"Hugging Face did not serve the model {location!r} (HTTP {answer.response.status_code}), and it is no "
                "folder here. Check the spelling and your access, or give a folder that holds the model."
            )
        return (
            f"{location!r} is not in the local cache, and Hugging Face cannot be reached. "
            "Check the network and HF_HUB_OFFLINE, or give a folder that holds the model."
        )
    if "trust_remote_code" in str(error):
        return f"{location} needs to run Python code of its own. If you trust it, pass --trust-remote-code."
    detail = " ".join(str(error).split()) or type(error).__name__
    if caused_by(ImportError):
        return f"{location} needs a package that is not installed: {detail}"
    return f"Cannot load {location}: {detail[:300]} Check that its files are complete, and that transformers knows it."
