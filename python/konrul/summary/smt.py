"""Questions about sizes and indices, put to Z3. Data is opaque here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

from konrul.einsum.expr import Apply, Const, Expr, Op, Poly, walk
from konrul.einsum.types import Type

# A count of Z3's own steps, so that the answer does not depend on the machine's speed.
EFFORT = 300_000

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
        return False
    return expr.args[-1].type is Type.INT or (
        expr.op in _CONNECTIVES and expr.args[-1].type is Type.BOOL
    )


@lru_cache(maxsize=1 << 14)
def unknowns(expr: Expr) -> frozenset[Expr]:
    if not is_interpreted(expr):
        return frozenset({expr})
    return frozenset().union(*map(unknowns, expr.children))


@lru_cache(maxsize=1 << 14)
def is_linear(expr: Expr) -> bool:
    for node in walk(expr):
        match node:
            case Poly(terms) if terms and len(terms[0][0]) > 1:
                return False
            case Apply(Op.DIV | Op.FLOORDIV, (_, Poly(value=None))):
                return False
    return True


class _Script:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[Expr, str] = {}

    def term(self, expr: Expr) -> str:
        if expr not in self.names:
            self.names[expr] = self._translate(expr)
        return self.names[expr]

    def _translate(self, expr: Expr) -> str:
        match expr:
            case Poly(terms):
                return f"(+ 0 0 {' '.join(self._product(*term) for term in terms)})"
            case Const(value):
                return "true" if value else "false"
            case Apply(op, args) if is_interpreted(expr):
                operands = [self.term(arg) for arg in args]
                if op in _CONNECTIVES:
                    return f"({_CONNECTIVES[op]} {' '.join(operands)})"
                return _TEMPLATES[op].format(*operands)
        name, kind = f"x{len(self.names)}", expr.type
        self.lines.append(f"(declare-const {name} {'Bool' if kind is Type.BOOL else 'Int'})")
        if kind.is_integer:
            self.lines.append(f"(assert (<= {_number(kind.lowest)} {name} {kind.highest}))")
        return name

    def _product(self, atoms: Sequence[Expr], factor: int) -> str:
        names = (
            f"(ite {self.term(atom)} 1 0)" if atom.type is Type.BOOL else self.term(atom)
            for atom in atoms
        )
        return f"(* {_number(factor)} {' '.join(names) or 1})"


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


@cache
def _interpreter() -> Callable[[str], str]:
    """Z3 reads a script much faster than its Python API builds the same terms."""
    import z3

    run = partial(z3.Z3_eval_smtlib2_string, z3.main_ctx().ref())
    run(f"(set-option :rlimit {EFFORT}) (push) (check-sat) (pop)")
    return run


def prepare() -> None:
    """Start Z3, so that worker processes inherit it."""
    _interpreter()


@lru_cache(maxsize=1 << 14)
def contradictory(conditions: tuple[Expr, ...]) -> bool:
    """Whether Z3 shows that they cannot all hold."""
    import z3

    script = _Script()
    claims = [f"(assert {script.term(condition)})" for condition in conditions]
    run = _interpreter()
    run("(push)")
    try:
        return run("".join([*script.lines, *claims, "(check-sat)"])).strip() == "unsat"
    except z3.Z3Exception:  # it ran out of effort
        return False
    finally:
        run("(pop)")
