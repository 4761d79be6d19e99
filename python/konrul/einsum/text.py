"""Programs and their parts, as text for people."""

from __future__ import annotations

from konrul.einsum.describe import Describer
from konrul.einsum.expr import FALSE, ONE, TRUE, ZERO, Expr, Index, Poly, Storage
from konrul.einsum.printer import print_lines, print_term
from konrul.einsum.program import Disjoint, Holds, Precondition, Program, ReadsAhead, Signature
from konrul.einsum.scope import Scope

_FLAT = Describer(Scope(Signature("", (), None), {}, {}))


def show(program: Program, scope: Scope | None = None) -> list[str]:
    """The program's lines of einsum."""
    return print_lines(
        Describer(scope or Scope.of(program), program.temporaries).lines(program.body)
    )


def show_expression(expr: Expr) -> str:
    """With each subscript as the C has it."""
    return print_term(_FLAT.size(expr) if isinstance(expr, Poly) else _FLAT.term(expr))


def show_precondition(precondition: Precondition) -> str:
    match precondition:
        case ReadsAhead(_, array):
            return f"{array.name} can be read past the point where the loop stops early"
        case Holds(condition):
            return show_expression(condition)
        case Disjoint(output, other, same_if):
            text = f"{output.name} does not overlap {other.name}"
            if same_if is FALSE:
                return text
            when = "" if same_if is TRUE else f" and {show_expression(same_if)}"
            return f"{text}, unless they are the same array{when}"


def show_views(scope: Scope) -> list[str]:
    """Where each tensor lies, for those that are not simply their array."""
    lines = []
    for name, tensors in scope.tensors.items():
        for view in (tensor.view for tensor in tensors):
            if view.offset is not ZERO or view.strides not in (None, (ONE,)):
                letters = [c for c in "ijklpqrstuvw" if c not in scope.scalars][: view.rank]
                if len(letters) == view.rank and view.array.storage is not Storage.TEMPORARY:
                    load = view.load([Poly.of(Index(letter)) for letter in letters])
                    lines.append(f"{name}[{','.join(letters)}] is {show_expression(load)}")
    return lines
