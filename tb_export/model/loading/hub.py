"""Find a model's files, in a folder or on Hugging Face, and turn each failure into one clear message."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub as hub
import transformers
from accelerate.utils import patch_environment
from huggingface_hub import errors as hub_errors

from tb_export.errors import DownloadNeededError, ExportError, ModelError

_TIMEOUT_SECONDS = 10
# A model, its adapters or a tokenizer alone.
_CONFIG_FILES = ("config.json", "adapter_config.json", "tokenizer_config.json")


def locate(model: str | os.PathLike[str], revision: str | None = None) -> str:
    """What to pass to `from_pretrained`: a folder, or a name that the hub has just confirmed."""
    path = Path(model).expanduser()
    if any((path / name).is_file() for name in _CONFIG_FILES):
        return str(path)
    if path.exists():
        raise ModelError(f"{path} is not a model folder: it holds no config.json. Name a folder from save_pretrained.")
    if not isinstance(model, str) or model.startswith((".", "/", "~")) or model.count("/") > 1:
        raise ModelError(f"There is no model folder {path}. Check the path, or give a Hugging Face model name.")
    # Ask once. Left to itself, transformers retries a dead network for a minute, even for a cached model.
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(model, "config.json", revision=revision), timeout=_TIMEOUT_SECONDS)
    except hub_errors.EntryNotFoundError:
        pass  # the repository exists, and may hold just a tokenizer
    except Exception as error:  # the HTTP library, and so its errors, differ between releases of huggingface_hub
        if cached := cached_folder(model, revision):
            return str(cached)
        raise ModelError(_not_served(model, revision, error)) from error
    return model


def find_file(location: str, name: str, revision: str | None) -> Path | None:
    """A file of what `locate` gave, downloaded if need be, or None if it has no such file."""
    file = transformers.utils.cached_file(
        location, name, revision=revision, _raise_exceptions_for_missing_entries=False
    )
    return Path(file) if file else None


@contextlib.contextmanager
def without_downloads(model: object) -> Iterator[None]:
    """Keep this process off the network, since a model's files may name others: adapters their base, code its home."""
    was_offline = hub.constants.HF_HUB_OFFLINE
    hub.constants.HF_HUB_OFFLINE = True
    try:
        yield
    except ModelError as error:
        is_on_hub = isinstance(model, str) and not Path(model).expanduser().exists()
        cause = error.__cause__
        while cause is not None:
            if isinstance(cause, OSError if is_on_hub else hub_errors.OfflineModeIsEnabled):
                raise DownloadNeededError(
                    f"Files that {model} needs are not on this machine. Allow their download with --download."
                ) from error
            cause = cause.__cause__
        raise
    finally:
        hub.constants.HF_HUB_OFFLINE = was_offline


def cached_folder(name: str, revision: str | None) -> Path | None:
    with contextlib.suppress(hub_errors.HFValidationError):
        for file in _CONFIG_FILES[:2]:
            if isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
                return Path(cached).parent
    return None


def _not_served(name: str, revision: str | None, error: Exception) -> str:
    if isinstance(error, hub_errors.RevisionNotFoundError):
        return (
            f"{name} has no revision {revision!r}. Give --revision a branch, tag or commit from huggingface.co/{name}."
        )
    at_revision = f" at revision {revision!r}" if revision else ""
    if isinstance(error, hub_errors.GatedRepoError):
        return f"{name} is gated. Ask for access at huggingface.co/{name}, then run `hf auth login`."
    if isinstance(error, hub_errors.RepositoryNotFoundError | hub_errors.HFValidationError):
        return (
            f"There is no model {name!r}, on Hugging Face or as a folder here. "
            "Check the spelling; for a private model, run `hf auth login`."
        )
    if isinstance(error, hub_errors.HfHubHTTPError):
        return (
            f"Hugging Face did not serve the model {name!r}{at_revision} (HTTP {error.response.status_code}), and it "
            "is no folder here. Check the spelling and your access, or give a folder that holds the model."
        )
    return (
        f"{name!r}{at_revision} is not in the local cache, and Hugging Face cannot be reached. "
        "Check the network and HF_HUB_OFFLINE, or give a folder that holds the model."
    )


@contextlib.contextmanager
def explained(location: str) -> Iterator[None]:
    """Silence transformers' load reports, which we check ourselves, and explain what it raises."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **{**kwargs, "disable": True}))
    try:
        # For a repository with only pytorch_model.bin, a thread would download the weights again as safetensors.
        with patch_environment(DISABLE_SAFETENSORS_CONVERSION="1"):
            yield
    except (ExportError, MemoryError):
        raise
    except Exception as error:  # files from outside fail in as many ways as there are parsers
        detail = " ".join(str(error).split()) or type(error).__name__
        if "trust_remote_code" in detail:
            message = f"{location} needs to run Python code of its own. If you trust it, pass --trust-remote-code."
        elif isinstance(error, ImportError):
            remedy = "Install tb-export's extra [japanese]." if re.search("fugashi|unidic|ipadic", detail) else detail
            message = f"{location} needs a package that is not installed. {remedy}"
        else:
            message = (
                f"Cannot load {location}: {detail[:300].rstrip('.')}. "
                "Check that its files are complete, and that this release of transformers knows the model."
            )
        raise ModelError(message) from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
