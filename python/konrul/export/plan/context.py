"""The ranges and conditions around a subexpression, and questions about all the points in them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from konrul.einsum import build
from konrul.einsum.expr import TRUE, Apply, Expr, Load, Op, Poly, Range, Reduce, walk
from konrul.einsum.program import If, Loop, Return, Statement
from konrul.einsum.types import Type
from konrul.export.plan.bounds import extreme, follows, is_nonnegative, nonempty
from konrul.export.plan.contract import Shortcut

Steps = tuple[Range | Expr, ...]  # from the outside in


def ranges_in(steps: Steps) -> tuple[Range, ...]:
    return tuple(step for step in steps if isinstance(step, Range))


def inner_steps(node: Expr) -> list[Steps]:
    """For each child, what lies between the node and it."""
    match node:
        case Reduce(_, ranges):
            return [*(ranges[: at // 2] for at in range(2 * len(ranges))), ranges]
        case Apply(Op.SELECT, (condition, _, _)):
            return [(), (condition,), (build.negate(condition),)]
        case Apply(Op.AND | Op.OR as op, (left, _), Type.BOOL):
            return [(), (left if op is Op.AND else build.negate(left),)]
    return [()] * len(node.children)


def occurrences(expr: Expr, steps: Steps = ()) -> Iterator[tuple[Expr, Steps]]:
    """Every subexpression, once for each context. A shortcut counts as its literal form."""
    seen, stack = set(), [(expr, steps)]
    while stack:
        if (item := stack.pop()) in seen:
            continue
        seen.add(item)
        node, steps = item
        if isinstance(node, Shortcut):
            stack.append((node.literal, steps))
            continue
        yield item
        children = zip(node.children, inner_steps(node), strict=True)
        stack += reversed([(child, steps + more) for child, more in children])


def placed(body: Sequence[Statement], steps: Steps = ()) -> Iterator[tuple[Statement, Steps]]:
    for statement in body:
        yield statement, steps
        match statement:
            case If(condition, then, otherwise):
                yield from placed(then, (*steps, condition))
                yield from placed(otherwise, (*steps, build.negate(condition)))
            case Loop(r, inner):
                yield from placed(inner, (*steps, r))


def evaluated(statement: Statement, steps: Steps) -> Iterator[tuple[Expr, Steps]]:
    """The occurrences in a statement's own expressions, its target included."""
    match statement:
        case If(expr) | Return(expr):
            yield from occurrences(expr, steps)
            return
    for r in [statement.range] if isinstance(statement, Loop) else statement.ranges:
        yield from (item for end in (r.start, r.stop) for item in occurrences(end, steps))
        steps += (r,)
    if not isinstance(statement, Loop):
        yield from occurrences(statement.guard, steps)
        steps += (statement.guard,) * (statement.guard is not TRUE)
        yield from (
            item for e in (statement.target, statement.value) for item in occurrences(e, steps)
        )


def is_total(*exprs: Expr) -> bool:
    """Whether it is safe to evaluate these anywhere: no memory is read, and nothing can trap."""
    for node in walk(*exprs):
        match node:
            case Load():
                return False
            case Apply(Op.DIV | Op.REM | Op.FLOORDIV, (_, by), kind) if not kind.is_float:
                if (build.number(by) or 0) <= 0:
                    return False
    return True


def reads_nothing(*exprs: Expr) -> bool:
    return not any(isinstance(node, Load) for node in walk(*exprs))


def bound(
    op: Op, value: Poly, steps: Steps, exact: bool = False, is_safe: Callable[..., bool] = is_total
) -> Expr:
    """The least (MIN) or greatest (MAX) value at any point, or if not `exact` one beyond that.

    `is_safe` says what the target may evaluate where the function would not have.
    """
    # Where C does not get to it, a maximum may have no terms, and a value that overflows.
    ends = (end for r in ranges_in(steps) for end in (r.start, r.stop))
    exact = exact or any(isinstance(node, Reduce) for node in walk(value, *ends))
    if not exact and (loose := extreme(op, value, ranges_in(steps))) and is_safe(loose):
        return loose
    if not exact and is_safe(value, *(r.extent for r in ranges_in(steps))):
        steps = ranges_in(steps)  # conditions only ever leave points out
    for r in ranges_in(steps):  # settle what is affine first, so that fewer points are searched
        alone = not any(r.index in step.free for step in steps) and not r.extent.indices
        if alone and is_total(r.start, r.stop) and (end := extreme(op, value, [r])):
            value = end
    unit = build.identity(op, Type.INT)
    condition: Expr = TRUE
    for step in reversed(steps):
        if not isinstance(step, Range):
            condition = build.all_of([step, condition])
        elif step.index not in condition.free and (end := extreme(op, value, [step])):
            value, condition = end, build.all_of([*nonempty([step]), condition])
        else:
            term = build.cast(build.select(condition, value, unit), Type.I64)
            value, condition = Poly.of(Reduce(op, (step,), term)), TRUE
    return build.select(condition, value, unit)


def ever(steps: Steps) -> Expr:
    """Whether there is any point. Indices that `steps` do not bind stay free."""
    condition: Expr = TRUE
    for step in reversed(steps):
        if not isinstance(step, Range):
            condition = build.all_of([step, condition])
        elif step.index not in condition.free:
            condition = build.all_of([*nonempty([step]), condition])
        else:
            found = Reduce(Op.MAX, (step,), build.cast(condition, Type.U8))
            condition = build.apply(Op.NE, found, build.const(0, Type.U8))
    return condition


def is_within(value: Poly, size: Poly, steps: Steps) -> bool:
    """Whether `0 <= value < size` at every point."""
    ranges = ranges_in(steps)
    facts = nonempty(ranges)
    facts += [p for s in steps if not isinstance(s, Range) for p in build.parts(Op.AND, s)]
    for gap in (value, size - value - 1):
        least = extreme(Op.MIN, gap, ranges)
        if not (follows(build.nonnegative(gap), facts) or (least and is_nonnegative(least, facts))):
            return False
    return True
