"""New training blocks from old ones. BHive has too few functions to learn x86 from."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from iced_x86 import Code, Instruction, MemoryOperand, OpKind, Register, RegisterExt

from konrul.embed.x86.allowlist import is_vector, names
from konrul.embed.x86.decode import MAX_STEPS, Skip, Step, decode, encode

_CODES = names(Code)
_OPERATORS = ("add", "sub", "mul", "div", "min", "max")


class Mutator:
    def __init__(self, parents: Sequence[Sequence[Step]], rng: Random) -> None:
        self._rng = rng
        self._parents = parents

    def mutant(self) -> list[Step]:
        rng = self._rng
        steps = list(rng.choice(self._parents))
        for _ in range(rng.randint(1, 4)):
            if not (targets := [k for k, step in enumerate(steps) if step.writes_vector]):
                break
            k = rng.choice(targets)
            match rng.choice(["delete", "cut", "splice", "operator", "operand", "operand"]):
                case "delete":
                    del steps[k]
                case "cut":
                    steps = rng.choice([steps[k:], steps[: k + 1]])
                case "splice":
                    donor = [step for step in rng.choice(self._parents) if step.writes_vector]
                    start = rng.randrange(len(donor))
                    steps[k:k] = donor[start : start + rng.randint(1, 6)]
                case "operator":
                    steps[k : k + 1] = _redecode(self._other_operator(steps[k]))
                case "operand":
                    donor_step = steps[rng.choice(targets)]
                    steps[k : k + 1] = _redecode(self._other_operand(steps[k], donor_step))
        if conversions := [k for k, step in enumerate(steps) if _integer_operand(step)]:
            k = rng.choice(conversions)
            steps[k:k] = _redecode(self._addition(steps[k])) if rng.random() < 0.5 else ()
        return steps[:MAX_STEPS]

    def _addition(self, conversion: Step) -> Instruction:
        """Give the integer operand a value of any magnitude. In most blocks it is 0."""
        value = self._rng.choice([-1, 1]) * int(2 ** (30 * self._rng.random() ** 2))
        register = _integer_operand(conversion)
        if self._rng.random() < 0.5:
            place = MemoryOperand(register, displ=value)
            return Instruction.create_reg_mem(Code.LEA_R64_M, register, place)
        codes = [Code.ADD_RM64_IMM32, Code.SUB_RM64_IMM32, Code.MOV_RM64_IMM32]
        return Instruction.create_reg_i32(self._rng.choice(codes), register, value)

    def _other_operator(self, step: Step) -> Instruction:
        instruction = step.instruction.copy()
        name = _CODES[instruction.code]
        for old in _OPERATORS:
            if old in name:
                new = name.replace(old, self._rng.choice(_OPERATORS)).upper()
                instruction.code = getattr(Code, new, instruction.code)
        return instruction

    def _other_operand(self, step: Step, donor: Step) -> Instruction:
        """Replace an operand, perhaps a load, by the register that `donor` writes."""
        instruction = step.instruction.copy()
        k = self._rng.randrange(instruction.op_count)
        kind = instruction.op_kind(k)
        old = instruction.op0_register if kind == OpKind.MEMORY else instruction.op_register(k)
        if kind in (OpKind.MEMORY, OpKind.REGISTER) and is_vector(old):
            number = RegisterExt.number(donor.writes[0].register)
            instruction.set_op_kind(k, OpKind.REGISTER)
            width = "YMM" if RegisterExt.is_ymm(old) else "XMM"
            instruction.set_op_register(k, getattr(Register, f"{width}{number}"))
        return instruction


def _integer_operand(step: Step) -> Register | None:
    """The general register that the step moves or converts into a vector register."""
    general = (read.register for read in step.reads if RegisterExt.is_gpr(read.register))
    return next(general, None) if step.writes_vector else None


def _redecode(instruction: Instruction) -> Sequence[Step]:
    """The changed instruction passes the allowlist again. One that x86 lacks is deleted."""
    try:
        steps = decode(encode(instruction))
    except ValueError:
        return ()
    return () if isinstance(steps, Skip) else steps
