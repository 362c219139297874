"""Reads the project's tables of PTX instructions and types."""

import re
from dataclasses import dataclass
from pathlib import Path

TABLES = Path(__file__).resolve().parents[2] / "src" / "ptx"


@dataclass(frozen=True)
class Row:
    operands: str
    family: str


ROWS = {
    name: Row("".join(re.findall(r'"(.*?)"', operands)), family)
    for name, operands, family in re.findall(
        r'\.name = "([^"]+)",\s*\.operands =(.*?)\.family = (\w+)',
        (TABLES / "instructions.def").read_text(),
        re.DOTALL,
    )
}

TYPE_BITS = {
    name: int(bits)
    for name, bits in re.findall(r'"(\w+)", (\d+),', (TABLES / "types.def").read_text())
}


def opcode_of(mnemonic: str) -> str:
    """The longest name in the table that the mnemonic starts with."""
    while mnemonic and mnemonic not in ROWS:
        mnemonic = mnemonic.rpartition(".")[0]
    return mnemonic


def with_operands(mnemonic: str) -> str:
    """The instruction with the operands of its row's last form, optional ones left out."""
    suffixes = mnemonic.split(".")
    types = {f"T{at}": name for at, name in enumerate(s for s in suffixes if s in TYPE_BITS)}
    first = types["T0"]
    types["W"] = f"{first[0]}{2 * TYPE_BITS[first]}" if "wide" in suffixes else first
    operands = []
    for word in ROWS[opcode_of(mnemonic)].operands.split(";")[-1].split():
        word, optional, modifiers = word.partition("?")
        if not optional or set(modifiers.split("/")) & set(suffixes):
            name = word.strip("=!*~^|.")
            operands.append(("=" if word[0] == "=" else "$") + types.get(name, name))
    return f"{mnemonic} {', '.join(operands)}"
