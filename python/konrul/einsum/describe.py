"""The inverse of `bind`: the shortest text that means a program."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from konrul.einsum import build, syntax
from konrul.einsum.bind import default_bounds, has_data, operand_type
from konrul.einsum.expr import (
    COMPARISONS,
    TRUE,
    ZERO,
    Apply,
    Call,
    Const,
    Expr,
    Index,
    Last,
    Load,
    Monomial,
    NotNull,
    Op,
    Poly,
    Range,
    Reduce,
    Scalar,
    Storage,
)
from konrul.einsum.implicit import explicit_sums
from konrul.einsum.program import Accumulate, If, Loop, Return, Statement, Temporary
from konrul.einsum.scope import Scope
from konrul.einsum.syntax import Binder, Function, Name, Number, Operation, Reduction, Tensor, Term
from konrul.einsum.types import Type, promote

_REDUCTION_NAMES = {op: name for name, op in syntax.REDUCTIONS.items()}
_MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!="}


@dataclass(frozen=True)
class Describer:
    scope: Scope
    temporaries: Sequence[Temporary] = ()
    defined: dict[str, Temporary] = field(default_factory=dict)  # by the lines so far

    def lines(self, body: Sequence[Statement]) -> tuple[syntax.Line, ...]:
        return tuple(map(self.line, body))

    def line(self, statement: Statement) -> syntax.Line:
        match statement:
            case If(condition, then, otherwise):
                return syntax.Branch(self.term(condition), self.lines(then), self.lines(otherwise))
            case Loop(r, body):
                return syntax.For(self.binder(r, []), self.lines(body))
            case Return(value):
                return self._implicit(syntax.Equation(syntax.RETURN, self._result(value)))
        target, value, symbol = self.term(statement.target), statement.value, "="
        assert isinstance(target, Name | Tensor)
        if isinstance(statement, Accumulate):
            symbol = "+="
            if isinstance(value, Apply) and value.op is Op.NEG:
                symbol, value = "-=", value.args[0]
        exact = statement.target.array.storage is Storage.TEMPORARY or (
            symbol != "=" and value.type.is_float
        )
        term = (
            self.typed(value)
            if exact and symbol == "="
            else self.term(value)
            if exact
            else self._result(value)
        )
        if symbol != "=" and not value.type.is_float and _stripped(value).type.is_float:
            term = self.term(value)
        binders = [self.binder(r, [target, term]) for r in statement.ranges]
        shown = [b for b in binders if b.bounds or b.name not in syntax.free_names(target)]
        guard = None if statement.guard is TRUE else self.term(statement.guard)
        self.defined.update(
            {
                t.array.name: t
                for t in self.temporaries
                if t.array is statement.target.array and t not in self.scope.temporaries
            }
        )
        return self._implicit(syntax.Equation(target, term, symbol, tuple(shown), guard))

    def _implicit(self, equation: syntax.Equation) -> syntax.Equation:
        """A sum of one product goes without saying."""
        value = equation.value
        if (
            isinstance(value, Reduction)
            and value.name == "sum"
            and not any(b.bounds for b in value.binders)
        ):
            short = replace(equation, value=value.body)
            simple = all(
                not isinstance(t, Reduction | Function) and getattr(t, "symbol", "*") == "*"
                for t in syntax.subterms(value.body)
            )
            restored = explicit_sums(short, self.scope.scalars).value
            if (
                simple
                and isinstance(restored, Reduction)
                and set(restored.binders) == set(value.binders)
            ):
                return short
        return equation

    def _result(self, value: Expr) -> Term:
        """Without the conversions that assignment makes anyway."""
        if isinstance(value, Reduce) and value.op in (Op.ADD, Op.MUL):
            inner = _stripped(value.body)
            widens = (
                inner.type.is_float == value.type.is_float
                and promote(inner.type).bits <= promote(value.type).bits
            )
            return self._reduction(
                value, inner if widens and inner.type is not Type.INT else value.body
            )
        inner = _stripped(value)
        return self.term(value if isinstance(inner, Reduce) else inner)

    def binder(self, r: Range, terms: Sequence[Term]) -> Binder:
        known = self.defined | {t.array.name: t for t in self.scope.temporaries}
        if default_bounds(r.index.name, terms, self.scope, known) == (r.start, r.stop):
            return Binder(r.index.name)
        return Binder(r.index.name, (self.size(r.start), self.size(r.stop)))

    def typed(self, expr: Expr) -> Term:
        """A term that has the expression's type wherever it stands."""
        term = self.term(expr)
        return term if _own_type(expr) is expr.type else Function(expr.type, (term,))

    def term(self, expr: Expr) -> Term:
        match expr:
            case Poly():
                plain = all(isinstance(atom, Index) for atom in expr.children)
                return self.size(expr) if plain else Function("int", (self.size(expr),))
            case Const(value, kind):
                return _literal(value, kind)
            case Scalar(name):
                return Name(name)
            case Last(rank):
                return Function("last", (self.size(rank),))
            case NotNull(name):
                return Operation("!=", (Name(name), Name("NULL")))
            case Load(array):
                if array.storage is Storage.FIELD and self.scope.subscripts(expr) == (ZERO,):
                    return Name(array.name)
                subscripts = tuple(map(self.size, self.scope.subscripts(expr)))
                return Tensor(array.name, subscripts) if subscripts else Name(array.name)
            case Call(function, args):
                first = next((arg for arg in args if not isinstance(arg, Const)), args[0])
                return Function(
                    function, tuple(self.typed(a) if a is first else self.term(a) for a in args)
                )
            case Reduce(op):
                term = self._reduction(expr, expr.body)
                return _narrowed(term, expr.type) if op in (Op.ADD, Op.MUL) else term
        assert isinstance(expr, Apply), expr
        return self._operation(expr)

    def _reduction(self, expr: Reduce, body: Expr) -> Term:
        term = self.typed(body)
        binders = tuple(self.binder(r, [term]) for r in expr.ranges)
        return Reduction(_REDUCTION_NAMES[expr.op], binders, term)

    def _operation(self, expr: Apply) -> Term:
        op, args = expr.op, expr.args
        match op:
            case Op.CAST:
                return Function(expr.type, (self.term(args[0]),))
            case Op.NOT if isinstance(args[0], NotNull):
                return Operation("==", (Name(args[0].name), Name("NULL")))
            case Op.NOT:
                return Operation("!", (self.term(args[0]),))
            case Op.NEG:
                inner = _stripped(args[0])
                operand = inner if promote(inner.type) is expr.type else args[0]
                return _narrowed(Operation("-", (self.typed(operand),)), expr.type)
            case Op.SELECT:
                return Operation(
                    "?", (self.term(args[0]), *self._operands(args[1:], promoted=False))
                )
            case Op.MAX if (
                expr.type.is_integer
                and expr.type.bits >= 32
                and args[1] is build.apply(Op.NEG, args[0])
            ):
                return Function("abs", (self.typed(args[0]),))
            case Op.MIN | Op.MAX:
                return Function("f" * expr.type.is_float + op, self._operands(args, promoted=False))
            case Op.AND | Op.OR if expr.type is Type.BOOL:
                return Operation(op * 2, tuple(map(self.term, args)))
        if op not in COMPARISONS:
            return _narrowed(Operation(op, self._operands(args)), expr.type)
        if isinstance(args[1], Poly):
            return self._size_relation(op, args[1])
        sides = self._operands(args)
        if args[0].type.is_integer and not any(map(has_data, sides)):
            left, right = (self._atom(arg) for arg in args)
            sides = left, right
        return _relation(op, *sides)

    def _operands(self, operands: Sequence[Expr], promoted: bool = True) -> tuple[Term, Term]:
        """Without the conversions that the operator makes anyway."""
        left, right = operands
        wanted = promote(left.type) if promoted else left.type
        for a, b in (
            (_stripped(left), _stripped(right)),
            (left, _stripped(right)),
            (_stripped(left), right),
            (left, right),
        ):
            exact = all(new is old or old.type is wanted for new, old in ((a, left), (b, right)))
            if exact and operand_type(_own_type(a), _own_type(b), promoted) is wanted:
                return self.term(a), self.term(b)
        return self.typed(left), self.term(right)

    def _size_relation(self, op: Op, margin: Poly) -> Term:
        """`0 op margin`, with the negative terms moved across."""
        for sign in (1, -1) if op is not Op.LE else ():
            if (
                isinstance(remainder := self.size(margin * sign), Function)
                and remainder.name == "mod"
                and not has_data(remainder)
            ):
                return Operation(op, (remainder, Number("0")))
        strict = op is Op.LE and margin.constant < 0 and any(f < 0 for m, f in margin.terms if m)
        margin += int(strict)
        low = -Poly(tuple(term for term in margin.terms if term[1] < 0))
        sides = [self.size(low), self.size(margin + low)]
        if any(map(has_data, sides)):
            at = 0 if has_data(sides[0]) else 1
            sides[at] = Function("int", (sides[at],))
        return _relation(Op.LT if strict else op, *sides)

    def size(self, poly: Poly) -> Term:
        remainders: list[tuple[Term, Poly]] = []
        for atom in poly.children:  # a - b * (a // b) is mod(a, b)
            if isinstance(atom, Apply) and atom.op is Op.FLOORDIV and (split := poly.linear(atom)):
                a, b = map(Poly.of, atom.args)
                scale, rest = (-split[0]).divide(b)
                left = split[1] - scale * a
                if rest is ZERO and len(left.terms) < len(split[1].terms) and len(scale.terms) == 1:
                    remainders.append((Function("mod", (self.size(a), self.size(b))), scale))
                    poly = left
        terms = [self._product(monomial, factor, []) for monomial, factor in poly.terms]
        terms += [self._product(*scale.terms[0], [term]) for term, scale in remainders]
        terms.sort(key=lambda term: (term[0], isinstance(term[1], Number)))
        if not terms:
            return Number("0")
        first = Operation("-", (terms[0][1],)) if terms[0][0] else terms[0][1]
        return reduce(lambda a, b: Operation("-" if b[0] else "+", (a, b[1])), terms[1:], first)

    def _product(self, monomial: Monomial, factor: int, more: list[Term]) -> tuple[bool, Term]:
        atoms = sorted(monomial, key=lambda atom: (not atom.indices, getattr(atom, "name", "~")))
        factors = [*more, *map(self._atom, atoms)]
        if abs(factor) != 1 or not factors:
            factors.insert(0, Number(str(abs(factor))))
        return factor < 0, reduce(lambda a, b: Operation("*", (a, b)), factors)

    def _atom(self, atom: Expr) -> Term:
        match atom:
            case Index(name):
                return Name(name)
            case Apply(Op.SELECT, (condition, Poly() as then, Poly() as otherwise)):
                return Operation("?", (self.term(condition), self.size(then), self.size(otherwise)))
            case Apply(Op.MAX, (Poly() as a, Poly() as b)) if a is -b:
                return Function("abs", (self.size(a if a.terms[0][1] > 0 else b),))
            case Apply(op, (Poly() as a, Poly() as b), Type.INT):
                kind = Function if op in (Op.MIN, Op.MAX) else Operation
                return kind(op, (self.size(a), self.size(b)))
            case Apply(op, _, kind) if op is not Op.CAST and kind is not Type.BOOL:
                return Function(kind, (self.term(atom),))
        return self.term(atom)


def _stripped(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Apply) and expr.op is Op.CAST else expr


def _own_type(expr: Expr) -> Type | None:
    """The type of its text. A literal has none to speak of."""
    if isinstance(expr, Const):
        return None if expr.type.is_float else Type.INT
    return expr.type


def _narrowed(term: Term, kind: Type) -> Term:
    return Function(kind, (term,)) if promote(kind) is not kind else term


def _relation(op: Op, left: Term, right: Term) -> Term:
    swap = not syntax.free_names(left) and not any(
        isinstance(t, Tensor) for t in syntax.subterms(left)
    )
    return Operation(_MIRRORED[op], (right, left)) if swap else Operation(op, (left, right))


def _literal(value: float, kind: Type) -> Term:
    if math.copysign(1, value) < 0 and not math.isnan(value):
        return Operation("-", (_literal(-value, kind),))
    if not math.isfinite(value):
        return Name("NAN" if math.isnan(value) else "INFINITY")
    if kind is Type.F32:  # the shortest digits that round back to it
        digits = (float(f"{value:.{n}g}") for n in range(1, 10))
        value = next(
            (short for short in digits if build.const(short, kind) is Const(value, kind)), value
        )
    return Number(repr(value))
