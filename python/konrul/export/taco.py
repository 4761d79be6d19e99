"""TACO's index notation, for programs that are sums and products over whole dense tensors."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.expr import ZERO, Apply, Const, Expr, Index, Load, Op, Range, Reduce, Scalar
from konrul.einsum.program import Accumulate, Assign, Holds, Program, Return, Statement
from konrul.einsum.text import show_precondition
from konrul.errors import Refusal
from konrul.export.names import Names
from konrul.export.plan.products import factors
from konrul.export.plan.shapes import Shaped, shaped
from konrul.export.wording import shortest

_RANKS = {Op.ADD: 1, Op.SUB: 1, Op.MUL: 2, Op.DIV: 2}


def module(programs: Sequence[Program], target: str) -> str:
    return "\n".join(_Notation(shaped(program)).text() for program in programs)


def _is_operand(node: Expr) -> bool:
    return isinstance(node, Load | Scalar | Const)


def _cannot(what: str) -> Refusal:
    return Refusal(f"TACO's index notation cannot express {what}")


class _Notation:
    def __init__(self, layout: Shaped) -> None:
        self.layout, self.names = layout, Names({"sum"})
        self.spellings: dict[object, str] = {}

    def spell(self, thing: object, wish: str) -> str:
        if thing not in self.spellings:
            self.spellings[thing] = self.names.fresh(wish)
        return self.spellings[thing]

    def text(self) -> str:
        program = self.layout.program
        conditions = (show_precondition(p) for p in program.preconditions if isinstance(p, Holds))
        lines = [f"# {program.signature.name}", *(f"# requires {text}" for text in conditions)]
        return "".join(f"{line}\n" for line in (*lines, *map(self.statement, program.body)))

    def statement(self, statement: Statement) -> str:
        match statement:
            case Return(value):
                return f"{self.spell(None, 'result')} = {self.top(value, ())}"
            case Assign(target, value, ranges, guard) | Accumulate(target, value, ranges, guard):
                if not self.layout.overwrites(Assign(target, value, ranges, guard)):
                    raise _cannot(f"a write to only a part of {target.array.name}")
                sign = "+=" if isinstance(statement, Accumulate) else "="
                match value:
                    case Apply(Op.ADD, (old, rest)) if old is target and sign == "=":
                        sign, value = "+=", rest
                if target.array in value.free:
                    raise _cannot(f"a statement that reads its own output, {target.array.name}")
                return f"{self.expr(target, ranges)} {sign} {self.top(value, ranges)}"
        raise _cannot("a branch or a sequential loop")

    def top(self, value: Expr, ranges: Sequence[Range]) -> str:
        """TACO sums a product over the indices that the left side lacks."""
        match value:
            case Reduce(Op.ADD, inner, body) if all(map(_is_operand, factors(body))):
                self.expr(value, ranges)
                return self.expr(body, (*ranges, *inner))
        return self.expr(value, ranges)

    def expr(self, node: Expr, ranges: Sequence[Range], need: int = 0) -> str:
        match node:
            case Const(value, kind) if 0 <= value < float("inf"):
                return repr(shortest(value, kind))
            case Const(value, kind) if -float("inf") < value < 0:
                return f"(-{shortest(-value, kind)!r})"
            case Scalar(name):
                return self.spell(node, name)
            case Load(array, subscripts):
                name = self.spell(array, array.name)
                return f"{name}({','.join(self.indices(node, ranges))})" if subscripts else name
            case Reduce(Op.ADD, inner, body) if all(r.index in body.free for r in inner):
                text = self.expr(body, (*ranges, *inner))
                for r in reversed(inner):
                    text = f"sum({self.spell(r.index, r.index.name)}, {text})"
                return text
            case Apply(Op.NEG, (inner_value,)):
                return f"(-{self.expr(inner_value, ranges, 3)})"
            case Apply(op, (left, right), kind) if op in _RANKS and (
                kind.is_float or kind.bits >= 32
            ):
                rank = _RANKS[op]
                sides = self.expr(left, ranges, rank), self.expr(right, ranges, rank + 1)
                text = f" {op.value} ".join(sides)
                return text if rank >= need else f"({text})"
            case Apply(Op.CAST):
                raise _cannot("a conversion between types")
        raise _cannot("anything but +, -, *, / and sums")

    def indices(self, load: Load, ranges: Sequence[Range]) -> list[str]:
        whole = {(r.index, r.stop) for r in ranges if r.start is ZERO}
        axes = list(
            zip((s.atom for s in load.subscripts), self.layout.shapes[load.array], strict=True)
        )
        if not whole.issuperset(axes) or len(set(axes)) < len(axes):
            raise _cannot(f"the subscripts of {load.array.name}: they are not plain")
        return [self.spell(index, index.name) for index, _ in axes if isinstance(index, Index)]
