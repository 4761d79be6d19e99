"""Expressions as C. What is shared gets a name, and what a loop does not change moves out of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeGuard

from konrul.einsum import build
from konrul.einsum.expr import (
    COMPARISONS,
    Apply,
    Array,
    Call,
    Const,
    Expr,
    Index,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
    walk,
)
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type
from konrul.export.c.accumulators import Accumulator
from konrul.export.c.blocks import Block
from konrul.export.c.order import is_short
from konrul.export.c.syntax import TYPES, Text, call, cast, infix, literal, prefix, ternary
from konrul.export.names import Names
from konrul.export.plan.bounds import interval, never_wraps
from konrul.export.plan.contract import Shortcut
from konrul.export.plan.domains import Domain, coalesced, is_box
from konrul.export.plan.products import in_memory_order
from konrul.export.wording import comparison

_VECTOR_MATH = {
    ("sqrt", Type.F32),
    ("sqrt", Type.F64),
    ("exp", Type.F32),
    ("exp", Type.F64),
    ("tanh", Type.F32),
}
_TOTALS = {Op.ADD: "sum", Op.MUL: "product", Op.MIN: "best", Op.MAX: "best"}
_RING = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.SHL)


@dataclass(frozen=True, eq=False)
class Row(Expr):
    """A pointer from a table of rows, which no statement changes."""

    array: Array
    row: Poly
    type = Type.INT

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.row,)


class Printer:
    def __init__(self, names: Names, spellings: Mapping[object, str], vector_math: bool) -> None:
        self.names, self.spellings, self.vector_math = names, spellings, vector_math
        self.positive: Collection[Poly] = ()  # extents that are known to be above zero
        self.shared: set[Expr] = set()
        self.wide = False  # whether polynomials may outgrow 64 bits
        self.counters: dict[Index, str] = {}

    def share(self, *roots: Expr) -> None:
        self.shared = _repeated(roots)

    def counter(self, index: Index) -> str:
        if index not in self.counters:
            self.counters[index] = self.names.fresh(index.name)
        return self.counters[index]

    def array(self, array: Array) -> str:
        return self.spellings.get(array, array.name)

    def __call__(self, expr: Expr, block: Block) -> Text:
        if known := block.find(expr):
            return known
        if isinstance(expr, Const | Scalar | NotNull | Index | Poly):
            return self.compute(expr, block)
        home = block.home(expr)
        text = self.compute(expr, home)
        if (home is not block or expr in self.shared) and not text.source.isidentifier():
            name = self.names.fresh(f"{expr.array.name}_value" if isinstance(expr, Load) else "t")
            declared = "__auto_type" if isinstance(expr, Row) else self.type(expr)
            home.lines.append(f"const {declared} {name} = {text};")
            text = Text(name)
        if text.source.isidentifier():
            home.values[expr] = text
        return text

    def type(self, expr: Expr) -> str:
        return "__int128" if self.wide and expr.type is Type.INT else TYPES[expr.type]

    def element(self, load: Load, block: Block) -> Text:
        base, (*row, column) = Text(self.array(load.array)), load.subscripts
        if row:  # the row's pointer is a value of its own, so that it can leave a loop
            base = self(Row(load.array, *row), block)
        return Text(f"{base}[{self(column, block)}]")

    def compute(self, expr: Expr, block: Block) -> Text:
        match expr:
            case Const(value, kind):
                return literal(value, kind)
            case Index():
                return Text(self.counter(expr))
            case NotNull():
                return Text(self.spellings[expr])
            case Scalar(_, kind):  # integers are passed as `long long`, which subscripts need
                name = Text(self.spellings[expr])
                return cast(kind, name) if kind.is_integer and kind is not Type.I64 else name
            case Poly():
                return self.polynomial(expr, block)
            case Shortcut():  # in a guard or a bound, where speed matters less
                return self(expr.literal, block)
            case Row(array, row):
                return Text(f"{self.array(array)}[{self(row, block)}]")
            case Load():
                return self.element(expr, block)
            case Reduce():
                return self.reduction(expr, block)
            case Call(function, args, kind):
                own = self.vector_math and (function, kind) in _VECTOR_MATH
                name = Text(
                    f"{'konrul_' if own else '__builtin_'}{function}{'f' * (kind is Type.F32)}"
                )
                return call(name.source, *(self(arg, block) for arg in args))
            case Apply(Op.SELECT, (condition, then, otherwise)):
                return self.select(expr, condition, then, otherwise, block)
            case Apply(Op.AND | Op.OR as op, (left, right), Type.BOOL):
                decided = build.const(op is Op.OR, Type.BOOL)
                return self.select(
                    expr, left, *((right, decided) if op is Op.AND else (decided, right)), block
                )
        assert isinstance(expr, Apply)
        return self.apply(expr, block)

    def polynomial(self, poly: Poly, block: Block) -> Text:
        def atom(node: Expr) -> Text:
            if isinstance(node, Scalar):
                return Text(self.spellings[node])
            text = self(node, block)
            return text if node.type in (Type.INT, Type.I64) else cast(Type.INT, text)

        if poly.value is not None:
            return literal(poly.value, Type.INT)
        total = None
        for atoms, factor in sorted(poly.terms, key=lambda term: term[1] < 0):
            parts = [literal(abs(factor), Type.INT)] * (abs(factor) != 1 or not atoms)
            parts += map(atom, atoms)
            if self.wide and atoms:
                parts[0] = prefix("(__int128)", parts[0])
            term = reduce(lambda a, b: infix("*", a, b), parts)
            if total is None:
                total = prefix("-", term) if factor < 0 else term
            else:
                total = infix("-" if factor < 0 else "+", total, term)
        return total or Text("0")

    def select(
        self, node: Apply, condition: Expr, then: Expr, otherwise: Expr, block: Block
    ) -> Text:
        test, sides = self(condition, block), [Block(block), Block(block)]
        yes, no = self(then, sides[0]), self(otherwise, sides[1])
        if not any(side.lines for side in sides):
            if node.op is Op.SELECT:
                return ternary(test, yes, no)
            return infix("&&", test, yes) if node.op is Op.AND else infix("||", test, no)
        name = self.names.fresh("chosen")
        block.lines.append(f"{self.type(node)} {name};")
        for header, side, value in zip((f"if ({test})", "else"), sides, (yes, no), strict=True):
            side.lines.append(f"{name} = {value};")
            block.add(header, side)
        return Text(name)

    def apply(self, node: Apply, block: Block) -> Text:
        op, kind, source = node.op, node.type, node.args[0].type
        if op in COMPARISONS and source is Type.INT:
            left, symbol, right = comparison(node)
            return infix(symbol, self(left, block), self(right, block))
        if op is Op.CAST and kind.is_integer and _may_overflow(poly := node.args[0]):
            return cast(kind, self.wrapping(_modular(poly), block))
        if op in _RING and kind.is_integer and (op is Op.SHL or not never_wraps(node)):
            return cast(kind, self.wrapping(node, block))
        if op is Op.DIV and kind.is_integer and kind.bits <= 32 and node.args[1].indices:
            # No vector unit divides integers, and a double's quotient has the right whole part.
            low, high = interval(node.args[0])
            real = Type.F32 if max(-low, high) < 1 << 24 else Type.F64
            return cast(kind, infix("/", *(cast(real, self(arg, block)) for arg in node.args)))
        if op in (Op.MIN, Op.MAX) and not kind.is_float:
            self.shared |= set(node.args) if kind is not Type.INT else set()
        args = [self(arg, block) for arg in node.args]
        match op:
            case Op.CAST:
                return cast(kind, args[0])
            case Op.NOT | Op.NEG:
                return prefix("!" if op is Op.NOT else "-", args[0])
            case Op.MIN | Op.MAX if kind.is_float:
                return call(f"konrul_f{op.value}{'f' * (kind is Type.F32)}", *args)
            case Op.MIN | Op.MAX if kind is Type.INT and not self.wide:
                return call(f"konrul_{op.value}", *args)
            case Op.MIN | Op.MAX:
                return ternary(infix("<" if op is Op.MIN else ">", *args), *args)
            case Op.FLOORDIV:
                return call("konrul_floor_div_wide" if self.wide else "konrul_floor_div", *args)
        text = infix(op.value, *args)
        if op in (Op.DIV, Op.REM) and not kind.is_float and build.number(node.args[1]) is None:
            # A test of the arguments may be made before the one that protects its division.
            text = ternary(args[1], text, literal(0, kind))
            if kind in (Type.I32, Type.I64):  # the least value traps when it is divided by -1
                negated = cast(kind, prefix("-", cast(kind.with_sign(False), args[0])))
                by_minus_one = negated if op is Op.DIV else literal(0, kind)
                text = ternary(infix("==", args[1], literal(-1, kind)), by_minus_one, text)
        return cast(kind, text) if kind.is_integer and kind.bits < 32 else text

    def wrapping(self, node: Expr, block: Block) -> Text:
        """The value as an unsigned integer, for which wrapping around is defined."""
        unsigned = Type.U64 if node.type.bits == 64 else Type.U32
        if isinstance(node, Const):
            return literal(node.value, unsigned)
        if (
            isinstance(node, Apply)
            and node.op in _RING
            and (node.op is Op.SHL or not never_wraps(node))
        ):
            args = [
                cast(unsigned, self(arg, block))
                if (arg in self.shared or block.home(arg) is not block) and arg.children
                else self.wrapping(arg, block)
                for arg in node.args
            ]
            if node.op is Op.SHL:
                args[1] = self(node.args[1], block)
            return prefix("-", *args) if node.op is Op.NEG else infix(node.op.value, *args)
        return self(node, block) if node.type is unsigned else cast(unsigned, self(node, block))

    @contextmanager
    def loop(
        self,
        r: Range,
        block: Block,
        pragma: str = "",
        writes: Collection[Array] = (),
        simd: str = "",
    ) -> Iterator[Block]:
        """`simd` is the pragma to use instead if this turns out to be an innermost loop."""
        start, stop = self(r.start, block), self(r.stop, block)
        name = self.counter(r.index)
        if r.stop.children and not stop.source.isidentifier():
            limit = self.names.fresh(f"{name}_end")
            block.lines.append(f"const long long {limit} = {stop};")
            stop = Text(limit)
        block.forget(writes)
        sure = r.extent in self.positive or (r.extent.value or 0) > 0
        inner = Block(block, [r.index], writes, sure)
        yield inner
        if not is_short(r):
            pragma = simd if simd and not inner.has_loop else pragma
            inner.has_loop = True
        elif simd:
            pragma = ""
        block.lines += [f"#pragma omp {pragma}"] * bool(pragma)
        block.add(f"for (long long {name} = {start}; {name} < {stop}; {name}++)", inner)

    def merged(self, ranges: Sequence[Range], exprs: Sequence[Expr]) -> Domain:
        domain = coalesced(ranges, exprs, self.positive)
        self.positive = {*self.positive, *(r.extent for r in domain.ranges if r not in ranges)}
        return domain

    def ordered(self, node: Reduce) -> Reduce:
        """With its ranges in the order of memory, and as few of them as can be."""
        if not all(r.extent in self.positive or r.extent.value for r in node.ranges):
            return node
        if not is_box(node.ranges):
            return node
        domain = self.merged(in_memory_order(node.ranges, node.body), [node.body])
        body = substitute(node.body, domain.values)
        if body is not node.body:
            self.shared |= _repeated([body])
        return Reduce(node.op, domain.ranges, body)

    def reduction(self, node: Reduce, block: Block) -> Text:
        node = self.ordered(node)
        total = Accumulator(node)
        name = self.names.fresh(_TOTALS.get(node.op, "bits"))
        block.lines.append(f"{total.type} {name} = {total.unit};")
        # Compilers reorder integers unasked, and then make better code of it.
        simd = f"simd reduction({total.symbol}:{name})" * (node.type.is_float and not total.by_rank)
        with self.loops(node.ranges, block, simd) as inner:
            self.accumulate(total, name, inner)
        return total.result(Text(name))

    @contextmanager
    def loops(
        self, ranges: Sequence[Range], block: Block, simd: str = "", writes: Collection[Array] = ()
    ) -> Iterator[Block]:
        if not ranges:
            yield block
            return
        with (
            self.loop(ranges[0], block, writes=writes, simd=simd) as outer,
            self.loops(ranges[1:], outer, simd, writes) as inner,
        ):
            yield inner

    def accumulate(self, total: Accumulator, place: str, block: Block) -> None:
        body = total.node.body
        if total.symbol not in ("min", "max"):
            term = self.wrapping(body, block) if body.type.is_integer else self(body, block)
            block.lines.append(f"{place} {total.symbol}= {term};")
            return
        name = self.names.fresh("term")
        block.lines.append(f"const {total.type} {name} = {total.ranked(self(body, block))};")
        better = "<" if total.symbol == "min" else ">"
        block.lines.append(f"{place} = {name} {better} {place} ? {name} : {place};")


def _repeated(roots: Sequence[Expr]) -> set[Expr]:
    uses = Counter([*roots, *(child for node in walk(*roots) for child in node.children)])
    return {node for node, count in uses.items() if count > 1}


def _may_overflow(value: Expr) -> TypeGuard[Poly]:
    """Whether a polynomial has 64-bit data in it, which no guard bounds."""
    return isinstance(value, Poly) and any(
        isinstance(node, Load) and node.type.bits == 64 for node in walk(value)
    )


def _modular(poly: Poly) -> Expr:
    """The same value, modulo 2**64."""

    def term(atoms: Sequence[Expr], factor: int) -> Expr:
        factors = (build.cast(atom, Type.U64) for atom in atoms)
        return reduce(partial(build.apply, Op.MUL), factors, build.const(factor, Type.U64))

    return reduce(partial(build.apply, Op.ADD), (term(*each) for each in poly.terms))
