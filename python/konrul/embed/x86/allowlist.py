"""The instructions that may run natively.

None of them jumps, calls the system, changes a mode, or touches memory other than through its
one memory operand or the stack, both of which are redirected.
"""

from __future__ import annotations

from types import ModuleType

from iced_x86 import CpuidFeature, Instruction, Mnemonic, OpKind, Register, RegisterExt


def names(constants: ModuleType) -> dict[int, str]:
    """The names of one of iced-x86's enumerations, which are modules of integers."""
    return {v: name.lower() for name, v in vars(constants).items() if isinstance(v, int)}


MNEMONICS = names(Mnemonic)

_CONDITIONS = "a ae b be e g ge l le ne no np ns o p s"
_SCALAR = """
    adc add and andn bsf bsr bswap cbw cdq cdqe cmp cmpxchg cqo cwd cwde dec div idiv imul inc lea
    lzcnt mov movsx movsxd movzx mul neg nop not or pop popcnt prefetchnta prefetcht0 prefetcht1
    prefetcht2 prefetchw push rol ror rorx sar sarx sbb shl shld shlx shr shrd shrx sub test tzcnt
    vzeroupper xadd xchg xor
"""
_SCALAR_MNEMONICS = {
    *_SCALAR.split(),
    *(stem + condition for stem in ("cmov", "set") for condition in _CONDITIONS.split()),
}
_VECTOR_FEATURES = {
    CpuidFeature.SSE,
    CpuidFeature.SSE2,
    CpuidFeature.SSE3,
    CpuidFeature.SSSE3,
    CpuidFeature.SSE4_1,
    CpuidFeature.AVX,
    CpuidFeature.AVX2,
    CpuidFeature.FMA,
    CpuidFeature.F16C,
}


def is_vector(register: Register) -> bool:
    return bool(RegisterExt.is_vector_register(register))


def is_allowed(instruction: Instruction) -> bool:
    operands = range(instruction.op_count)
    kinds = [instruction.op_kind(k) for k in operands]
    registers = [instruction.op_register(k) for k in operands if kinds[k] == OpKind.REGISTER]
    if not all(RegisterExt.is_gpr(register) or is_vector(register) for register in registers):
        return False
    if MNEMONICS[instruction.mnemonic] in _SCALAR_MNEMONICS:
        return True
    return (
        any(map(is_vector, registers))
        and _VECTOR_FEATURES.issuperset(instruction.cpuid_features())
        # A gather or `maskmovdqu` forms addresses that no operand can redirect.
        and not instruction.is_vsib
        and not {OpKind.MEMORY_SEG_RDI, OpKind.MEMORY_SEG_EDI}.intersection(kinds)
    )
