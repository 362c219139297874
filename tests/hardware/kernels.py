"""Turns a form into a kernel.

A form is a mnemonic, which gets its operands from the instruction table, or any PTX statements, in
which `$TYPE` is a further input and `=TYPE` a further result. They may also use the registers
%word, %quad and %truth, and the addresses %global_cell and %shared_cell of 8 bytes of their own.
"""

import re
import struct
from dataclasses import dataclass

from driver import BLOCK_SIZE
from operands import FIRST_DIVERGENT_ROW, ROW_COUNT, bits_of, column
from table import with_operands

HEADER = ".version 8.8\n.target sm_90a\n.address_size 64\n"
OPERAND = re.compile(r"([$=])(\w+)")
UNTOUCHED = 0x55  # what a result holds in a lane that does not execute the form
PACKING = {8: "B", 16: "H", 32: "I", 64: "Q"}


@dataclass(frozen=True)
class Form:
    text: str
    needs_whole_warps: bool = False

    @property
    def statements(self) -> str:
        return self.text if " " in self.text else with_operands(self.text)

    def kinds(self, role: str) -> list[str]:
        return [kind for sign, kind in OPERAND.findall(self.statements) if sign == role]

    def inputs(self) -> list[tuple[str, int, bool]]:
        """For each input, the arguments of operands.column."""
        kinds = self.kinds("$")
        return [(kind, position, len(kinds) == 1) for position, kind in enumerate(kinds)]

    def result_size(self) -> int:
        return sum(ROW_COUNT * bits_of(kind) // 8 for kind in self.kinds("="))

    def rows(self, results: bytes) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Each row's inputs and results."""
        layout = "".join(f"{ROW_COUNT}{PACKING[bits_of(kind)]}" for kind in self.kinds("="))
        values = struct.unpack("<" + layout, results)
        inputs = [column(*key) for key in self.inputs()]
        return [(tuple(i[row] for i in inputs), values[row::ROW_COUNT]) for row in range(ROW_COUNT)]


def packed_column(kind: str, position: int, is_alone: bool) -> bytes:
    return struct.pack(f"<{ROW_COUNT}{PACKING[bits_of(kind)]}", *column(kind, position, is_alone))


def address(parameter: str, kind: str) -> str:
    size = bits_of(kind) // 8
    return f"ld.param.u64 %at, [{parameter}]; mad.wide.u32 %at, %row, {size}, %at;"


def read_input(name: str, kind: str) -> str:
    if kind == "pred":
        load = f".reg .pred %{name}; ld.global.b32 %word, [%at]; setp.ne.b32 %{name}, %word, 0;"
    else:
        load = f".reg .b{bits_of(kind)} %{name}; ld.global.b{bits_of(kind)} %{name}, [%at];"
    return f"{address(name, kind)} {load}"


def declare_result(name: str, kind: str) -> str:
    if kind == "pred":
        return f".reg .pred %{name}; and.b32 %word, %row, 2; setp.eq.u32 %{name}, %word, 0;"
    if kind == "b8":
        return f".reg .b8 %{name}; cvt.u8.u32 %{name}, {UNTOUCHED};"
    return f".reg .b{bits_of(kind)} %{name}; mov.b{bits_of(kind)} %{name}, {UNTOUCHED};"


def write_result(name: str, kind: str, offset: int) -> str:
    store = f"st.global.b{bits_of(kind)} [%at+{offset}],"
    if kind == "pred":
        return f"{address('results', kind)} selp.b32 %word, 1, 0, %{name}; {store} %word;"
    return f"{address('results', kind)} {store} %{name};"


def kernel(name: str, form: Form) -> str:
    """One line of PTX. The parameters are the results, the cells, and each input's column."""
    parameters = ["results", "cells"]
    before: list[str] = []
    after: list[str] = []
    offset = 0

    def register(match: re.Match[str]) -> str:
        nonlocal offset
        role, kind = match.groups()
        operand = f"operand{len(before)}"
        if role == "$":
            parameters.append(operand)
            before.append(read_input(operand, kind))
        else:
            before.append(declare_result(operand, kind))
            after.append(write_result(operand, kind, offset))
            offset += ROW_COUNT * bits_of(kind) // 8
        return f"%{operand}"

    statements = OPERAND.sub(register, form.statements)
    if "_cell" in statements:
        before += [
            f".reg .b64 %global_cell; {address('cells', 'b64')} mov.b64 %global_cell, %at;",
            f".reg .b32 %shared_cell; .shared .align 8 .b8 block_cells[{8 * BLOCK_SIZE}];",
            "mov.u32 %word, %tid.x; mov.u32 %shared_cell, block_cells;",
            "mad.lo.u32 %shared_cell, %word, 8, %shared_cell;",
        ]
    if not form.needs_whole_warps:
        before += [
            "mul.lo.u32 %word, %row, %row; rem.u32 %word, %word, 7; setp.lt.u32 %truth, %word, 2;",
            f"setp.ge.and.u32 %truth, %row, {FIRST_DIVERGENT_ROW}, %truth; @%truth bra DONE;",
        ]
    return " ".join(
        [
            f".visible .entry {name}({', '.join(f'.param .u64 {p}' for p in parameters)}) {{",
            ".reg .b32 %row, %word; .reg .b64 %at; .reg .b128 %quad; .reg .pred %truth;",
            "mov.u32 %row, %tid.x; mov.u32 %word, %ctaid.x;",
            f"mad.lo.u32 %row, %word, {BLOCK_SIZE}, %row;",
            *before,
            f"{statements}; DONE:",
            *after,
            "ret; }\n",
        ]
    )


def module(forms: list[Form]) -> str:
    return HEADER + "".join(kernel(f"form{at}", form) for at, form in enumerate(forms))
