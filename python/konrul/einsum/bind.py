"""Giving einsum text its views, extents and types. Binding never repairs structure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from konrul.einsum import build, libm, syntax
from konrul.einsum.expr import (
    BITWISE,
    TRUE,
    ZERO,
    Array,
    Expr,
    Index,
    Last,
    Load,
    NotNull,
    Op,
    Poly,
    Range,
    Storage,
)
from konrul.einsum.implicit import explicit_sums
from konrul.einsum.program import (
    Accumulate,
    Assign,
    If,
    Loop,
    Program,
    Return,
    Statement,
    Temporary,
    ranked,
)
from konrul.einsum.rewrite import substitute_poly
from konrul.einsum.scope import Bounds, Scope
from konrul.einsum.syntax import Binder, Function, Name, Number, Operation, Reduction, Tensor, Term
from konrul.einsum.types import Type, common, promote
from konrul.errors import InputError

EXTREMES = {"min": Op.MIN, "max": Op.MAX, "fmin": Op.MIN, "fmax": Op.MAX}
CONSTANTS = {"INFINITY": math.inf, "NAN": math.nan}
_RELATIONS = {"<": Op.LT, "<=": Op.LE, "==": Op.EQ, "!=": Op.NE, ">": Op.LT, ">=": Op.LE}

Bound = Expr | float  # a floating literal takes the type of what it is combined with


class BindError(InputError):
    def __init__(self, message: str) -> None:
        super().__init__(f"einsum: {message}")


def bind(lines: Sequence[syntax.Line], scope: Scope) -> Program:
    temporaries = {temporary.array.name: temporary for temporary in scope.temporaries}
    match lines:  # the paper has no `return`: it names the result
        case [syntax.Equation(Name(name)) as only] if scope.signature.returns:
            lines = lines if name in scope.tensors else [replace(only, target=syntax.RETURN)]
    body = _Binder(scope, temporaries).block(lines)
    return Program(scope.signature, body, tuple(temporaries.values()), scope.tables)


def operand_type(left: Type | None, right: Type | None, promoted: bool = True) -> Type:
    """The type in which two operands meet. None stands for a floating literal."""
    if left is None or right is None:
        return next((kind for kind in (left, right) if kind and kind.is_float), Type.F64)
    kinds = {left, right} - {Type.INT}
    return kinds.pop() if len(kinds) == 1 and not promoted else common(left, right)


def default_bounds(
    index: str, terms: Sequence[Term], scope: Scope, temporaries: Mapping[str, Temporary]
) -> Bounds | None:
    """Those of the first axis that the index subscripts alone, with temporaries coming last."""
    given: list[Bounds | None] = []
    made: list[Bounds | None] = []
    for term in (subterm for each in terms for subterm in syntax.subterms(each)):
        if isinstance(term, Tensor) and Name(index) in term.subscripts:
            axis, rank = term.subscripts.index(Name(index)), len(term.subscripts)
            if term.name in temporaries and len(shape := temporaries[term.name].shape) == rank:
                made.append((ZERO, shape[axis]))
            elif tensor := scope.tensor(term.name, rank):
                given.append(tensor.axes[axis])
    return next(filter(None, given + made), None)


def has_data(term: Term) -> bool:
    """A comparison without data is one of sizes, and so is made without any wrapping."""
    return any(isinstance(t, Tensor) and syntax.free_names(t) for t in syntax.subterms(term))


def shape_for(ranges: Sequence[Range], outer: Sequence[Range]) -> tuple[Poly, ...]:
    """Enough room for an element at each point of the ranges."""
    shape = []
    for own in ranges:
        stop = own.stop
        for r in reversed([*outer, *ranges]):
            if r.index in stop.free:
                stop = build.maximum(
                    *(substitute_poly(stop, {r.index: end}) for end in (r.start, r.stop - 1))
                )
        shape.append(stop)
    return tuple(shape)


@dataclass(frozen=True)
class _Binder:
    scope: Scope
    temporaries: dict[str, Temporary]
    ranges: Mapping[str, Range] = field(default_factory=dict)

    def block(self, lines: Sequence[syntax.Line]) -> tuple[Statement, ...]:
        return tuple(map(self.line, lines))

    def line(self, line: syntax.Line) -> Statement:
        match line:
            case syntax.Branch(condition, then, otherwise):
                return If(self.condition(condition), self.block(then), self.block(otherwise))
            case syntax.For(binder, body):
                inner, (r,) = self.enter([binder], [])
                return Loop(r, inner.block(body))
        known = {*self.scope.scalars, *self.scope.tensors, *self.temporaries, *self.ranges}
        return self.equation(explicit_sums(line, known - {b.name for b in line.binders}), known)

    def equation(self, equation: syntax.Equation, known: set[str]) -> Statement:
        target, value = equation.target, equation.value
        named = {binder.name: binder for binder in equation.binders}
        own = [n for s in syntax.children(target) for n in syntax.free_names(s) if n not in known]
        binders = [Binder(name) for name in dict.fromkeys(own) if name not in named]
        inner, ranges = self.enter([*binders, *named.values()], [target, value])
        guard = inner.guard(equation.guard, equation.symbol == "=") if equation.guard else TRUE
        returns = self.scope.signature.returns
        is_new = target.name not in known
        if target == syntax.RETURN:
            if returns is None or equation.symbol != "=":
                raise BindError(
                    f"{self.scope.signature.name} returns nothing"
                    if returns is None
                    else "write 'return' and a term"
                )
            return Return(inner.result(value, returns))
        if is_new:
            return inner.definition(equation, ranges, guard)
        place = inner.term(target)
        if not isinstance(place, Load):
            raise BindError(f"{target.name} is a scalar, and cannot be assigned to")
        if equation.symbol != "=":
            added = (
                inner.reduction(value, place.type)
                if isinstance(value, Reduction)
                else inner.term(value)
            )
            total = build.cast(_arithmetic(equation.symbol[0], place, added), place.type)
        else:
            total = inner.result(value, place.type)
        write = Assign(place, total, ranges, guard)
        if (addend := build.addend(total, place)) is not None and ranked(write)[1] is None:
            return Accumulate(place, addend, ranges, guard)
        return write

    def definition(
        self, equation: syntax.Equation, ranges: tuple[Range, ...], guard: Expr
    ) -> Assign:
        """An assignment to a new name makes a temporary."""
        target, by_name = equation.target, {Name(r.index.name): r for r in ranges}
        subscripts = syntax.children(target)
        if (
            equation.symbol != "="
            or len(subscripts) != len(by_name)
            or set(subscripts) != set(by_name)
        ):
            raise BindError(f"the function has no array named {target.name}")
        value = _typed(self.term(equation.value))
        value = build.cast(value, Type.I64) if value.type is Type.INT else value
        axes = [by_name[s] for s in subscripts if isinstance(s, Name)]
        array = Array(target.name, value.type, Storage.TEMPORARY)
        self.temporaries[target.name] = Temporary(
            array, shape_for(axes, list(self.ranges.values()))
        )
        return Assign(Load(array, tuple(Poly.of(r.index) for r in axes)), value, ranges, guard)

    def enter(
        self, binders: Sequence[Binder], terms: Sequence[Term]
    ) -> tuple[_Binder, tuple[Range, ...]]:
        inner, ranges = self, []
        for binder in binders:
            if binder.name in inner.ranges:
                raise BindError(f"the index {binder.name} is already in use")
            if binder.bounds:
                bounds: Bounds | None = (inner.size(binder.bounds[0]), inner.size(binder.bounds[1]))
            else:
                bounds = default_bounds(binder.name, terms, self.scope, self.temporaries)
            if bounds is None:
                name = binder.name
                raise BindError(
                    f"the range of {name} is not known: write it, as in 0 <= {name} < n"
                )
            ranges.append(Range(Index(binder.name), *bounds))
            inner = replace(inner, ranges={**inner.ranges, binder.name: ranges[-1]})
        return inner, tuple(ranges)

    def result(self, term: Term, kind: Type) -> Expr:
        value = self.reduction(term, kind) if isinstance(term, Reduction) else self.term(term)
        return _converted(value, kind)

    def reduction(self, term: Reduction, destination: Type | None = None) -> Expr:
        """A sum that goes straight into a wider type is accumulated in that type."""
        inner, ranges = self.enter(term.binders, [term.body])
        op, body = syntax.REDUCTIONS[term.name], _typed(inner.term(term.body))
        kind: Type = Type.I64 if body.type is Type.INT else body.type
        if op in BITWISE and kind.is_float:
            raise BindError(f"{term.name} needs integers")
        if op in (Op.ADD, Op.MUL) or kind is Type.BOOL:
            kind = promote(kind)
            if (
                destination
                and destination.is_float == kind.is_float
                and destination.bits >= kind.bits
            ):
                kind = destination
        return build.reduction(op, ranges, build.cast(body, kind))

    def term(self, term: Term) -> Bound:
        match term:
            case Number(text):
                return Poly.of(int(text)) if text.isdigit() and len(text) < 40 else float(text)
            case Name(name):
                return self.name(name)
            case Tensor(name, subscripts):
                return self.load(name, tuple(map(self.size, subscripts)))
            case Reduction():
                return self.reduction(term)
            case Function(name, operands):
                return self.function(name, operands)
            case Operation("?", (condition, then, otherwise)):
                sides = _unified(map(self.term, (then, otherwise)), promoted=False)
                return build.select(self.condition(condition), *sides)
            case Operation("//"):
                return self.size(term)
            case Operation("-", (operand,)):
                value = self.term(operand)
                return (
                    -value
                    if isinstance(value, float)
                    else build.apply(Op.NEG, build.cast(value, promote(value.type)))
                )
            case Operation(symbol) if symbol in _RELATIONS or symbol in ("!", "&&", "||"):
                return self.condition(term)
        return _arithmetic(term.symbol, *map(self.term, term.operands))

    def name(self, name: str) -> Bound:
        if name in self.ranges:
            return Poly.of(self.ranges[name].index)
        if name in self.scope.scalars:
            return self.scope.scalars[name]
        if name in self.temporaries:
            return self.load(name, ())
        if name in self.scope.tensors:  # a number behind a pointer
            return self.load(name, (Poly.of(0),))
        if name in CONSTANTS:
            return CONSTANTS[name]
        raise BindError(f"the function uses nothing named {name}")

    def load(self, name: str, subscripts: tuple[Poly, ...]) -> Load:
        if name in self.temporaries:
            ranks = [len(self.temporaries[name].shape)]
            if len(subscripts) in ranks:
                return Load(self.temporaries[name].array, subscripts)
        elif tensor := self.scope.tensor(name, len(subscripts)):
            return tensor.view.load(subscripts)
        elif name in self.scope.tensors:
            ranks = [len(tensor.axes) for tensor in self.scope.tensors[name]]
        else:
            raise BindError(f"the function uses no array named {name}")
        raise BindError(
            f"{name} takes {' or '.join(map(str, ranks))} subscripts, not {len(subscripts)}"
        )

    def function(self, name: str, operands: Sequence[Term]) -> Expr:
        if name in ("int", "mod"):
            return self.size(Function(name, tuple(operands)))
        values = [self.term(operand) for operand in operands]
        if name in list(Type) and len(values) == 1:
            return _converted(values[0], Type(name))
        if name == "abs" and len(values) == 1:
            value = _typed(values[0])
            if value.type.is_float:
                return build.call("fabs", [value], value.type)
            value = build.cast(value, promote(value.type))
            return build.apply(Op.MAX, value, build.apply(Op.NEG, value))
        if name in EXTREMES and len(values) == 2:
            return build.apply(EXTREMES[name], *_unified(values, promoted=False))
        known = libm.FUNCTIONS.get(name) or libm.FUNCTIONS.get(name.removesuffix("f"))
        if known is None or known.arity != len(values):
            raise BindError(f"there is no function {name} of {len(values)} operands")
        kinds = [value.type for value in values if isinstance(value, Expr) and value.type.is_float]
        kind = (
            max(kinds, key=lambda t: t.bits, default=Type.F64) if known.name == name else Type.F32
        )
        return build.call(known.name, [_converted(value, kind) for value in values], kind)

    def guard(self, term: Term, assigns: bool) -> Expr:
        match term:
            case Function("last", (rank,)) if assigns:
                return Last(self.size(rank))
            case Operation("&&", (left, right)):
                first = self.guard(left, assigns)
                again = assigns and not any(isinstance(p, Last) for p in build.parts(Op.AND, first))
                return build.all_of([first, self.guard(right, again)])
        return self.condition(term)

    def condition(self, term: Term) -> Expr:
        match term:
            case Operation("!", (operand,)):
                return build.negate(self.condition(operand))
            case Operation("&&" | "||" as symbol, operands):
                return build.apply(Op(symbol[0]), *map(self.condition, operands))
            case Operation("==" | "!=" as symbol, (Name(name), Name("NULL"))):
                if name.partition(".")[0] not in self.scope.signature.parameters:
                    raise BindError(f"the function has no parameter named {name}")
                return NotNull(name) if symbol == "!=" else build.negate(NotNull(name))
            case Operation(symbol, operands) if symbol in _RELATIONS:
                sides: Sequence[Expr] = _unified(map(self.term, operands), promoted=False)
                forced = any(isinstance(side, Function) and side.name == "int" for side in operands)
                if not sides[0].type.is_float and (forced or not has_data(term)):
                    sides = list(map(self.size, operands))
                elif not sides[0].type.is_float:
                    sides = _unified(map(self.term, operands))
                return build.apply(_RELATIONS[symbol], *(sides[::-1] if ">" in symbol else sides))
        value = _typed(self.term(term))
        return (
            value
            if value.type is Type.BOOL
            else build.apply(Op.NE, value, build.const(0, value.type))
        )

    def size(self, term: Term) -> Poly:
        """In a subscript or a bound, integers are unbounded."""
        match term:
            case Function("int", (operand,)):
                return self.size(operand)
            case Function("abs", (operand,)):
                return build.maximum(value := self.size(operand), -value)
            case Function("mod", (left, right)):
                a, b = self.size(left), self.size(right)
                return a - b * build.floordiv(a, b)
            case Function("min" | "max" as name, (_, _) as operands):
                return Poly.of(build.apply(EXTREMES[name], *map(self.size, operands)))
            case Function("int" | "mod" as name):
                raise BindError(f"{name} has the wrong number of operands")
            case Operation("-", (operand,)):
                return -self.size(operand)
            case Operation("+" | "-" | "*" | "/" | "//" | "%" as symbol, operands):
                return Poly.of(build.apply(Op(symbol), *map(self.size, operands)))
            case Operation("?", (condition, *sides)):
                return Poly.of(build.select(self.condition(condition), *map(self.size, sides)))
        atom = _typed(self.term(term))
        if atom.type.is_float:
            raise BindError("a subscript or a bound must be an integer")
        return Poly.of(atom)


def _typed(value: Bound) -> Expr:
    return build.const(value, Type.F64) if isinstance(value, float) else value


def _converted(value: Bound, kind: Type) -> Expr:
    value = _typed(value)
    if kind is Type.BOOL and value.type is not kind:
        return build.apply(Op.NE, value, build.const(0, value.type))
    return build.cast(value, kind)


def _unified(operands: Iterable[Bound], promoted: bool = True) -> tuple[Expr, Expr]:
    left, right = operands
    kinds = (None if isinstance(side, float) else side.type for side in (left, right))
    kind = operand_type(next(kinds), next(kinds), promoted)
    return _converted(left, kind), _converted(right, kind)


def _arithmetic(symbol: str, left: Bound, right: Bound) -> Expr:
    op, sides = Op(symbol), _unified((left, right))
    kind = sides[0].type
    if kind.is_float and op not in (Op.ADD, Op.SUB, Op.MUL, Op.DIV):
        raise BindError(f"{symbol} needs integers")
    if kind is Type.INT and op in (Op.SHL, Op.SHR, Op.AND, Op.OR, Op.XOR):
        sides = _converted(left, Type.I64), _converted(right, Type.I64)
    return build.apply(op, *sides)
