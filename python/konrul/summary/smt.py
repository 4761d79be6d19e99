"""Questions about sizes and indices, put to Z3. Data is opaque here."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

from konrul.einsum.build import negate
from konrul.einsum.expr import Apply, Const, Expr, Op, Poly, Scalar, walk
from konrul.einsum.types import Type

# A count of Z3's own steps, so that the answer does not depend on the machine's speed.
EFFORT = 300_000

_NUMBERS = itertools.count()
_CONNECTIVES = {Op.AND: "and", Op.OR: "or", Op.NOT: "not", Op.SELECT: "ite"}
_TEMPLATES = {
    Op.LE: "(<= {} {})",
    Op.EQ: "(= {} {})",
    Op.NE: "(distinct {} {})",
    Op.MIN: "(let ((a {}) (b {})) (ite (< a b) a b))",
    Op.MAX: "(let ((a {}) (b {})) (ite (< a b) b a))",
    Op.FLOORDIV: "(let ((a {}) (b {})) (ite (< b 0) (div (- a) (- b)) (div a b)))",
    Op.DIV: "(let ((a {}) (b {})) (ite (< a 0) (- (div (- a) b)) (div a b)))",
}


def is_interpreted(expr: Expr) -> bool:
    """Whether it is logic, or arithmetic on unbounded integers."""
    if not isinstance(expr, Apply):
        return isinstance(expr, Poly | Const)
    if expr.op is Op.CAST:
        inner = expr.args[0]
        return expr.type.is_integer and (
            isinstance(inner, Poly) or (isinstance(inner, Scalar) and inner.type.is_integer)
        )
    return expr.args[-1].type is Type.INT or (
        expr.op in _CONNECTIVES and expr.args[-1].type is Type.BOOL
    )


@lru_cache(maxsize=1 << 14)
def unknowns(expr: Expr) -> frozenset[Expr]:
    if not is_interpreted(expr):
        return frozenset({(_setting(expr) or (_positive(expr),))[0]})
    return frozenset().union(*map(unknowns, expr.children))


def _setting(expr: Expr) -> tuple[Expr, int] | None:
    """`beta == 1.0`, as the scalar and a code for the number: it equals at most one number."""
    match _positive(expr):
        case Apply(Op.EQ, (Scalar() as scalar, Const(float(value)))) if math.isfinite(value):
            return scalar, int.from_bytes(struct.pack("d", value + 0.0))
    return None


def _positive(expr: Expr) -> Expr:
    """The same unknown for a test on data and for its opposite."""
    if expr.type is not Type.BOOL or not isinstance(expr, Apply):
        return expr
    opposite = negate(expr)
    return opposite if expr.op in (Op.NE, Op.LE) and not is_interpreted(opposite) else expr


@lru_cache(maxsize=1 << 14)
def is_linear(expr: Expr) -> bool:
    for node in walk(expr):
        match node:
            case Poly(terms) if terms and len(terms[0][0]) > 1:
                return False
            case Apply(Op.DIV | Op.FLOORDIV, (_, Poly(value=None))):
                return False
    return True


@cache
def _declaration(unknown: Expr) -> tuple[str, str]:
    """Its name, and the commands that introduce it."""
    name, kind = f"x{next(_NUMBERS)}", unknown.type
    commands = f"(declare-const {name} {'Bool' if kind is Type.BOOL else 'Int'})"
    if kind.is_integer:
        commands += f"(assert (<= {_number(kind.lowest)} {name} {kind.highest}))"
    return name, commands


@lru_cache(maxsize=1 << 14)
def _term(expr: Expr) -> str:
    match expr:
        case Poly(terms):
            return f"(+ 0 0 {' '.join(_product(*term) for term in terms)})"
        case Const(value):
            return "true" if value else "false"
        case Apply(Op.CAST, (inner,), kind) if is_interpreted(expr):
            low = _number(kind.lowest)
            return f"(+ {low} (mod (- {_term(inner)} {low}) {1 << kind.bits}))"
        case Apply(op, args) if is_interpreted(expr):
            if op in _CONNECTIVES:
                return f"({_CONNECTIVES[op]} {' '.join(map(_term, args))})"
            return _TEMPLATES[op].format(*map(_term, args))
        case _ if _positive(expr) is not expr:
            return f"(not {_term(_positive(expr))})"
        case _ if setting := _setting(expr):
            return f"(= {_term(setting[0])} {setting[1]})"
    return _declaration(expr)[0]


def _product(atoms: Sequence[Expr], factor: int) -> str:
    names = (f"(ite {_term(a)} 1 0)" if a.type is Type.BOOL else _term(a) for a in atoms)
    return f"(* {_number(factor)} {' '.join(names) or 1})"


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


@cache
def _interpreter() -> Callable[[str], str]:
    """Z3 reads a script much faster than its Python API builds the same terms."""
    import z3

    run = partial(z3.Z3_eval_smtlib2_string, z3.main_ctx().ref())
    run(f"(reset) (set-option :rlimit {EFFORT}) (push) (check-sat) (pop)")
    return run


def prepare() -> None:
    """Start Z3, so that worker processes inherit it."""
    if contradictory.cache_info().misses:  # what it can decide depends on what it was asked before
        contradictory.cache_clear()
        _interpreter.cache_clear()
    _interpreter()


@lru_cache(maxsize=1 << 14)
def contradictory(conditions: tuple[Expr, ...]) -> bool:
    """Whether Z3 shows that they cannot all hold."""
    import z3

    used = sorted(frozenset().union(*map(unknowns, conditions)), key=lambda unknown: unknown.order)
    script = [_declaration(unknown)[1] for unknown in used]
    script += (f"(assert {_term(condition)})" for condition in conditions)
    run = _interpreter()
    run("(push)")
    try:
        return run("".join([*script, "(check-sat)"])).strip() == "unsat"
    except z3.Z3Exception:  # it ran out of effort
        return False
    finally:
        run("(pop)")
