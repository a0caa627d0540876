"""A stand-in for a machine with two accelerators, "standin:0" and "standin:1". It is no evidence about a real GPU.

Numbers stay on the CPU, but the rules are those of CUDA and MPS together: tensors of two devices never meet, there is
no float64 and no `.numpy()`, memory runs out, each thread has a current device and stream, and the faults of MPS that
the export works around are there. Registering a backend cannot be undone, so import this only in a child process.
"""

import contextlib
import itertools
import threading
import weakref

import torch
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
_MAY_READ_THE_HOST = (aten.copy_.default, aten.index.Tensor, aten.index_put_.default)
_clock = itertools.count(1)


class Current(threading.local):
    index = 0
    stream = None


class Stream:
    def __init__(self, device):
        self.sees_until = 0

    def wait_stream(self, other):
        self.sees_until = next(_clock)


class Backend:
    """What `torch.cuda` is to CUDA, and a record of what was done."""

    def __init__(self):
        self.current = Current()
        self._lock = threading.RLock()
        self._storages = set()
        self.allocated = 0
        self.reset()

    def reset(self):
        self.Stream = Stream
        self.capacity = 2**33
        self.reported = None  # a capacity that another program has since taken from
        self.peak = self.allocated
        self.opened = set()
        self.emptied = 0
        self.faults = {}  # by operator, a function that spoils its result or raises

    def allocate(self, storage):
        with self._lock:
            address, size = storage.data_ptr(), storage.nbytes()
            if address in self._storages or not size:
                return
            if self.allocated + size > self.capacity:
                raise torch.OutOfMemoryError(f"Stand-in out of memory. Tried to allocate {size} bytes.")
            self._storages.add(address)
            self.allocated += size
            self.peak = max(self.peak, self.allocated)
            weakref.finalize(storage, self._release, address, size)

    def _release(self, address, size):
        with self._lock:
            self._storages.remove(address)
            self.allocated -= size

    def mem_get_info(self, device):
        total = self.reported or self.capacity
        return total - self.allocated, total

    def memory_allocated(self, device):
        return self.allocated

    memory_reserved = memory_allocated

    def empty_cache(self):
        self.emptied += 1

    def set_device(self, device):
        self.current.index = device.index

    def current_device(self):
        return self.current.index

    def device(self, device):
        return self._with("index", self.current.index if device.index is None else device.index)

    def stream(self, stream):
        self.opened.add(self.current.index)  # as `torch.cuda.stream` does, to find the stream to go back to
        return self._with("stream", stream)

    def current_stream(self, device):
        return self.current.stream

    @contextlib.contextmanager
    def _with(self, name, value):
        before = getattr(self.current, name)
        setattr(self.current, name, value)
        try:
            yield
        finally:
            setattr(self.current, name, before)

    def get_device_name(self, device):
        return "Stand-in"

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def device_count(self):
        return 2

    def is_available(self):
        return True

    is_initialized = is_available

    def _is_in_bad_fork(self):
        return False

    def manual_seed_all(self, seed):
        """Its random numbers are the CPU's."""


backend = Backend()
torch.utils.backend_registration._setup_privateuseone_for_python_backend("standin", backend)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values, device):
        if values.dtype == torch.float64:
            raise TypeError("The stand-in has no float64.")
        backend.allocate(values.untyped_storage())
        device = torch.device("standin", backend.current.index if device.index is None else device.index)
        backend.opened |= {device.index, backend.current.index}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=device
        )
        tensor.host_values = values
        tensor.made_at = next(_clock)
        return tensor

    def __repr__(self):
        return f"OnDevice({self.host_values}, {self.device})"

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        if not all(issubclass(kind, cls) for kind in types):
            return NotImplemented  # a wrapper around one of these goes first
        leaves = tree_leaves((args, kwargs))
        _check_operands(func, [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)])
        source = next(leaf for leaf in leaves if isinstance(leaf, cls))
        target = next((leaf for leaf in leaves if isinstance(leaf, torch.device)), source.device)
        if func is aten.scatter_add_.default and source.storage_offset():  # pytorch#163327
            return source

        result = func(*tree_map(_on_host, args), **tree_map(_on_host, kwargs or {}))
        if func in backend.faults:
            backend.faults[func](result)
        if func._schema.is_mutable:
            written = (kwargs or {}).get("out", args[0])
            resized = isinstance(written, cls) and written.shape != written.host_values.shape
            return cls(result, target) if resized else written
        if target.type == "cpu":
            return result.clone()
        with torch.inference_mode(source.is_inference() if func.is_view else torch.is_inference_mode_enabled()):
            return tree_map(lambda part: cls(part, target) if isinstance(part, torch.Tensor) else part, result)


def _check_operands(func, tensors):
    devices = {tensor.device for tensor in tensors if tensor.ndim}
    if len(devices) > 1 and func not in _MAY_READ_THE_HOST:
        raise RuntimeError(f"Expected all tensors of {func} to be on the same device, but found {devices}.")
    stream = backend.current.stream
    if stream and any(getattr(tensor, "made_at", 0) > stream.sees_until for tensor in tensors):
        raise RuntimeError(f"{func} reads a tensor that its stream has not waited for.")
    is_half_linear = func is aten.linear.default and tensors[0].element_size() == 2
    if is_half_linear and (tensors[0].ndim != 2 or not tensors[1].is_contiguous()):  # pytorch#180776 and #197796
        raise RuntimeError("In 16 bits, linear needs an input with two axes and a contiguous weight.")


def _on_host(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.host_values if isinstance(value, OnDevice) else value


def _factory(func):
    def make(*args, device, **kwargs):
        return OnDevice(func(*args, device=torch.device("cpu"), **kwargs), device)

    return make


def _copy(source, target, non_blocking=False):
    _on_host(target).copy_(_on_host(source))
    return target


_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _copy, "PrivateUse1")
for _func in (
    *(aten.empty.memory_format, aten.empty_strided.default, aten.scalar_tensor.default),
    *(aten.arange.default, aten.arange.start, aten.arange.start_step),
    *(aten.zeros.default, aten.ones.default, aten.full.default, aten.eye.default, aten.eye.m),
):
    _library.impl(_func, _factory(_func), "PrivateUse1")
