"""Rewriting sums so that more of them are matrix products.

A rewrite that would change where NaN and infinity come out tests the data first.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Apply, Const, Expr, Load, Op, Poly, Range, Reduce, walk
from konrul.einsum.program import Return, Statement, Write
from konrul.einsum.rewrite import rebuild, substitute
from konrul.einsum.types import Type
from konrul.export.plan.bounds import nonempty
from konrul.export.plan.domains import boxed, is_box
from konrul.export.plan.products import as_product, factors, multiply, used
from konrul.export.plan.traverse import reads_memory
from konrul.export.plan.views import indices_of, volume


def contract(statement: Write | Return) -> list[Statement]:
    ranges: tuple[Range, ...] = ()
    if not isinstance(statement, Return):
        ranges = statement.ranges
        if not is_box(ranges) or used(ranges, statement.guard):
            return [statement]
    return [replace(statement, value=_rewrite(statement.value, ranges))]


@dataclass(frozen=True, eq=False)
class Shortcut(Expr):
    """`literal`, which `fast` equals where `needs` holds and the tested operands are finite."""

    needs: Expr
    tests: Expr  # sums of `x - x` added up: zero if every `x` is finite, and otherwise NaN
    fast: Expr
    literal: Expr

    @property
    def type(self) -> Type:  # type: ignore[override]
        return self.literal.type

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.needs, self.tests, self.fast, self.literal

    @property
    def operands(self) -> list[tuple[tuple[Range, ...], Expr]]:
        """Each `x`, with its ranges."""
        found = []
        for test in build.parts(Op.ADD, self.tests):
            ranges, body = (test.ranges, test.body) if isinstance(test, Reduce) else ((), test)
            found += [(ranges, body.children[0])] if body.children else []
        return found

    def lowered(self) -> Expr:
        finite = build.apply(Op.EQ, self.tests, build.const(0, self.type))
        return build.select(build.all_of([self.needs, finite]), self.fast, self.literal)


def _shortcut(
    needs: Expr, finite: Sequence[Expr], fast: Expr, literal: Expr, ranges: Sequence[Range]
) -> Expr:
    tests = build.const(0, literal.type)
    for x in dict.fromkeys(x for x in finite if x.type.is_float and not isinstance(x, Const)):
        test = build.reduction(Op.ADD, used(ranges, x), Apply(Op.SUB, (x, x), x.type))
        tests = test if isinstance(tests, Const) else Apply(Op.ADD, (tests, test), x.type)
    if needs is TRUE and isinstance(tests, Const):
        return fast
    return Shortcut(needs, tests, fast, literal)


def _rewrite(expr: Expr, outer: tuple[Range, ...]) -> Expr:
    """Visits only what is evaluated at every point of the box `outer`, as the tests of data are."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            match node:
                case Reduce():
                    done[node] = _rewrite_reduction(node, outer)
                case Apply(Op.SELECT | Op.AND | Op.OR, (first, *rest)) if used(outer, first):
                    # The rest is evaluated only in places. It follows `first` where they share.
                    done[node] = rebuild(node, [visit(first), *(known(arg) for arg in rest)])
                case _:
                    done[node] = rebuild(node, [visit(child) for child in node.children])
        return done[node]

    def known(node: Expr) -> Expr:
        if node in done or isinstance(node, Reduce):
            return done.get(node, node)
        return rebuild(node, [known(child) for child in node.children])

    return visit(expr)


def _rewrite_reduction(node: Reduce, outer: tuple[Range, ...]) -> Expr:
    if is_box(node.ranges, outer):
        node = Reduce(node.op, node.ranges, _rewrite(node.body, (*outer, *node.ranges)))
        node = _forwards(node, outer)
    if node.op is not Op.ADD:
        return node
    return _unmask(node, outer) or _split(node, outer) or _nest(node, outer) or node


def _split(node: Reduce, outer: tuple[Range, ...]) -> Expr | None:
    """A sum of several products, as in complex arithmetic, is several sums."""
    match node.body:
        case Apply(Op.ADD | Op.SUB as op, args):
            sums = []
            for part in (Reduce(Op.ADD, node.ranges, arg) for arg in args):
                product = as_product(part, outer)
                sums.append(part if product and product.is_matrix else _split(part, outer))
            if sums[0] and sums[1]:
                return build.apply(op, sums[0], sums[1])
    return None


def _unmask(node: Reduce, outer: tuple[Range, ...]) -> Expr | None:
    """A triangle or a padded window is a whole product with zeros in one operand."""
    box = boxed(node.ranges, outer)
    inner, mask, term = _masked(box.reduction(node), outer) if box else ((), TRUE, node)
    if mask is TRUE or not inner:
        return None
    zero = build.const(0, node.type)
    product = as_product(Reduce(Op.ADD, inner, term), outer)
    if product is None or not product.is_matrix:
        return None
    ranges = (*outer, *inner)
    sides, tests = [], []
    for side in (product.left, product.right):
        others = [r for r in used(ranges, mask) if r.index not in side.free]
        count = build.reduction(Op.MAX, others, build.cast(mask, Type.U8))
        needed = build.apply(Op.NE, count, build.const(0, Type.U8)) if others else mask
        sides.append(build.select(needed, side, zero))
        tests += [sides[-1]] * bool(others)
    if len(tests) == 2:
        return None
    fast = Reduce(Op.ADD, inner, build.apply(Op.MUL, *sides))
    return _shortcut(TRUE, tests, fast, node, ranges)


def _masked(node: Expr, outer: tuple[Range, ...]) -> tuple[tuple[Range, ...], Expr, Expr]:
    """Nested sums and selects of zero as ranges, one condition, and a term."""
    ranges: tuple[Range, ...] = ()
    conditions: list[Expr] = []
    while True:
        match node:
            case Reduce(Op.ADD, more, body) if is_box(more, (*outer, *ranges)):
                if conditions and any(reads_memory([r.start, r.stop]) for r in more):
                    break
                ranges, node = (*ranges, *more), body
            case Apply(Op.SELECT, (condition, then, Const(0))):
                conditions.append(condition)
                node = then
            case Apply(Op.SELECT, (condition, Const(0), otherwise)):
                conditions.append(build.negate(condition))
                node = otherwise
            case _:
                break
    return ranges, build.all_of(conditions), node


def _forwards(node: Reduce, outer: tuple[Range, ...]) -> Reduce:
    """Go through a window from its start, as a convolution's source does not."""
    loads = [n for n in walk(node.body) if isinstance(n, Load) and n.subscripts]
    largest = max(loads, key=lambda load: len(used((*outer, *node.ranges), load)), default=None)
    for r in node.ranges:
        parts = largest.subscripts[-1].linear(r.index) if largest else None
        if parts and (parts[0].value or 0) < 0:
            mirrored = r.start + r.stop - Poly.of(r.index) - 1
            node = Reduce(node.op, node.ranges, substitute(node.body, {r.index: mirrored}))
    return node


def _nest(node: Reduce, outer: tuple[Range, ...]) -> Expr | None:
    """Sum first over an index that few factors use, as in a chain of matrices."""
    if not is_box(node.ranges, outer):
        return None
    ranges = (*outer, *node.ranges)
    terms, remaining, tests = factors(node.body), list(node.ranges), []
    while not _is_cheap(Reduce(Op.ADD, tuple(remaining), multiply(terms, ranges)), outer):
        groups = [[term for term in terms if r.index in term.free] for r in remaining]
        groups = [group for group in groups if 0 < len(group) < len(terms)]
        if not groups:
            break
        group = min(groups, key=lambda group: volume(used(ranges, *group)))
        rest = [term for term in terms if term not in group]
        summed = [r for r in used(remaining, *group) if r not in used(remaining, *rest)]
        tests += rest
        terms = [*rest, Reduce(Op.ADD, tuple(summed), multiply(group, ranges))]
        remaining = [r for r in remaining if r not in summed]
        if not remaining:
            break
    if len(remaining) == len(node.ranges):
        return None
    fast = build.reduction(Op.ADD, remaining, multiply(terms, ranges))
    return _shortcut(build.all_of(nonempty(node.ranges)), tests, fast, node, ranges)


def _is_cheap(node: Reduce, outer: tuple[Range, ...]) -> bool:
    """Whether no order of summation saves a factor of a size."""
    ranges, terms = (*outer, *node.ranges), factors(node.body)
    whole = len(used(ranges, node.body))
    spaces = [used(ranges, *(t for t in terms if i in t.free)) for i in indices_of(node.ranges)]
    if any(0 < len(space) < whole for space in spaces):
        return False
    product = as_product(node, outer)
    sides = (product.left, product.right) if product else (node.body,)
    formed = [side for side in sides if len(factors(side)) > 1]
    return len(node.ranges) == 1 or all(len(used(ranges, side)) < whole for side in formed)
