"""Where a listing's values come from: its loops, and what its phis choose between."""

from __future__ import annotations

from konrul.frontend.listing import Instruction, Listing, Literal, Loop, Operand


class Flow:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._instructions = {i.register: i for block in listing.blocks for i in block}
        self._blocks = {i.register: at for at, block in enumerate(listing.blocks) for i in block}
        self._predecessors: dict[int, list[int]] = {}
        for at, block in enumerate(listing.blocks):
            for successor in block[-1].blocks:
                self._predecessors.setdefault(successor, []).append(at)

    def definition(self, operand: Operand) -> Instruction | None:
        return self._instructions.get(operand) if isinstance(operand, int) else None

    def type(self, operand: Operand) -> str:
        if isinstance(operand, int):
            made = self.definition(operand)
            return made.type if made else self.listing.arguments[operand]
        return operand.type if isinstance(operand, Literal) else "ptr"

    def block(self, instruction: Instruction) -> int:
        return self._blocks[instruction.register]

    def loops_around(self, block: int) -> list[Loop]:
        """The outermost first."""
        return [loop for loop in self.listing.loops.values() if block in loop.blocks]

    def carrier(self, instruction: Instruction) -> Loop | None:
        """The loop that carries this value, if it is a phi at the head of one."""
        return self.listing.loops.get(self.block(instruction)) if instruction.op == "phi" else None

    def first_and_next(self, phi: Instruction) -> tuple[Operand, Operand]:
        ways = sorted(zip(phi.blocks, phi.operands, strict=True), key=lambda way: way[0])
        return ways[0][1], ways[-1][1]

    def tests_last(self, loop: Loop) -> bool:
        return len(self.listing.blocks[max(self._predecessors[loop.header])][-1].blocks) > 1

    def exit_test(self, loop: Loop) -> Instruction | None:
        for block in sorted(loop.blocks):
            branch = self.listing.blocks[block][-1]
            if not loop.blocks.issuperset(branch.blocks):
                return self.definition(branch.operands[0])
        return None

    def choice(self, phi: Instruction) -> tuple[Operand, Operand, Operand] | None:
        """The condition and the two arms, if the phi ends a plain `?:`."""
        blocks = self.listing.blocks
        heads = {b if len(blocks[b][-1].blocks) > 1 else self._before(b) for b in phi.blocks}
        head = heads.pop()
        if heads or len(phi.blocks) != 2 or len((branch := blocks[head][-1]).blocks) != 2:
            return None
        taken = head if branch.blocks[0] == self.block(phi) else branch.blocks[0]
        then, otherwise = phi.operands if phi.blocks[0] == taken else phi.operands[::-1]
        return branch.operands[0], then, otherwise

    def _before(self, block: int) -> int:
        return self._predecessors.get(block, [block])[0]


def main_path(phi: Instruction) -> Operand:
    """Where paths join, the value computed last: the others are usually early exits."""
    return max(phi.operands, key=lambda operand: operand if isinstance(operand, int) else -1)


def bits_of(ir_type: str) -> int:
    return int(ir_type[1:]) if ir_type[1:].isdigit() else 32 if ir_type == "float" else 64


def signed(literal: Literal) -> int:
    half = 1 << bits_of(literal.type) - 1
    return ((literal.bits or 0) + half) % (2 * half) - half
