"""Whether two expressions are equal at every point where some facts hold."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from konrul.einsum import build
from konrul.einsum.expr import COMMUTATIVE, Apply, Call, Expr, Load, Op, Poly, Range, Reduce, walk
from konrul.einsum.rewrite import substitute, substitute_poly, substitute_ranges
from konrul.einsum.types import Type
from konrul.summary import smt
from konrul.summary.facts import Facts
from konrul.summary.normal import normal
from konrul.summary.simplify import simplify
from konrul.verify.bits import same_bits

_MAX_CASES = 6  # conditions that are split on, one inside another
_MAX_ORDERS = 24


def equal(left: Expr, right: Expr, facts: Facts, cases: int = _MAX_CASES) -> bool:
    if left.type is not right.type:
        return False
    if left is right or normal(left) is normal(right):
        return True
    left, right = simplify(left, facts), simplify(right, facts)
    if normal(left) is normal(right) or _alike(left, right, facts, cases):
        return True
    if (condition := _size_condition(left, right)) is not None and cases:
        sides = (condition, build.negate(condition))
        return all(equal(left, right, facts.given(side), cases - 1) for side in sides)
    return left.type.is_integer and same_bits(left, right)


def _size_condition(*exprs: Expr) -> Expr | None:
    """One that picks between the arms of a select, and that no reduction's index enters."""
    free = frozenset().union(*(expr.indices for expr in exprs))
    for node in walk(*exprs):
        if isinstance(node, Apply) and node.op is Op.SELECT:
            for part in build.parts(Op.AND, node.args[0]):
                if part.indices <= free and (smt.is_interpreted(part) or not part.children):
                    return part
    return None


def _alike(left: Expr, right: Expr, facts: Facts, cases: int) -> bool:
    """The same operation on equal operands."""

    def all_equal(these: Sequence[Expr], those: Sequence[Expr]) -> bool:
        return all(equal(a, b, facts, cases) for a, b in zip(these, those, strict=True))

    match left, right:
        case Poly(), Poly():
            assert isinstance(left, Poly) and isinstance(right, Poly)
            return facts.proves(build.is_zero(Poly.of(normal(left)) - Poly.of(normal(right))))
        case _ if (
            left.type is Type.BOOL
            and facts.given(left).proves(right)
            and facts.given(right).proves(left)
        ):
            return True
        case Load(a, these), Load(b, those):
            return a is b and all_equal(these, those)
        case Call(f, these), Call(g, those):
            return f == g and all_equal(these, those)
        case Apply(Op.SELECT, (c, *these)), Apply(Op.SELECT, (d, *those)):
            for test, arms in ((d, those), (build.negate(d), those[::-1])):
                if equal(c, test, facts, cases):
                    sides = zip((c, build.negate(c)), these, arms, strict=True)
                    return all(equal(a, b, facts.given(side), cases) for side, a, b in sides)
        case Apply(op, these), Apply(other, those) if op is other:
            return all_equal(these, those) or (op in COMMUTATIVE and all_equal(these, those[::-1]))
        case Reduce(op, own, body), Reduce(other, theirs, term) if op is other:
            own, names = substitute_ranges(own, {}, facts.indices)
            body = substitute(body, names)
            return any(
                equal(body, substitute(term, mapping), facts.inside(own), cases)
                for mapping in correspondences(own, theirs, facts)
            )
    return False


def correspondences(
    own: Sequence[Range], other: Sequence[Range], facts: Facts
) -> Iterator[dict[Expr, Expr]]:
    """Ways to express `other`'s indices in `own`'s, so that their points pair off one to one."""
    if len(own) != len(other):
        return
    indices = {r.index for r in other}
    orders = (
        order
        for order in itertools.islice(itertools.permutations(other), 720)
        if all(
            (indices & r.free) <= {outer.index for outer in order[:at]}
            for at, r in enumerate(order)
        )
    )

    def extend(order: Sequence[Range], mapping: dict[Expr, Expr]) -> Iterator[dict[Expr, Expr]]:
        if (at := len(mapping)) == len(own):
            yield mapping
            return
        mine, theirs = own[at], order[at]
        start, stop = (substitute_poly(bound, mapping) for bound in (theirs.start, theirs.stop))
        gap = build.maximum(Poly.of(normal(mine.extent))) - build.maximum(
            Poly.of(normal(stop - start))
        )
        if facts.inside(own[:at]).proves(build.is_zero(gap)):
            step = Poly.of(mine.index) - mine.start
            for index in (start + step, stop - 1 - step):
                yield from extend(order, {**mapping, theirs.index: index})

    found = (mapping for order in orders for mapping in extend(order, {}))
    yield from itertools.islice(found, _MAX_ORDERS)
