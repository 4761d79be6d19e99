"""A block's text as the model reads it: a line of words for each live instruction.

Register names say nothing of behaviour, so an operand is written as the input that it holds, or as
a reference to the line that computed it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from iced_x86 import EncodingKind, OpKind, Register

from konrul.embed.x86.allowlist import is_vector
from konrul.embed.x86.block import Block, Port
from konrul.embed.x86.decode import Step

_FLAGS = Register.NONE


@dataclass(frozen=True)
class Line:
    words: tuple[str, ...]
    sources: tuple[int | None, ...]  # For each register read, the line that wrote it.
    output: Port | None = None


def lines(block: Block) -> tuple[Line, ...]:
    inputs, loads = dict(block.inputs), dict(block.loads)
    writer: dict[Register, int] = {}
    text: list[Line] = []
    for position, step in enumerate(block.steps):
        reads = [read.register for read in step.reads]
        reads += [_FLAGS] * bool(step.instruction.rflags_read)
        words = [f"lanes:{block.lane_bytes}", *_operation(step, loads.get(position))]
        for k, register in enumerate(reads):
            if register in inputs and register not in writer:
                words += [f"{k}:input", f"{k}:input{inputs[register].first}"]
            else:
                origin = "computed" if register in writer else "initial"
                words.append(f"{k}:{origin}-{'vector' if is_vector(register) else 'integer'}")
            words += [f"{k}={j}" for j in range(k) if reads[j] == register]
        text.append(Line(tuple(words), tuple(writer.get(register) for register in reads)))
        writer.update((write.register, position) for write in step.writes)
        if step.instruction.rflags_modified:
            writer[_FLAGS] = position
    for register, port in block.outputs:
        text[writer[register]] = replace(text[writer[register]], output=port)
    return _live(text)


def _operation(step: Step, loaded: Port | None) -> Iterator[str]:
    instruction = step.instruction
    name = step.mnemonic
    if instruction.encoding == EncodingKind.VEX:
        name = name.removeprefix("v")
        yield "vex"
    # The stem and the suffix let a rare mnemonic learn from its relatives.
    yield from (name, f"{name[:-2]}-", f"-{name[-2:]}")
    yield from (f"bytes:{write.size}" for write in step.writes)
    if step.loads:
        yield from (f"memory:{name}", "memory" if loaded is None else f"load{loaded.first}")
    for k in range(instruction.op_count):
        if OpKind.IMMEDIATE8 <= instruction.op_kind(k) <= OpKind.IMMEDIATE32TO64:
            yield from _constant(instruction.immediate(k))
    if name == "lea":
        yield from _constant(instruction.memory_displacement)


def _constant(bits: int) -> tuple[str, ...]:
    """Most constants are rare, so their order of magnitude is spelled out too."""
    value = (bits + 2**31) % 2**32 - 2**31 if bits >> 32 in (0, 2**32 - 1) else bits
    magnitude = abs(value).bit_length()
    return (f"${value}", f"bits:{magnitude}", *(f"bits>{k}" for k in (0, 3, 9) if magnitude > k))


def _live(text: list[Line]) -> tuple[Line, ...]:
    """Drop the lines that no output depends on."""
    live = {k for k, line in enumerate(text) if line.output}
    for k in reversed(range(len(text))):
        if k in live:
            live.update(source for source in text[k].sources if source is not None)
    number: dict[int | None, int] = {old: new for new, old in enumerate(sorted(live))}
    return tuple(
        replace(text[k], sources=tuple(number.get(source) for source in text[k].sources))
        for k in sorted(live)
    )
