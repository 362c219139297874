"""PyTorch. Its own CUDA operators are machine code or closed libraries.

So on the CPU engine its CPU operators do their work, unchecked, on copies of the tensors. Tensors
still live in device memory, where the kernels of Triton and of extensions are checked as usual.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import warnings
from collections.abc import Iterator
from typing import Any

from . import IS_CPU_ENGINE, private_cache

FOR_ANY_STREAM = 1  # cudaMemAttachGlobal
UNCHECKED = b"PyTorch's own operators run on the host, unchecked; --engine gpu runs the real ones"

# Operators that launch no kernel, besides views.
WITHOUT_KERNELS = {"empty", "empty_strided", "resize_", "set_", "is_set_to", "record_stream"}
# Those that do not read their first operand.
OVERWRITING = {"copy_", "fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_"}
OVERWRITING |= {"exponential_", "cauchy_", "geometric_", "log_normal_"}
# Those that pick or replace some elements of their operands, whose others may be unwritten.
SELECTING = {"index", "index_select", "gather", "take", "masked_select", "where", "tril", "triu"}
SELECTING |= {"_index_put_impl", "index_copy", "index_fill", "masked_fill", "masked_scatter"}
SELECTING |= {"put", "scatter", "cat", "flip", "roll"}


def prepare() -> None:
    os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    os.environ["PYTORCH_KERNEL_CACHE_PATH"] = private_cache("torch")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = private_cache("inductor")


def byte_runs(tensor: Any) -> Iterator[tuple[int, int]]:
    """The offset and size of each run of elements, so that the gaps of a view stay untouched."""
    length, steps = 1, []
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):  # noqa: B905
        if stride == length:
            length *= size
        elif stride:
            steps.append(range(0, stride * size, stride))
    for parts in itertools.product(*steps) if tensor.numel() else ():
        yield sum(parts) * tensor.element_size(), length * tensor.element_size()


def is_plain_copy(name: str, arguments: tuple[Any, ...]) -> bool:
    """On a GPU these are no kernels either, and their copies are checked here."""
    if name != "aten::copy_":
        return name == "aten::_local_scalar_dense"
    target, source = arguments[:2]
    is_alike = (target.dtype, target.shape) == (source.dtype, source.shape)
    return is_alike and target.is_contiguous() and source.is_contiguous()


def is_copy_within_device(target: Any, source: Any) -> bool:
    is_lazy = any(each.is_conj() or each.is_neg() for each in (target, source))
    return target.device == source.device and not is_lazy


def may_be_unwritten(name: str, operand: str, given: dict[str, Any]) -> bool:
    base = name.removeprefix("aten::").removesuffix("_")
    if base == "copy":
        return bool(given["self"].is_cuda and given["self"].dtype == given["src"].dtype)
    if base in SELECTING:
        computes = given.get("accumulate") or "reduce" in given
        return operand in ("self", "other", "tensors") and not computes
    return operand == "self" and base.startswith(("add", "badd")) and given.get("beta") == 0


class HostOperators:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.runtime = ctypes.CDLL("libcudart.so.13")
        self.copy = self.runtime.cudaMemcpyAsync
        self.copy.argtypes = [ctypes.c_size_t] * 3 + [ctypes.c_int, ctypes.c_size_t]
        self.count_unchecked = ctypes.CDLL("libcuda.so.1").warpsan_count_unchecked
        self.library = torch.library.Library("aten", "IMPL")

    def send(self, address: int, source: Any) -> None:
        """In the stream that the operator would have run in."""
        stream, by_address = self.torch.cuda.current_stream(), 4
        for offset, size in byte_runs(source):
            ends = (address + offset, source.data_ptr() + offset)
            self.torch.cuda.check_error(self.copy(*ends, size, by_address, stream.cuda_stream))

    def transfer(self, target: Any, source: Any) -> Any:
        """Between tensors of one layout."""
        self.send(target.data_ptr(), source)
        self.torch.cuda.current_stream().synchronize()
        return target

    def fetch_unwritten(self, target: Any, source: Any) -> Any:
        """By way of managed memory: a copy to there does not report unwritten bytes."""
        stage, size = ctypes.c_void_p(), target.untyped_storage().nbytes()
        if size:
            check, allocate = self.torch.cuda.check_error, self.runtime.cudaMallocManaged
            check(allocate(ctypes.byref(stage), ctypes.c_size_t(size), FOR_ANY_STREAM))
            self.send(stage.value or 0, source)
            self.torch.cuda.current_stream().synchronize()
            ctypes.memmove(target.data_ptr(), stage, size)
            check(self.runtime.cudaFree(stage))
        return target

    def like(self, tensor: Any, device: Any) -> Any:
        layout = (tensor.shape, tensor.stride())
        twin = self.torch.empty_strided(*layout, dtype=tensor.dtype, device=device)
        self.torch._C._set_conj(twin, tensor.is_conj())
        self.torch._C._set_neg(twin, tensor.is_neg())
        return twin

    def run(self, operator: Any, *arguments: Any, **named: Any) -> Any:
        torch, schema = self.torch, operator._schema
        if not is_plain_copy(schema.name, arguments):
            self.count_unchecked(schema.name.encode(), UNCHECKED)
        elif schema.name == "aten::copy_" and is_copy_within_device(*arguments[:2]):
            target, source = arguments[:2]
            if target.data_ptr() != source.data_ptr():
                self.send(target.data_ptr(), source)  # unwritten bytes stay so
            return target
        given = dict(zip((formal.name for formal in schema.arguments), arguments), **named)  # noqa: B905
        written: dict[int, tuple[Any, Any]] = {}
        devices = []

        def to_host(formal: Any, value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return [to_host(formal, each) for each in value]
            if isinstance(value, (torch.device, torch.Generator)):
                return torch.device("cpu") if isinstance(value, torch.device) else None
            if not isinstance(value, torch.Tensor) or not value.is_cuda:
                return value
            devices.append(value.device)
            twin = self.like(value, "cpu")
            is_written = formal.alias_info is not None and formal.alias_info.is_write
            if is_written:
                written[id(twin)] = (value, twin)
            overwrites = formal.kwarg_only or schema.name.removeprefix("aten::") in OVERWRITING
            if is_written and overwrites:
                return twin
            if may_be_unwritten(schema.name, formal.name, given):
                return self.fetch_unwritten(twin, value)
            return self.transfer(twin, value)

        def to_device(value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return type(value)(map(to_device, value))
            if not isinstance(value, torch.Tensor) or any(value is v for v in given.values()):
                return value
            if id(value) in written:
                return written[id(value)][0]
            return self.transfer(self.like(value, devices[0] if devices else "cuda"), value)

        twins = {f.name: to_host(f, given[f.name]) for f in schema.arguments if f.name in given}
        result = operator(*[twins.pop(f.name) for f in schema.arguments[: len(arguments)]], **twins)
        for tensor, twin in written.values():
            if tensor.shape != twin.shape:
                tensor.resize_(twin.shape).as_strided_(twin.shape, twin.stride())
            self.transfer(tensor, twin)
        return to_device(result)

    def implementation(self, operator: Any) -> Any:
        """Reports name the function that the user's line calls, so it has the operator's name."""

        def call(*arguments: Any, **named: Any) -> Any:
            return self.run(operator, *arguments, **named)

        call.__code__ = call.__code__.replace(co_name=operator._schema.name)
        return call

    def install(self) -> None:
        names = self.torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
        for qualified in {"aten::copy_", *names}:
            space, _, name = qualified.partition("::")
            base, _, overload = name.partition(".")
            if space != "aten" or base in WITHOUT_KERNELS:
                continue
            operator = getattr(getattr(self.torch.ops.aten, base), overload or "default")
            if not operator.is_view:
                self.library.impl(operator, self.implementation(operator), "CUDA")


installed: list[HostOperators] = []  # a library's operators go when it does


def patch_package(torch: Any) -> None:
    def replace_operators() -> None:
        installed.append(HostOperators(torch))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that kernels are overridden
            installed[0].install()

    if IS_CPU_ENGINE:
        torch.cuda._lazy_call(replace_operators)


PATCHES = {"torch": patch_package}
