"""Machine code to steps: allowed instructions, with what each one reads and writes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from iced_x86 import (
    Code,
    Decoder,
    Encoder,
    Instruction,
    InstructionInfoFactory,
    MemoryOperand,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

from konrul.embed.x86.allowlist import MNEMONICS, is_allowed, is_vector

MAX_STEPS = 4096

_READS = {OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
_WRITES = {OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}


class Skip(Enum):
    """Why a block is left out, in the order of the checks."""

    MALFORMED = "malformed"
    FORBIDDEN = "forbidden"
    FAULTING = "faulting"
    NO_ARITHMETIC = "without floating-point arithmetic"
    NOT_FINITE = "not finite"
    TOO_WIDE = "with too many inputs or outputs"


@dataclass(frozen=True)
class Access:
    """The low `size` bytes of a register, which goes by the name of its widest form."""

    register: Register
    size: int


@dataclass(frozen=True, eq=False)
class Step:
    """An instruction whose memory operand, if it has one, has lost its address."""

    instruction: Instruction
    mnemonic: str
    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    loads: bool
    stores: bool

    @property
    def writes_vector(self) -> bool:
        return any(is_vector(write.register) for write in self.writes)


def decode(code: bytes) -> tuple[Step, ...] | Skip:
    instructions = list(Decoder(64, code))
    if not instructions or any(instruction.is_invalid for instruction in instructions):
        return Skip.MALFORMED
    parts = [_steps(code[i.ip : i.next_ip]) for i in instructions]
    steps = tuple(step for part in parts for step in part)
    return steps if all(parts) and len(steps) <= MAX_STEPS else Skip.FORBIDDEN


def encode(instruction: Instruction) -> bytes:
    encoder = Encoder(64)
    encoder.encode(instruction, 0)
    return bytes(encoder.take_buffer())


@lru_cache(maxsize=1 << 16)
def _steps(code: bytes) -> tuple[Step, ...]:
    """The steps of one instruction, or none if it is forbidden."""
    instruction = Decoder(64, code).decode()
    if not is_allowed(instruction):
        return ()
    try:
        return tuple(_step(part) for part in _without_stack(instruction))
    except ValueError:  # It has no form that can be redirected, like `movabs`.
        return ()


def _without_stack(instruction: Instruction) -> list[Instruction]:
    if instruction.mnemonic not in (Mnemonic.PUSH, Mnemonic.POP):
        return [instruction]
    moved = MemoryOperand(Register.RSP, displ=instruction.stack_pointer_increment)
    parts = [Instruction.create_reg_mem(Code.LEA_R64_M, Register.RSP, moved)]
    if instruction.mnemonic == Mnemonic.POP and instruction.op0_kind == OpKind.REGISTER:
        top = MemoryOperand(Register.RSP)
        parts.append(Instruction.create_reg_mem(Code.MOV_R64_RM64, instruction.op0_register, top))
    return parts


def _step(instruction: Instruction) -> Step:
    operands = range(instruction.op_count)
    memory = [k for k in operands if instruction.op_kind(k) == OpKind.MEMORY]
    if instruction.mnemonic == Mnemonic.LEA:
        if instruction.is_ip_rel_memory_operand:  # The result would depend on where the code lies.
            instruction.memory_base = Register.NONE
    elif memory:
        _forget_address(instruction)
    encode(instruction)

    info = InstructionInfoFactory().info(instruction)
    used = [] if instruction.mnemonic == Mnemonic.VZEROUPPER else info.used_registers()
    return Step(
        instruction,
        MNEMONICS[instruction.mnemonic],
        reads=tuple(_access(u.register, instruction) for u in used if u.access in _READS),
        writes=tuple(_access(u.register, instruction) for u in used if u.access in _WRITES),
        loads=any(info.op_access(k) in _READS for k in memory),
        stores=any(info.op_access(k) in _WRITES for k in memory),
    )


def _forget_address(instruction: Instruction) -> None:
    instruction.segment_prefix = Register.NONE
    instruction.memory_base = Register.RIP
    instruction.memory_index = Register.NONE
    instruction.memory_index_scale = 1
    instruction.memory_displ_size = 8
    instruction.memory_displacement = 0


def _access(register: Register, instruction: Instruction) -> Access:
    # An AVX write clears the rest of the register, so iced-x86 reports all of it.
    named = instruction.op0_register if RegisterExt.is_zmm(register) else register
    return Access(RegisterExt.full_register(register), RegisterExt.size(named))
