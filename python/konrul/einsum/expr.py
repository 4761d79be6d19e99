"""The expressions of the einsum language: the whole grammar, typed and immutable.

Equal expressions are one object, so `is`, `==` and hashing cost nothing however large they are.
Make them through `build`, which folds constants and keeps conditions in one form.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

from konrul.einsum.types import Number, Type


class Op(StrEnum):
    """Operands have one type, which is the result's, except where a comment says otherwise."""

    ADD = "+"  # integers wrap
    SUB = "-"
    MUL = "*"
    DIV = "/"  # integers truncate
    REM = "%"
    FLOORDIV = "//"  # unbounded integers only
    NEG = "neg"
    SHL = "<<"
    SHR = ">>"  # arithmetic when signed
    AND = "&"  # on conditions, the right side is evaluated only if the left leaves it open
    OR = "|"
    XOR = "^"
    NOT = "!"
    MIN = "min"  # on floats, C's fmin and fmax: a NaN operand is ignored
    MAX = "max"
    LT = "<"  # comparisons give BOOL
    LE = "<="
    EQ = "=="
    NE = "!="
    SELECT = "?"  # condition, then, else; only the chosen side is evaluated
    CAST = "cast"  # C's conversion to the result's type


COMPARISONS = frozenset({Op.LT, Op.LE, Op.EQ, Op.NE})
BITWISE = (Op.AND, Op.OR, Op.XOR)
COMMUTATIVE = frozenset({Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX, Op.EQ, Op.NE})


class Storage(StrEnum):
    POINTER = "pointer"  # `T *`: one subscript, the element's offset
    COMPLEX = "complex"  # `T _Complex *`: one subscript, over interleaved parts
    ROWS = "rows"  # `T **`: two subscripts
    FIELD = "field"  # `p[i].x`: one subscript, over that member of each struct in turn
    TEMPORARY = "temporary"  # one subscript an axis; see `Program.temporaries`
    TABLE = "table"  # constants, with one subscript; see `Program.tables`


_NODES: WeakValueDictionary[object, Any] = WeakValueDictionary()


class _Interned(type):
    def __call__(cls, *fields: Any) -> Any:
        # As numbers, -0.0 equals 0.0 and NaN equals nothing.
        key = (cls, repr(fields[0]), fields[1]) if type(fields[0]) is float else (cls, fields)
        if (node := _NODES.get(key)) is None:
            node = _NODES[key] = super().__call__(*fields)
        return node


def _digest(field: object) -> int:
    if isinstance(field, Node):
        return field.order
    if isinstance(field, tuple):
        return hash(tuple(map(_digest, field)))
    return zlib.crc32(str(field).encode())


class Node(metaclass=_Interned):
    __match_args__: tuple[str, ...]

    @property
    def fields(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__match_args__)

    @cached_property
    def order(self) -> int:
        """An arbitrary rank that is the same in every run."""
        return _digest((type(self).__name__, self.fields))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.fields


class Expr(Node):
    type: Type

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    @cached_property
    def free(self) -> frozenset[Node]:
        """The unbound indices, the scalars and the arrays that the value depends on."""
        if not self.children:
            return frozenset() if isinstance(self, Const | Poly) else frozenset({self})
        return frozenset().union(*(child.free for child in self.children))

    @cached_property
    def indices(self) -> frozenset[Index]:
        return frozenset(node for node in self.free if isinstance(node, Index))


@dataclass(frozen=True, eq=False)
class Array(Node):
    """Memory. Like a `Scalar`, it is named by its path in C: `x`, `layer.weights` or a global."""

    name: str
    type: Type
    storage: Storage


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: Number
    type: Type


@dataclass(frozen=True, eq=False)
class Scalar(Expr):
    """A scalar parameter, struct field or global, as it was when the function was called."""

    name: str
    type: Type


@dataclass(frozen=True, eq=False)
class NotNull(Expr):
    """Whether the pointer with this name points anywhere."""

    name: str
    type = Type.BOOL


@dataclass(frozen=True, eq=False)
class Index(Expr):
    """A variable that a `Range` binds. It occurs only as an atom of a `Poly`."""

    name: str
    type = Type.INT


@dataclass(frozen=True, eq=False)
class Load(Expr):
    array: Array
    subscripts: tuple[Poly, ...]

    @property
    def type(self) -> Type:  # type: ignore[override]
        return self.array.type

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.subscripts

    @cached_property
    def free(self) -> frozenset[Node]:
        return frozenset({self.array}).union(*(subscript.free for subscript in self.subscripts))


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    op: Op
    args: tuple[Expr, ...]
    type: Type

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """A function of `libm.FUNCTIONS`, in the precision of its arguments."""

    function: str
    args: tuple[Expr, ...]
    type: Type

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args


@dataclass(frozen=True, eq=False)
class Last(Expr):
    """One of the conditions of an assignment's guard, and meaningless anywhere else.

    Of the points that meet the others and share a target, it holds at the one of highest rank.
    """

    rank: Poly
    type = Type.BOOL

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.rank,)


@dataclass(frozen=True, eq=False)
class Range(Node):
    """`start <= index < stop`, which may be empty. The bounds may use the indices outside it."""

    index: Index
    start: Poly
    stop: Poly

    @property
    def extent(self) -> Poly:
        return self.stop - self.start

    @property
    def free(self) -> frozenset[Node]:
        return self.start.free | self.stop.free


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    """`body` combined by ADD, MUL, MIN, MAX or a BITWISE operator over nested ranges, in any order.

    Over no terms it is `build.identity(op, type)`. A scan is a reduction whose range ends at an
    outer index, and an argmax is the MIN of the positions that reach the MAX.
    """

    op: Op
    ranges: tuple[Range, ...]
    body: Expr

    @cached_property
    def type(self) -> Type:  # type: ignore[override]
        return self.body.type

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*(bound for r in self.ranges for bound in (r.start, r.stop)), self.body)

    @cached_property
    def free(self) -> frozenset[Node]:
        free = self.body.free
        for r in reversed(self.ranges):
            free = (free - {r.index}) | r.free
        return free


Monomial = tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Poly(Expr):
    """An unbounded integer, as a polynomial. Every subscript and bound is one.

    Its atoms are indices, `Apply` nodes of type INT, and the values of machine integers.
    """

    terms: tuple[tuple[Monomial, int], ...]
    type = Type.INT

    @staticmethod
    def of(value: Expr | int) -> Poly:
        match value:
            case Poly():
                return value
            case int(number) | Const(int(number)):
                return _constant(number)
            case Apply(Op.CAST, (inner,), kind) if kind.holds(inner.type):
                return Poly.of(inner)
        assert isinstance(value, Expr) and not value.type.is_float
        return Poly((((value,), 1),))

    @staticmethod
    def sum(terms: Iterable[tuple[Monomial, int]]) -> Poly:
        totals: dict[Monomial, int] = {}
        for monomial, factor in terms:
            totals[monomial] = totals.get(monomial, 0) + factor
        kept = [term for term in totals.items() if term[1]]
        if len(kept) > 1:
            kept.sort(key=lambda term: (-len(term[0]), [atom.order for atom in term[0]]))
        return Poly(tuple(kept))

    def __add__(self, other: Poly | int) -> Poly:
        return _add(self, Poly.of(other))

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Poly | int) -> Poly:
        return self + -other

    def __mul__(self, other: Poly | int) -> Poly:
        return _multiply(self, Poly.of(other))

    @cached_property
    def children(self) -> tuple[Expr, ...]:
        return tuple(dict.fromkeys(atom for monomial, _ in self.terms for atom in monomial))

    @property
    def constant(self) -> int:
        return self.terms[-1][1] if self.terms and not self.terms[-1][0] else 0

    @property
    def value(self) -> int | None:
        """The number that it is, if it is one."""
        return None if self.children else self.constant

    @property
    def atom(self) -> Expr | None:
        """The atom that it is, if it is one."""
        match self.terms:
            case (((atom,), 1),):
                return atom
        return None

    def linear(self, atom: Expr) -> tuple[Poly, Poly] | None:
        """`(slope, rest)` where it is `slope * atom + rest` and neither depends on the atom."""
        slope = Poly.sum((_without(m, atom), factor) for m, factor in self.terms if atom in m)
        rest = Poly(tuple(term for term in self.terms if atom not in term[0]))
        if any(atom is other or atom in other.free for other in slope.children + rest.children):
            return None
        return slope, rest

    def divide(self, divisor: Poly) -> tuple[Poly, Poly]:
        """`(quotient, rest)` with `self == quotient * divisor + rest`, by whole terms."""
        quotient, rest = ZERO, self
        lead, scale = divisor.terms[0]
        for _ in range(4 * len(self.terms)):
            part = Poly.sum(
                (cofactor, factor // scale)
                for monomial, factor in rest.terms
                if factor % scale == 0 and (cofactor := _cofactor(monomial, lead)) is not None
            )
            if part is ZERO:
                break
            quotient, rest = quotient + part, rest - part * divisor
        return quotient, rest

    def replace(self, atoms: Mapping[Expr, Expr]) -> Poly:
        terms: list[tuple[Monomial, int]] = []
        for monomial, factor in self.terms:
            term = Poly(((tuple(atom for atom in monomial if atom not in atoms), factor),))
            for atom in monomial:
                if atom in atoms:
                    term *= Poly.of(atoms[atom])
            terms += term.terms
        return Poly.sum(terms)


@lru_cache(maxsize=1 << 10)
def _constant(number: int) -> Poly:
    return Poly((((), int(number)),) if number else ())


@lru_cache(maxsize=1 << 16)
def _add(left: Poly, right: Poly) -> Poly:
    return Poly.sum(left.terms + right.terms)


@lru_cache(maxsize=1 << 16)
def _multiply(left: Poly, right: Poly) -> Poly:
    return Poly.sum(
        (tuple(sorted(a + b, key=lambda atom: atom.order)) if a and b else a + b, x * y)
        for a, x in left.terms
        for b, y in right.terms
    )


def _without(monomial: Monomial, atom: Expr) -> Monomial:
    at = monomial.index(atom)
    return monomial[:at] + monomial[at + 1 :]


def _cofactor(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    for atom in divisor:
        if atom not in monomial:
            return None
        monomial = _without(monomial, atom)
    return monomial


def is_total(expr: Expr) -> bool:
    """Whether it can be evaluated anywhere: it reads no memory, and cannot divide by zero."""
    return not any(isinstance(node, Load) or divisor_of(node) for node in walk(expr))


def divisor_of(expr: Expr) -> Expr | None:
    """What an integer division divides by, unless that is a constant."""
    divides = isinstance(expr, Apply) and expr.op in (Op.DIV, Op.REM, Op.FLOORDIV)
    return (
        expr.children[1] if divides and not expr.type.is_float and expr.children[1].free else None
    )


def walk(*roots: Expr) -> Iterator[Expr]:
    """Every distinct subexpression, parents before their children and left before right."""
    seen: set[Expr] = set()
    stack = list(reversed(roots))
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            yield node
            stack += reversed(node.children)


ZERO = Poly.of(0)
ONE = Poly.of(1)
TRUE = Const(1, Type.BOOL)
FALSE = Const(0, Type.BOOL)
