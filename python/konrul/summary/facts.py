"""What is known about sizes and indices at a point, and what follows from it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from konrul.einsum.build import (
    all_of,
    any_of,
    negate,
    nonnegative,
    parts,
)
from konrul.einsum.expr import (
    FALSE,
    TRUE,
    Apply,
    Array,
    Expr,
    Index,
    Node,
    Op,
    Poly,
    Range,
    Reduce,
    is_total,
    walk,
)
from konrul.einsum.types import Type
from konrul.summary import smt
from konrul.summary.bounds import Bounds
from konrul.summary.witness import witnesses

_witnesses = lru_cache(maxsize=1 << 10)(witnesses)


@dataclass(frozen=True, eq=False)
class Carried(Expr):
    """A value that is not known yet, such as a variable's at the start of an iteration."""

    name: str
    type: Type


@dataclass(eq=False)
class Assumptions:
    """The preconditions found so far on one path through a function."""

    conditions: list[Expr] = field(default_factory=list)
    # Arrays whose loads do not mean the contents that the caller passed.
    changing: set[Array] = field(default_factory=set)
    # Signed terms that may overflow, although the source's own never do.
    may_wrap: set[Expr] = field(default_factory=set)
    # Arrays that the summary may read where the source has already stopped.
    searched: set[Array] = field(default_factory=set)

    def is_argument(self, expr: Expr) -> bool:
        """Whether it can be evaluated when the function is called."""
        return not any(isinstance(v, Index | Carried) or v in self.changing for v in expr.free)

    def is_setting(self, expr: Expr) -> bool:
        """Whether it is such a value, and no loop went into it."""
        return self.is_argument(expr) and not any(isinstance(e, Reduce) for e in walk(expr))


@dataclass(frozen=True, eq=False)
class Facts:
    assumed: Assumptions
    ranges: tuple[Range, ...] = ()
    conditions: tuple[Expr, ...] = ()

    @cached_property
    def indices(self) -> frozenset[Node]:
        return frozenset(r.index for r in self.ranges)

    @cached_property
    def sizes(self) -> frozenset[Node]:
        """The indices, and what their bounds are made of."""
        return self.indices.union(*(r.free for r in self.ranges))

    def inside(self, ranges: Sequence[Range]) -> Facts:
        assert self.indices.isdisjoint(r.index for r in ranges), "an index hides another"
        return Facts(self.assumed, (*self.ranges, *ranges), self.conditions) if ranges else self

    def given(self, condition: Expr) -> Facts:
        new = parts(Op.AND, condition)
        return Facts(self.assumed, self.ranges, (*self.conditions, *new)) if new else self

    @property
    def simplified(self) -> dict[Expr, Expr]:
        """What has been simplified under these same facts."""
        return self._assumed().simplified

    def proves(self, claim: Expr) -> bool:
        if (known := (proved := self._assumed().proved).get(claim)) is None:
            known = proved[claim] = self._proves(claim)
        return known

    def _proves(self, claim: Expr) -> bool:
        if self.shows(claim):
            return True
        relevant = self._relevant(claim)
        if not relevant and not smt.is_interpreted(claim):
            return False
        if any(witness.refutes(claim) for witness in _witnesses(self.ranges, tuple(relevant))):
            return False
        return smt.contradictory((negate(claim), *relevant))

    def decide(self, condition: Expr) -> Expr:
        """TRUE or FALSE if the facts settle it, and otherwise the condition."""
        opposite = negate(condition)
        for holds in (self.shows, self.proves):
            if holds(condition):
                return TRUE
            if holds(opposite):
                return FALSE
        return condition

    def shows(self, claim: Expr) -> bool:
        """A quick, incomplete `proves`."""
        if (known := (shown := self._assumed().shown).get(claim)) is None:
            known = shown[claim] = self._shows(claim)
        return known

    def _shows(self, claim: Expr) -> bool:
        if claim is TRUE or claim in self._assumed().certain or claim in self.assumed.conditions:
            return True
        match claim:
            case Apply(Op.AND, args):
                return all(map(self.shows, args))
            case Apply(Op.OR, args):
                return any(map(self.shows, args))
            case Apply(Op.LE, (_, Poly() as value)):
                return self._bounds().is_nonnegative(value)
            case Apply(Op.NE, (_, Poly() as value)):
                return self._bounds().is_nonnegative(value - 1) or self._bounds().is_nonnegative(
                    -value - 1
                )
        return False

    def lower_bound(self, value: Poly) -> Poly | None:
        """A bound that depends on no index."""
        return self._bounds().lower_bound(value)

    def upper_bound(self, value: Poly) -> Poly | None:
        return self._bounds().upper_bound(value)

    def _bounds(self) -> Bounds:
        return Bounds(self.ranges, self._assumed().inequalities)

    def sufficient(self, values: Iterable[Poly], scan: bool = False) -> Expr | None:
        """A condition on the arguments under which none of the values is ever negative.

        With `scan`, it may be one on the extremes of an array.
        """
        is_usable = self.assumed.is_argument if scan else self.assumed.is_setting
        needs = []
        for value in values:
            if not self.proves(nonnegative(value)):
                bound = self._bounds().lower_bound(value, scan)
                if bound is None or not is_usable(bound):
                    return None
                needs.append(nonnegative(bound))
        return all_of(needs)

    def assume(self, condition: Expr) -> bool:
        """Make it a precondition of reaching this point, unless it could never be met here."""
        if condition is TRUE:
            return True
        if not self.assumed.is_argument(condition) or self.proves(negate(condition)):
            return False
        extents = filter(None, (self.upper_bound(r.extent) for r in self.ranges))
        reached = [*self.conditions, *(nonnegative(extent - 1) for extent in extents)]
        skipped = [negate(c) for c in dict.fromkeys(reached) if self.assumed.is_setting(c)]
        if all(map(is_total, [*skipped, condition])):
            for each in list(skipped):  # n <= 0 adds nothing to n <= 1
                implies = Facts(Assumptions()).given(each).shows
                if any(other is not each and implies(other) for other in skipped):
                    skipped.remove(each)
        self.assumed.conditions += (any_of([*skipped, part]) for part in self._clauses(condition))
        return True

    def _clauses(self, condition: Expr) -> list[Expr]:
        """Short conditions that together say the same here. Argument checks come as a tangle."""
        clauses = _distributed(condition)
        if len(clauses) == 1 or not is_total(condition):
            return clauses
        whole, kept = self.given(condition), list[Expr]()
        for clause in clauses:
            if not self.given(all_of(kept)).proves(clause):
                options = parts(Op.OR, clause)
                for option in list(options):
                    fewer = [other for other in options if other is not option]
                    options = fewer if fewer and whole.proves(any_of(fewer)) else options
                kept.append(any_of(options))
        return kept

    def _assumed(self) -> _Assumed:
        key = tuple(self.assumed.conditions)
        if key not in self._remembered:
            self._remembered[key] = _Assumed.under(key, self.ranges, self.conditions)
        return self._remembered[key]

    @cached_property
    def _remembered(self) -> dict[tuple[Expr, ...], _Assumed]:
        return {}

    def _relevant(self, claim: Expr) -> list[Expr]:
        """Z3 is much quicker without the facts that have no bearing on the claim."""
        pending, chosen, local = list(self._assumed().certain), [], self._assumed().local
        own = unknowns = smt.unknowns(claim)
        while found := [c for c in pending if c is FALSE or unknowns & smt.unknowns(c)]:
            chosen += found
            pending = [c for c in pending if c not in found]
            unknowns = unknowns.union(*map(smt.unknowns, found))
        around = unknowns.union(*map(smt.unknowns, local))
        clauses = [
            c
            for c in self._assumed().clauses
            if own & smt.unknowns(c) and len(smt.unknowns(c) - around) < 2
        ]
        unknowns = unknowns.union(*map(smt.unknowns, clauses))
        chosen += [*clauses, *(c for c in pending if unknowns & smt.unknowns(c))]
        return [c for c in chosen if smt.is_linear(c) or c in local or not smt.is_linear(claim)]


@dataclass(frozen=True)
class _Assumed:
    """The facts of one point, with the preconditions reduced to what they say there."""

    local: tuple[Expr, ...]  # without the preconditions
    certain: dict[Expr, None]
    clauses: list[Expr]  # that still have alternatives
    inequalities: list[Poly]  # polynomials that are not negative
    shown: dict[Expr, bool] = field(default_factory=dict)
    proved: dict[Expr, bool] = field(default_factory=dict)
    simplified: dict[Expr, Expr] = field(default_factory=dict)

    @staticmethod
    @lru_cache(maxsize=1 << 13)
    def under(
        preconditions: tuple[Expr, ...], ranges: tuple[Range, ...], local: tuple[Expr, ...]
    ) -> _Assumed:
        for r in ranges:
            index = Poly.of(r.index)
            local += tuple(map(nonnegative, (index - r.start, r.stop - index - 1, r.extent - 1)))
        certain, clauses = dict.fromkeys(local), []
        for condition in preconditions:
            options = [c for c in parts(Op.OR, condition) if negate(c) not in certain]
            if len(options) == 1:
                certain.update(dict.fromkeys(parts(Op.AND, options[0])))
            elif not any(option in certain for option in options):
                clauses.append(any_of(options))
        bounds = (c.args[1] for c in certain if isinstance(c, Apply) and c.op is Op.LE)
        return _Assumed(local, certain, clauses, [b for b in bounds if isinstance(b, Poly)])


def _distributed(condition: Expr) -> list[Expr]:
    if len(conjuncts := parts(Op.AND, condition)) != 1:
        return [clause for conjunct in conjuncts for clause in _distributed(conjunct)]
    options = parts(Op.OR, condition)
    compound = [option for option in options if len(parts(Op.AND, option)) > 1]
    # Only where no test protects another, since the tests change places.
    if len(compound) != 1 or not is_total(condition):
        return [condition]
    rest = [option for option in options if option is not compound[0]]
    return [any_of([*rest, clause]) for clause in _distributed(compound[0])]
