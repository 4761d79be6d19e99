"""Wraps a block in a loop over points: `void run(inputs, outputs, count, input_row_bytes)`.

The block may overwrite every register, so the loop keeps its state below the code, and reaches it
relative to the instruction pointer. So does the block: loads read zeros, and stores go to a sink.
"""

from __future__ import annotations

from collections.abc import Iterator

from iced_x86 import Code, Encoder, Instruction, MemoryOperand, Register, RegisterExt

from konrul.embed.x86.block import Block, Port
from konrul.embed.x86.decode import MAX_STEPS

SLOT_BYTES = 32
_ZEROS, _SINK, _SAVED, _LOADS = 0, SLOT_BYTES, 2 * SLOT_BYTES, 4096
ORIGIN = _LOADS + SLOT_BYTES * MAX_STEPS
"""Where the code must lie, in memory that starts as zeros."""

_GENERAL = [r for r in vars(Register).values() if isinstance(r, int) and RegisterExt.is_gpr64(r)]
_INPUTS, _OUTPUTS, _COUNT, _ROW = Register.RDI, Register.RSI, Register.RDX, Register.RCX


def _data(address: int) -> MemoryOperand:
    return MemoryOperand(Register.RIP, displ=address)


_SLOTS = [(register, _data(_SAVED + 8 * k)) for k, register in enumerate(_GENERAL)]
_SAVE = [Instruction.create_mem_reg(Code.MOV_RM64_R64, slot, r) for r, slot in _SLOTS]
_RESTORE = [Instruction.create_reg_mem(Code.MOV_R64_RM64, r, slot) for r, slot in _SLOTS]
_CLEAR = [Instruction.create_reg_reg(Code.SUB_R64_RM64, r, r) for r in _GENERAL]


def assemble(block: Block) -> bytes:
    encoder, address = Encoder(64), ORIGIN
    for instruction in _loop(block):
        address += encoder.encode(instruction, address)
    return bytes(encoder.take_buffer())


def _loop(block: Block) -> Iterator[Instruction]:
    yield from _read_inputs(block)
    yield from _SAVE
    yield from _CLEAR
    yield from _redirected(block)
    yield from _RESTORE
    for register, port in block.outputs:
        source, place = _operands(block, register, port, _OUTPUTS)
        wide = RegisterExt.is_ymm(source)
        code = Code.VEX_VMOVUPS_YMMM256_YMM if wide else Code.VEX_VMOVUPS_XMMM128_XMM
        yield Instruction.create_mem_reg(code, place, source)
    yield Instruction.create(Code.VEX_VZEROUPPER)
    row_bytes = block.output_count * block.lane_bytes
    yield Instruction.create_reg_i32(Code.ADD_RM64_IMM32, _OUTPUTS, row_bytes)
    yield Instruction.create_reg_reg(Code.ADD_R64_RM64, _INPUTS, _ROW)
    yield Instruction.create_reg(Code.DEC_RM64, _COUNT)
    yield Instruction.create_branch(Code.JNE_REL32_64, ORIGIN)
    yield Instruction.create(Code.RETNQ)


def _read_inputs(block: Block) -> Iterator[Instruction]:
    for position, port in block.loads:
        # A load may need alignment, so it gets a slot, filled whole whatever the load's size.
        place = MemoryOperand(_INPUTS, displ=port.first * block.lane_bytes)
        slot = _data(_LOADS + SLOT_BYTES * position)
        yield Instruction.create_reg_mem(Code.VEX_VMOVUPS_YMM_YMMM256, Register.YMM0, place)
        yield Instruction.create_mem_reg(Code.VEX_VMOVUPS_YMMM256_YMM, slot, Register.YMM0)
    yield Instruction.create(Code.VEX_VZEROALL)
    for register, port in block.inputs:
        target, place = _operands(block, register, port, _INPUTS)
        wide = RegisterExt.is_ymm(target)
        code = Code.VEX_VMOVUPS_YMM_YMMM256 if wide else Code.VEX_VMOVUPS_XMM_XMMM128
        yield Instruction.create_reg_mem(code, target, place)


def _redirected(block: Block) -> Iterator[Instruction]:
    inputs = {position for position, _ in block.loads}
    for position, step in enumerate(block.steps):
        if step.loads and step.stores:  # Only integer instructions do both.
            yield Instruction.create_mem_i32(Code.MOV_RM64_IMM32, _data(_SINK), 0)
        instruction = step.instruction.copy()
        if step.stores:
            instruction.memory_displacement = _SINK
        elif step.loads:
            slot = _LOADS + SLOT_BYTES * position
            instruction.memory_displacement = slot if position in inputs else _ZEROS
        yield instruction


def _operands(
    block: Block, register: Register, port: Port, row: Register
) -> tuple[Register, MemoryOperand]:
    """The register at the port's width, and the port's place in a row."""
    name = "XMM" if port.lanes * block.lane_bytes == 16 else "YMM"
    place = MemoryOperand(row, displ=port.first * block.lane_bytes)
    return getattr(Register, f"{name}{RegisterExt.number(register)}"), place
