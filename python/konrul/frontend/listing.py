"""A function's IR, in the plain form that `konrul_pass/Listing.cpp` writes out."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from konrul.einsum.types import Type
from konrul.errors import Position, Refusal
from konrul.frontend.ctype import CType, Kind, read_types

# C calls these when both parts of a complex product are NaN, to look for a lost infinity.
_RECOVERIES = ("__mulsc3", "__muldc3")


@dataclass(frozen=True)
class Variable:
    name: str
    type: CType


@dataclass(frozen=True)
class Literal:
    """A constant's bit pattern, with None where it is undefined."""

    type: str
    bits: int | None


@dataclass(frozen=True)
class Global:
    symbol: str
    variable: Variable
    is_static_local: bool
    contents: bytes | None  # of a constant


@dataclass(frozen=True)
class GlobalAddress:
    base: Global
    offset: int


@dataclass(frozen=True)
class Unsupported:
    """A constant of a kind that no lift can use."""

    type: str


Register = int  # the arguments come first, and then the instructions
Operand = Register | Literal | GlobalAddress | Unsupported


@dataclass(frozen=True)
class Instruction:
    """`op` is LLVM's opcode. A call that reports an error is `fail`; one not inlined, `recurse`."""

    register: Register
    op: str
    type: str
    operands: tuple[Operand, ...]
    position: Position | None
    detail: str  # a comparison's predicate, or a callee
    blocks: tuple[int, ...]  # a branch's successors, or a phi's predecessors
    scales: tuple[int, ...]  # bytes, for each index of an address or each element of an alloca
    variable: Variable | None
    nsw: bool
    fast_math: bool
    volatile: bool


@dataclass(frozen=True)
class Loop:
    header: int
    blocks: frozenset[int]
    position: Position | None


@dataclass(frozen=True, eq=False)
class Listing:
    """Blocks are in reverse postorder, so only a loop's way back leads to an earlier one."""

    name: str
    position: Position
    parameters: tuple[Variable, ...]
    arguments: tuple[str, ...]  # the IR type of each parameter
    returns: CType
    blocks: tuple[tuple[Instruction, ...], ...]
    loops: Mapping[int, Loop]  # by header
    globals: tuple[Global, ...]
    # A struct or a complex number is returned through a pointer, which is the last parameter.
    record: Variable | None = None

    @cached_property
    def doomed(self) -> frozenset[int]:
        """The blocks from which every path ends in an error, or mends a complex product."""
        found: set[int] = set()
        for number, block in reversed(list(enumerate(self.blocks))):
            stops = any(i.op in ("fail", "unreachable") or i.detail in _RECOVERIES for i in block)
            if stops or (block[-1].blocks and found.issuperset(block[-1].blocks)):
                found.add(number)
        return frozenset(found)

    @cached_property
    def uses(self) -> dict[Register, list[tuple[int, str]]]:
        """The block and the opcode of each instruction that uses a register.

        A phi counts as being in the block that its value comes from, or its own if that is later.
        """
        found: dict[Register, list[tuple[int, str]]] = {}
        for number, block in enumerate(self.blocks):
            for instruction in block:
                for at, operand in enumerate(instruction.operands):
                    where = (
                        max(number, instruction.blocks[at]) if instruction.op == "phi" else number
                    )
                    if isinstance(operand, int):
                        found.setdefault(operand, []).append((where, instruction.op))
        return found

    @cached_property
    def vectors(self) -> tuple[str, ...]:
        """The path of each vector and span that the parameters lead to."""
        found = []
        pending: list[tuple[str, CType, tuple[CType, ...]]] = [
            (p.name, p.type, ()) for p in self.parameters
        ]
        for name, ctype, around in pending:
            ctype = ctype.of if ctype.kind is Kind.POINTER else ctype
            if ctype.kind in (Kind.VECTOR, Kind.SPAN):
                found.append(name)
            elif ctype not in around and len(around) < 3:
                pending += [(f"{name}.{f.name}", f.type, (*around, ctype)) for f in ctype.fields]
        return tuple(found)

    def phis(self, block: int) -> list[Instruction]:
        return [instruction for instruction in self.blocks[block] if instruction.op == "phi"]

    def is_innermost(self, loop: Loop) -> bool:
        return not any(header in loop.blocks for header in self.loops if header != loop.header)


def _external(symbol: str, ir_type: str) -> Variable:
    """A global that is only declared has no debug information, so its signedness is a guess."""
    name = symbol.replace(".", "_")
    known = {"float": Type.F32, "double": Type.F64, **{str(kind): kind for kind in Type}}
    if kind := known.get(ir_type):
        return Variable(name, CType(Kind.NUMBER, kind.size, kind))
    if ir_type != "ptr":
        return Variable(name, CType(Kind.VOID if ir_type.startswith("[") else Kind.OPAQUE))
    pointer = CType(Kind.POINTER, 8)
    pointer.of = CType(Kind.VOID)
    return Variable(name, pointer)


def result_name(taken: Collection[str]) -> str:
    name = "result"
    while name in taken:
        name += "_"
    return name


def read_listing(text: str, name: str, position: Position) -> Listing:
    data = json.loads(text)
    types = read_types(data["types"])

    def variable(row: Any) -> Variable | None:
        return Variable(row[0], types[row[1]]) if row else None

    def located(row: Any) -> Position | None:
        return Position(*row) if row else None

    globals_ = {
        symbol: Global(
            symbol,
            variable(row.get("variable")) or _external(symbol, row["type"]),
            row.get("static_local", False),
            bytes(row["bytes"]) if "bytes" in row else None,
        )
        for symbol, row in data["globals"].items()
    }

    def operand(row: Any) -> Operand:
        if isinstance(row, int):
            return row
        if "global" in row:
            return GlobalAddress(globals_[row["global"]], row["offset"])
        known = "bits" in row or "undefined" in row
        return Literal(row["type"], row.get("bits")) if known else Unsupported(row["type"])

    def instruction(row: Any) -> Instruction:
        return Instruction(
            row["id"],
            row["op"],
            row["type"],
            tuple(map(operand, row["operands"])),
            located(row["position"]),
            row.get("detail", ""),
            tuple(row.get("blocks", ())),
            tuple(row.get("scales", ())),
            variable(row.get("variable")),
            "nsw" in row,
            "fast_math" in row,
            "volatile" in row,
        )

    parameters = [known for known in map(variable, data["parameters"]) if known]
    parameters = [Variable(p.name or f"unnamed{at}", p.type) for at, p in enumerate(parameters)]
    returns, record = types[data["returns"]], None
    if data["returns_record"]:
        taken = {v.name for v in (*parameters, *(g.variable for g in globals_.values()))}
        pointer = CType(Kind.POINTER, 8)
        pointer.of = returns = CType(
            Kind.STRUCT, returns.size, None, returns.fields, returns.has_others
        )
        parameters.append(record := Variable(result_name(taken), pointer))
    if len(parameters) != len(data["arguments"]):
        raise Refusal("it returns an object, or its parameters lack debug information", position)
    if not data["reducible"]:
        raise Refusal("it jumps into the middle of a loop", position)
    loops = [
        Loop(row["blocks"][0], frozenset(row["blocks"]), located(row["position"]))
        for row in data["loops"]
    ]
    return Listing(
        name,
        position,
        tuple(parameters),
        tuple(data["arguments"]),
        returns,
        tuple(tuple(map(instruction, block)) for block in data["blocks"]),
        {loop.header: loop for loop in loops},
        tuple(globals_.values()),
        record,
    )
