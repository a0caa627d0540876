"""A working model on the device, from a checkpoint or from a caller's loaded model."""

import contextlib
import copy
from typing import Any

import torch
import transformers

from tb_export.errors import ModelError
from tb_export.model.fast.half_weights import WeightPlacer, dtype_of
from tb_export.model.loading.hub import explained
from tb_export.model.loading.source import HEADS, Checkpoint, Source, body_class
from tb_export.options.export import Precision

_ACCELERATE_WRAPPING = ("_original_forward", "_old_forward", "_hf_hook")
# transformers collects its outputs through hooks, and torch prunes and normalises weights through them.
_LIBRARIES = ("transformers.", "torch.")
# Weights that no hidden state depends on.
_UNUSED_WEIGHTS = ("pooler.", "mask_emb")


def load_weights(
    source: Source, device: torch.device, with_head: bool = False, precision: Precision = "float32"
) -> Any:
    """A model on the device that computes in float32, in evaluation mode and with eager attention, ours to change."""
    if isinstance(source.origin, Checkpoint):
        model = _moved(_read_whole(source, source.origin, with_head, precision), device, precision)
    else:
        model = _working_copy(source.origin if with_head else source.body(source.origin), device, precision)
        with explained(source.name):
            model.set_attn_implementation("eager")  # the others return no attention
    if with_head and getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = -1  # GPT-2's head refuses a batch without one. This one is never found
    return model.eval()


def load_with_head(source: Source, kind: Any, device: torch.device, precision: Precision = "float32") -> Any | None:
    """A working copy from this auto class, or None if the head's weights are not there."""
    expected = kind._model_mapping.get(type(source.origin.config), object)  # unknown for a model's own code

    def has_head(model: Any) -> bool:
        return isinstance(model, expected) and model is not model.base_model

    if isinstance(source.origin, Checkpoint):
        model, absent = _read(source.origin, kind, precision)
        return _moved(model, device, precision).eval() if has_head(model) and not absent else None
    return use_sdpa(load_weights(source, device, True, precision)) if has_head(source.origin) else None


def use_sdpa(model: Any) -> Any:
    """Use torch's fused attention where the model has it, since no maps are wanted."""
    with explained(model.name_or_path), contextlib.suppress(ValueError):
        model.set_attn_implementation("sdpa")
    return model


def _read_whole(source: Source, checkpoint: Checkpoint, with_head: bool, precision: Precision) -> Any:
    """The model on the CPU, with eager attention and no random weight. A language head that lacks any is left off."""
    head = source.classifies if with_head else None
    language = source.language if with_head else None
    kind = getattr(transformers, f"AutoModel{HEADS[head]}") if head else body_class(checkpoint.config)
    if language:
        kind = transformers.AutoModelForMaskedLM if language == "masked" else transformers.AutoModelForCausalLM
    model, absent = _read(checkpoint, kind, precision, attn_implementation="eager")
    if not head and (absent or not language):
        body = source.body(model)
        prefix = next(name for name, module in model.named_modules() if module is body)
        model = body
        absent = [key for key in absent if key.startswith(prefix) and not any(map(key.__contains__, _UNUSED_WEIGHTS))]
    if absent:
        remedy = " If only its head is missing, pass --no-predictions." if head else ""
        raise ModelError(
            f"{len(absent)} of the weights of {checkpoint.location} are missing or misshapen, such as {absent[0]}, so "
            "its vectors would be random. Check that config.json belongs to this checkpoint, and save it with "
            f"save_pretrained.{remedy}"
        )
    return model


def _read(checkpoint: Checkpoint, kind: Any, precision: Precision, **settings: Any) -> tuple[Any, list[str]]:
    """A model of this class, or of the one that its adapters need, and the weights that were left random."""
    adapter = checkpoint.adapter
    # "auto" is the checkpoint's own type, so a 16-bit one is never held in float32.
    dtype = torch.float32 if dtype_of(precision) == torch.float32 or _is_quantised(checkpoint.config) else "auto"
    with explained(checkpoint.location):
        model, report = (getattr(transformers, adapter.model_class) if adapter else kind).from_pretrained(
            checkpoint.location,
            config=copy.deepcopy(checkpoint.config),
            dtype=dtype,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            use_kernels=False,  # they would be downloaded, and would replace the model's own modules
            **checkpoint.loading,
            **settings,
        )
    absent = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if not adapter:
        return model, sorted(absent)
    with explained(adapter.location):
        return adapter.apply(model), sorted(absent - adapter.shapes.keys())


def _is_quantised(config: Any) -> bool:
    """Then the model's own modules hold the weights and multiply by them."""
    return getattr(config, "quantization_config", None) is not None


def _moved(model: Any, device: torch.device, precision: Precision) -> Any:
    """Move a model that we have read ourselves. Each weight is let go as soon as it has been converted."""
    if _is_quantised(model.config):
        return model.to(device)
    placer = WeightPlacer(model, device, precision)
    placed: dict[int, torch.Tensor] = {}  # so that tied weights stay tied
    for module in model.modules():
        for name, tensor in _own_tensors(module):
            if id(tensor) not in placed:
                placed[id(tensor)] = placer.place(tensor, tensor.detach())
            setattr(module, name, placed[id(tensor)])
    return model


def _own_tensors(module: torch.nn.Module) -> list[tuple[str, torch.Tensor]]:
    which: dict[str, Any] = {"recurse": False, "remove_duplicate": False}
    return [*module.named_parameters(**which), *module.named_buffers(**which)]


def _working_copy(model: Any, device: torch.device, precision: Precision) -> Any:
    """New modules around the caller's tensors, which are shared where device and type allow and are never written."""
    placer = WeightPlacer(model, device, precision)
    shared: dict[int, Any] = {}
    for module in model.modules():
        placement = vars(module).get("_hf_hook")
        shared[id(placement)] = None  # accelerate's, under device_map: it would move inputs to the caller's devices
        for name, tensor in _own_tensors(module):
            if id(tensor) not in shared:
                value = _offloaded(module, name) if tensor.is_meta else tensor.detach()
                shared[id(tensor)] = placer.place(tensor, value)
        for kind in ("forward", "forward_pre", "backward", "backward_pre"):  # the caller's hooks must not fire
            hooks = getattr(module, f"_{kind}_hooks")
            own = {key: hook for key, hook in hooks.items() if getattr(hook, "__module__", "").startswith(_LIBRARIES)}
            shared[id(hooks)] = type(hooks)(own)
    working = copy.deepcopy(model, shared)
    # accelerate wraps `forward` in the training's mixed precision, and in device_map's moves.
    for module in working.modules():
        if vars(module).keys() & _ACCELERATE_WRAPPING:
            for name in ("forward", *_ACCELERATE_WRAPPING):
                vars(module).pop(name, None)
    return working


def _offloaded(module: Any, name: str) -> torch.Tensor:
    """A tensor that device_map keeps on the CPU or the disk until its module runs."""
    hook = getattr(module, "_hf_hook", None)
    for one in getattr(hook, "hooks", [hook]):
        if getattr(one, "weights_map", None) is not None:
            tensor: torch.Tensor = one.weights_map[name].detach()
            return tensor
    raise ModelError("Some of this model's weights are on the meta device, and hold no numbers. Load them first.")
