"""Compiles a check of each index into Numba's kernels. src/check/numba.c reports one that fails."""

from __future__ import annotations

import os
from typing import Any

# Not a branch: one that parted a product from its sum would have them rounded twice. It is short
# because the compiler does not unroll a loop with much assembly.
LOAD = (
    "{{ .reg .pred %bad; .reg .b16 {0}; setp.ne.u32 %bad, $0, 0; @%bad ld.global.u8 {0}, [$1]; }}"
)


def name_of(variable: Any) -> str:
    """As the user wrote it; empty for a temporary, or if PTX cannot spell it."""
    name: str = getattr(variable, "name", "").partition(".")[0]
    return name if name.isidentifier() and name.isascii() else ""


def subscript_of(instruction: Any) -> tuple[str, Any, Any]:
    """The action, and the variables that hold the array and the index; None if there are none."""
    kind = type(instruction).__name__
    if kind == "SetItem":
        return "write", instruction.target, instruction.index
    if kind == "StaticSetItem":
        return "write", instruction.target, instruction.index_var
    source: Any = instruction.value if kind == "Assign" else None
    operation = getattr(source, "op", None)
    if operation in ("getitem", "static_getitem"):
        return "read", source.value, source.index if operation == "getitem" else source.index_var
    return "", None, None


def add_check(builder: Any, index: Any, size: Any, is_signed: bool, register: str) -> None:
    """A signed index may count from the end. src/check/numba.c says what the address means."""
    from llvmlite import ir  # type: ignore[import-not-found]

    number, word = index.type, ir.IntType(32)
    distance = builder.xor(index, builder.ashr(index, number(63))) if is_signed else index
    is_bad = builder.icmp_unsigned(">=", distance, size)
    fits = builder.icmp_unsigned("<", builder.or_(distance, size), number(2**31))
    both = builder.or_(builder.shl(size, number(32)), builder.and_(index, number(2**32 - 1)))
    address = builder.or_(builder.select(fits, both, number(0)), number(-(2**63)))
    signature = ir.FunctionType(ir.VoidType(), [word, number])
    operands = [builder.zext(is_bad, word), address]
    builder.asm(signature, LOAD.format(register), "r,l", operands, side_effect=True)


def check_indices(lowering: Any) -> None:
    lower_inst, package = lowering.Lower.lower_inst, os.path.dirname(lowering.__file__)
    types = lowering.types
    plain_arrays = (types.Array, types.NestedArray)  # a subclass may index in its own way

    def axes_of(lower: Any, action: str, array: Any, index: Any) -> list[tuple[Any, Any, bool]]:
        """Each index, size and signedness. None where only a view or a record's address is made."""
        array_type, index_type = lower.typeof(array.name), lower.typeof(index.name)
        is_tuple = isinstance(index_type, types.BaseTuple)
        index_types = list(index_type) if is_tuple else [index_type]
        if (
            type(array_type) not in plain_arrays
            or (action == "read" and isinstance(array_type.dtype, types.Record))
            or len(index_types) != array_type.ndim
            or not all(isinstance(each, types.Integer) for each in index_types)
        ):
            return []
        context, builder, value = lower.context, lower.builder, lower.loadvar(index.name)
        shape = context.make_array(array_type)(context, builder, lower.loadvar(array.name)).shape
        axes = []
        for axis, each in enumerate(index_types):
            part = builder.extract_value(value, axis) if is_tuple else value
            position = context.cast(builder, part, each, types.intp)
            axes.append((position, builder.extract_value(shape, axis), each.signed))
        return axes

    def lower_and_check(self: Any, instruction: Any) -> None:
        """The check follows the access, whose own report says more if it leaves the allocation."""
        action, array, index = subscript_of(instruction)
        is_checked = index is not None and not instruction.loc.filename.startswith(package)
        axes = axes_of(self, action, array, index) if is_checked else []
        lower_inst(self, instruction)
        for number, axis in enumerate(axes):
            add_check(self.builder, *axis, f"%warpsan_{action}_{number}_{name_of(array)}")

    lowering.Lower.lower_inst = lower_and_check
