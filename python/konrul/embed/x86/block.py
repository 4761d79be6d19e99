"""A block's signature: its live-in vector registers are inputs, and those it writes outputs.

Both are in order of first use, so renaming registers does not change the function.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from iced_x86 import EncodingKind, MemorySize, MemorySizeExt, Register

from konrul.embed.x86.allowlist import is_vector
from konrul.embed.x86.decode import Step

_ARITHMETIC = ("add", "sub", "mul", "div", "sqrt", "rsqrt", "rcp", "min", "max", "h", "dp", "f")
_YMM_BYTES = 32


@dataclass(frozen=True)
class Port:
    """Consecutive inputs or outputs: `lanes` of them, from number `first`."""

    first: int
    lanes: int


@dataclass(frozen=True, eq=False)
class Block:
    steps: tuple[Step, ...]
    lane_bytes: int
    inputs: tuple[tuple[Register, Port], ...]
    loads: tuple[tuple[int, Port], ...]  # The steps whose loads are further inputs, by position.
    outputs: tuple[tuple[Register, Port], ...]

    @staticmethod
    def of(steps: Sequence[Step], loads_are_inputs: bool = False) -> Block:
        # As in the paper, the first floating-point instruction sets the precision of all lanes.
        lane = next(filter(None, map(_lane_bytes, steps)), 4)
        live_in, written = _vector_registers(steps)
        loaded = [_float_load(step) if loads_are_inputs else 0 for step in steps]
        ports = _ports([*live_in.values(), *filter(None, loaded)], lane)
        positions = [k for k, size in enumerate(loaded) if size]
        return Block(
            tuple(steps),
            lane,
            inputs=tuple(zip(live_in, ports[: len(live_in)], strict=True)),
            loads=tuple(zip(positions, ports[len(live_in) :], strict=True)),
            outputs=tuple(zip(written, _ports(list(written.values()), lane), strict=True)),
        )

    @property
    def input_count(self) -> int:
        return sum(port.lanes for _, port in (*self.inputs, *self.loads))

    @property
    def output_count(self) -> int:
        return sum(port.lanes for _, port in self.outputs)

    @property
    def has_arithmetic(self) -> bool:
        return any(
            step.mnemonic.removeprefix("v").startswith(_ARITHMETIC) and _lane_bytes(step)
            for step in self.steps
        )


def _vector_registers(steps: Sequence[Step]) -> tuple[dict[Register, int], dict[Register, int]]:
    """How many bytes of each register are read before they are written, and written."""
    live_in: dict[Register, int] = {}
    written: dict[Register, int] = {}
    defined: dict[Register, int] = {}
    for step in steps:
        for read in step.reads:
            if is_vector(read.register) and read.size > defined.get(read.register, 0):
                live_in[read.register] = max(read.size, live_in.get(read.register, 0))
        for write in step.writes:
            if is_vector(write.register):
                written[write.register] = max(write.size, written.get(write.register, 0))
                clears_rest = step.instruction.encoding == EncodingKind.VEX
                size = _YMM_BYTES if clears_rest else write.size
                defined[write.register] = max(size, defined.get(write.register, 0))
    return live_in, written


def _lane_bytes(step: Step) -> int:
    """4 or 8 for an instruction on floats or doubles, otherwise 0."""
    name = step.mnemonic.removeprefix("v")
    if name.startswith("p") and not name.startswith("perm"):  # `pmaxsd` works on integers.
        return 0
    return 4 if name.endswith(("ss", "ps")) else 8 if name.endswith(("sd", "pd")) else 0


def _float_load(step: Step) -> int:
    """How many bytes of floating-point data the step loads."""
    size = step.instruction.memory_size
    floats = MemorySizeExt.element_type(size) in (MemorySize.FLOAT32, MemorySize.FLOAT64)
    return MemorySizeExt.size(size) if step.loads and floats else 0


def _ports(sizes: Sequence[int], lane_bytes: int) -> list[Port]:
    ports, first = [], 0
    for size in sizes:
        ports.append(Port(first, max(1, size // lane_bytes)))
        first += ports[-1].lanes
    return ports
