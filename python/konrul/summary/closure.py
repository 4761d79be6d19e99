"""From the effect of one iteration to the effect of a whole loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Apply,
    Array,
    Expr,
    Index,
    Last,
    Load,
    Node,
    Op,
    Poly,
    Range,
    Storage,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, Write, expressions, ranked
from konrul.einsum.rewrite import substitute, transform
from konrul.summary.addresses import locate, may_collide
from konrul.summary.carried import Recurrence, Solution
from konrul.summary.facts import Carried, Facts
from konrul.summary.fuse import collides_with_itself, fuse_sums, fuse_writes
from konrul.summary.memory import Memory
from konrul.summary.records import solve_follower
from konrul.summary.recurrences import horner, solve
from konrul.summary.simplify import Rewriter, renamed, simplifier, simplify, substitute_write

Lifted = Callable[[Poly], list[Write]]  # an array's writes after so many iterations

LOST = "lost"  # names the contents of a scratch array that no closed form describes


class Dependence(Exception):  # noqa: N818
    """The iterations must run in order, because of this variable or this access."""

    def __init__(self, cause: Carried | Load, write: Write | None = None) -> None:
        self.cause = cause
        self.write = write


class Closure:
    """Solves for what an iteration finds in the variables and the arrays that the loop changes."""

    def __init__(
        self, loop: Range, body: Memory, recurrences: Sequence[Recurrence], facts: Facts
    ) -> None:
        assert body.outer is not None
        self.loop, self.outer, self.facts = loop, body.outer, facts
        self.inside = facts.inside([loop])
        self.arrays = {stale: array for array, stale in body.stale.items()}
        self.writes = {array: list(writes) for array, writes in body.writes.items() if writes}
        self.recurrences = {recurrence.variable: recurrence for recurrence in recurrences}
        self.unknown: set[Node] = {*self.arrays, *self.recurrences}
        self.solutions: dict[Carried, Solution] = {}
        self.cells: dict[Carried, Dependence] = {}
        self.lifted: dict[Array, Lifted] = {}

    def close(self) -> tuple[list[list[Write]], dict[Carried, Expr]]:
        """Each array's writes, and the final value of each variable."""
        self._rewrite(self._untouched)
        for array in self.writes:
            self._carry(array)
        while self.recurrences or len(self.lifted) < len(self.writes):
            if not (self._solve_variables() or self._solve_arrays()):
                raise self._blame()
            self._rewrite(self._solved)
        total = self.loop.stop
        finals = {
            variable: fuse_sums(simplify(solution(total), self.facts), self.facts)
            for variable, solution in self.solutions.items()
        }
        return [lifted(total) for lifted in self.lifted.values()], finals

    def stop_unless(self, goes_on: Expr) -> Expr | None:
        """End the loop before the first iteration that fails this test.

        Gives the test in terms of memory as the loop finds it, if no iteration affects it.
        """
        test = Rewriter(self._untouched, lambda e: self._depends([e])).expr(goes_on, self.inside)
        if self._depends([test]):
            return None
        whole = self.inside.given(goes_on)
        for array, writes in list(self.writes.items()):
            settled = (simplifier().write(write, whole) for write in writes)
            self.writes[array] = [write for write in settled if write.guard is not FALSE]
            if not self.writes[array]:
                del self.writes[array]
        first = build.position(Op.MIN, self.loop, build.negate(test))
        self.loop = Range(self.loop.index, ZERO, build.minimum(self.loop.stop, first))
        return test

    def _rewrite(self, change: Callable[[Expr, Facts], Expr]) -> None:
        rewriter = Rewriter(change, lambda expr: not self.unknown.isdisjoint(expr.free))
        self.recurrences = {
            variable: replace(recurrence, update=rewriter.expr(recurrence.update, self.inside))
            for variable, recurrence in self.recurrences.items()
        }
        self.writes = {
            array: [rewriter.write(write, self.inside) for write in writes]
            for array, writes in self.writes.items()
        }

    def _untouched(self, expr: Expr, facts: Facts) -> Expr:
        """A load that no earlier iteration can have written reads what was there before."""
        if not (isinstance(expr, Load) and expr.array in self.arrays):
            return expr
        load = Load(self.arrays[expr.array], expr.subscripts)
        if any(self._precedes(write, load, facts) for write in self.writes.get(load.array, ())):
            return self._pivot(load, facts) or expr
        return self.outer.read(load, facts)

    def _pivot(self, load: Load, facts: Facts) -> Expr | None:
        """A fixed element that one iteration overwrites, as `x[k]` in `x[i] /= x[k]`.

        Those after it read what it stored, which is known if it read nothing that had changed.
        """
        (write, *others), now = self.writes[load.array], Poly.of(self.loop.index)
        if (
            others
            or self.loop.index in load.free
            or self._depends([*_places(write), *load.children])
        ):
            return None
        if not self._moves(write) or ranked(write)[1] is not None:
            return None
        anywhere = Assign(write.target, now, write.ranges)
        turn = locate(self._over(anywhere, now), load, facts, assume=True)
        if turn.ranges or collides_with_itself(self._over(anywhere, now), facts):
            return None
        earlier = self._over(anywhere, Poly.of(turn.value))

        def as_found(expr: Expr, facts: Facts) -> Expr:
            if not (isinstance(expr, Load) and self.arrays.get(expr.array) is load.array):
                return expr
            plain = Load(load.array, expr.subscripts)
            changed = may_collide(earlier, plain, facts, assume=True)
            return expr if changed else self.outer.read(plain, facts)

        hit = locate(self._over(write, now), load, facts, assume=True)
        old, reader = self.outer.read(load, facts), Rewriter(as_found, lambda e: self._depends([e]))
        new = hit.value if isinstance(write, Assign) else build.apply(Op.ADD, old, hit.value)
        value = reader.expr(build.select(hit.condition, new, old), facts)
        return None if hit.ranges or self._depends([value]) else value

    def _carry(self, array: Array) -> None:
        """A read of the previous iteration's write, as in `y[i] += y[i - 1]`, is a variable."""
        (write, *others), index = self.writes[array], self.loop.index
        if others or write.ranges or write.guard is not TRUE or self._depends(_places(write)):
            return
        previous, first = (
            substitute(write.target, {index: at}) for at in (Poly.of(index) - 1, -ONE)
        )
        assert isinstance(previous, Load) and isinstance(first, Load)
        if not any(self._is_stale(node, previous) for node in walk(write.value)):
            return
        if self._precedes(write, write.target, self.inside):
            return
        variable = Carried(f"{array.name}%carried", array.type)
        self.cells[variable] = Dependence(previous, write)
        self._rewrite(lambda expr, _: variable if self._is_stale(expr, previous) else expr)
        value = self.writes[array][0].value
        if isinstance(write, Accumulate):
            value = build.apply(Op.ADD, self.outer.read(write.target, self.inside), value)
        start = self.outer.read(first, self.facts.given(build.nonnegative(self.loop.stop - 1)))
        self.writes[array] = [Assign(write.target, value)]
        self.recurrences[variable] = Recurrence(variable, start, value, index)
        self.unknown.add(variable)

    def _solved(self, expr: Expr, facts: Facts) -> Expr:
        now = Poly.of(self.loop.index)
        if isinstance(expr, Carried) and expr in self.solutions:
            return simplify(self.solutions[expr](now), facts)
        if isinstance(expr, Load) and (array := self.arrays.get(expr.array)) in self.lifted:
            assert array is not None
            so_far = Memory(self.inside, self.outer)
            so_far.writes[array] = self.lifted[array](now)
            return so_far.read(Load(array, expr.subscripts), facts)
        adds = isinstance(expr, Apply) and expr.op in (Op.ADD, Op.SUB)
        return fuse_sums(expr, facts) if adds else expr

    def _precedes(self, write: Write, access: Load, facts: Facts) -> bool:
        """Whether the write, in an earlier iteration, may touch the element."""
        if self._depends(_places(write)):
            return True
        known = (c for c in build.parts(Op.AND, write.guard) if not self._depends([c]))
        earlier = self._over(replace(write, guard=build.all_of(known)), Poly.of(self.loop.index))
        return may_collide(earlier, access, facts, assume=True)

    def _over(self, write: Write, iterations: Poly) -> Write:
        return replace(write, ranges=(Range(self.loop.index, ZERO, iterations), *write.ranges))

    def _depends(self, exprs: Iterable[Expr], *but: Node) -> bool:
        return any(self.unknown.intersection(expr.free).difference(but) for expr in exprs)

    def _solve_variables(self) -> bool:
        found: dict[Carried, Solution | None] = {}
        for variable, recurrence in self.recurrences.items():
            if not self._depends([recurrence.update], variable):
                found[variable] = self._solve(recurrence)
                if not found[variable] and not self._is_used(variable):
                    found[variable] = horner(recurrence)
            for leader in self.recurrences.values():
                pair = (variable, leader.variable)
                if not found.get(variable) and not self._depends(
                    [recurrence.update, leader.update], *pair
                ):
                    found[variable] = solve_follower(recurrence, leader)
        for variable, solution in found.items():
            if solution is not None:
                self.solutions[variable] = solution
                del self.recurrences[variable]
        return any(found.values())

    def _solve(self, recurrence: Recurrence) -> Solution | None:
        """A flag that stops the reading is a search: its closed form reads on to the end."""
        if solution := solve(recurrence):
            self.facts.assumed.searched |= recurrence.skipped()
        return solution

    def _is_used(self, variable: Carried) -> bool:
        """Whether anything but its own update needs its value in each iteration."""
        uses = [r.update for r in self.recurrences.values() if r.variable is not variable]
        uses += [e for writes in self.writes.values() for w in writes for e in expressions(w)]
        return any(variable in use.free for use in uses)

    def _solve_arrays(self) -> bool:
        before = len(self.lifted)
        for array, writes in self.writes.items():
            if array not in self.lifted:
                writes[:] = map(self._ranked, writes)
                if each := self._lift_each(writes):
                    self.lifted[array] = self._lift_all(array, each)
        return len(self.lifted) > before

    def _ranked(self, write: Write) -> Write:
        """Where an index array sends several iterations to one element, the last of them counts."""
        index = self.loop.index
        steered = any(
            isinstance(n, Load) and index in n.free for n in walk(*write.target.subscripts)
        )
        if not (steered and isinstance(write, Assign)) or self._depends(expressions(write)):
            return write
        if ranked(write)[1] is not None or not self._meets_itself(write):
            return write
        return replace(write, guard=build.all_of([write.guard, Last(Poly.of(index))]))

    def _meets_itself(self, write: Write) -> bool:
        write = renamed(write, self.inside)
        return self._precedes(
            write, write.target, self.inside.inside(write.ranges).given(write.guard)
        )

    def _lift_each(self, writes: Sequence[Write]) -> list[Callable[[Poly], Write]]:
        each = [self._lift(write) for write in writes]
        return [lifted for lifted in each if lifted] if all(each) else []

    def _lift(self, write: Write) -> Callable[[Poly], Write] | None:
        index = self.loop.index
        if self._depends(_places(write)):
            return None
        if self._moves(write):
            return None if self._depends(expressions(write)) else lambda n: self._over(write, n)

        # The same elements each time round, so each is a variable of its own.
        conditions = build.parts(Op.AND, write.guard)
        varying = [c for c in conditions if index in c.free or self._depends([c])]
        if ranked(write)[1] is not None and (varying or self._depends(expressions(write))):
            return None  # which point wins an element may change from one iteration to the next
        guard = build.all_of(c for c in conditions if c not in varying)
        target, inside = write.target, self.facts.inside(write.ranges).given(guard)
        cell = Carried(target.array.name, target.type)
        value = (
            build.apply(Op.ADD, cell, write.value) if isinstance(write, Accumulate) else write.value
        )
        update = transform(
            build.select(build.all_of(varying), value, cell),
            lambda e: cell if self._is_stale(e, target) else e,
        )
        if self._depends([update]):
            return None
        if cell not in update.free:
            return lambda n: replace(
                substitute_write(write, {index: n - 1}, self.facts),
                guard=build.all_of([build.nonnegative(n - 1), guard]),
            )
        adds = isinstance(write, Accumulate) and not self._depends(expressions(write))
        if isinstance(write, Accumulate) and not adds and collides_with_itself(write, self.inside):
            return None
        start = build.const(0, target.type) if adds else self.outer.read(target, inside)
        if (solution := self._solve(Recurrence(cell, start, update, index))) is None:
            return None
        kind = Accumulate if adds else Assign
        only_sets = not adds and not self._depends(expressions(write))

        def lifted(n: Poly) -> Write:
            total = solution(n)
            total = total if n.indices - self.facts.indices else fuse_sums(total, inside)
            match total:  # an element that the loop never reads is not touched unless it is set
                case Apply(Op.SELECT, (ever, last, kept)) if kept is start and only_sets:
                    return Assign(target, last, write.ranges, build.all_of([guard, ever]))
            return kind(target, total, write.ranges, guard)

        return lifted

    def _is_stale(self, expr: Expr, target: Load) -> bool:
        return (
            isinstance(expr, Load)
            and (self.arrays.get(expr.array), expr.subscripts) == target.fields
        )

    def _moves(self, write: Write) -> bool:
        return any(self.loop.index in place.free for place in _places(write))

    def _lift_all(self, array: Array, each: Sequence[Callable[[Poly], Write]]) -> Lifted:
        if (clash := self._clash(self.writes[array])) is None:
            return lambda n: [lifted(n) for lifted in each]
        if array.storage is not Storage.TEMPORARY:
            raise Dependence(clash.target, clash)
        cell = Range(Index("cell"), ZERO, Poly.of(1 << 62))
        target = Load(array, (Poly.of(cell.index),))
        return lambda n: [Assign(target, Carried(LOST, array.type), (cell,))]

    def _clash(self, writes: Sequence[Write]) -> Write | None:
        """A write that keeps them from running one after another, each for all its iterations."""
        if all(isinstance(w, Accumulate) and not self._depends(expressions(w)) for w in writes):
            return None
        if all(self._overwrites(write) for write in writes):
            return None
        if (
            all(self._moves(write) and isinstance(write, Assign) for write in writes)
            and len(writes) > 1
        ):
            whole = [self._over(write, self.loop.stop) for write in writes]
            if len(fuse_writes(whole, self.facts)) == 1:
                return None
        for at, write in enumerate(writes):
            write = renamed(write, self.inside)
            facts = self.inside.inside(write.ranges).given(write.guard)
            rivals = [*writes[at + 1 :]]
            if isinstance(write, Assign) and self._moves(write):
                rivals += [write] * (ranked(write)[1] is not Poly.of(self.loop.index))
            elif not self._moves(write) and not self._overwrites(write):
                rivals += writes[:at]  # it was solved as if nothing else wrote its elements
                if any(may_collide(w, write.target, facts, assume=True) for w in writes[:at]):
                    return write
            if any(self._precedes(rival, write.target, facts) for rival in rivals):
                return write
        return None

    def _overwrites(self, write: Write) -> bool:
        """Whether each iteration replaces the same elements, whatever they held."""
        steady = not self._moves(write) and self.loop.index not in write.guard.free
        return isinstance(write, Assign) and steady and not self._depends(expressions(write))

    def _blame(self) -> Dependence:
        for variable, recurrence in self.recurrences.items():
            if variable in recurrence.update.free:
                return self.cells.get(variable) or Dependence(variable)
        for array, writes in self.writes.items():
            for write in writes if array not in self.lifted else ():
                for node in walk(*expressions(write)):
                    if isinstance(node, Load) and self.arrays.get(node.array) is array:
                        return Dependence(Load(array, node.subscripts), write)
        if self.recurrences:
            return Dependence(next(iter(self.recurrences)))
        write = next(writes[0] for array, writes in self.writes.items() if array not in self.lifted)
        return Dependence(write.target, write)


def _places(write: Write) -> list[Expr]:
    return [*write.target.subscripts, *(bound for r in write.ranges for bound in (r.start, r.stop))]
