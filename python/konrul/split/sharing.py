"""Finding the subexpressions of a stage that deserve a statement of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from konrul.einsum import build
from konrul.einsum.expr import (
    TRUE,
    ZERO,
    Apply,
    Array,
    Call,
    Expr,
    Index,
    Load,
    Op,
    Poly,
    Range,
    Reduce,
    walk,
)
from konrul.einsum.program import Accumulate, Assign, Write, ranked
from konrul.einsum.rewrite import rebuild, substitute, substitute_ranges
from konrul.einsum.types import Type
from konrul.summary.facts import Facts
from konrul.summary.fuse import is_one_to_one
from konrul.summary.normal import normal, strides

# In operations at each point.
_WORTH_SHARING = 6
_TOO_LONG_TO_REPEAT = 12
_TOO_LONG_TO_READ = 40
_TOO_DEEP = 50  # operations one inside another, of which parsers take only so many

Key = tuple[Expr, ...]


@dataclass(frozen=True)
class Place:
    """Where a subexpression stands."""

    ranges: tuple[Range, ...]
    guard: Expr  # the part that is the same at every point
    certain: bool = True  # whether it is evaluated at every point
    outermost: bool = True  # whether it is outside every reduction


@dataclass(frozen=True)
class Instance:
    """A subexpression as a tensor over `ranges`. Instances of one tensor have the same key."""

    key: Key
    ranges: tuple[Range, ...]


def after(array: Array) -> Array:
    """Marks a load as one of the array's new contents, until the statements are put in order."""
    return Array(f"{array.name}'", array.type, array.storage)


class Sharing:
    def __init__(
        self, new_array: Callable[[Expr], Array], facts: Facts, masks: bool = False
    ) -> None:
        """With `masks`, a temporary may be defined just where a statement's guard holds."""
        self.masks = masks
        self.new_array = new_array
        self.facts = facts
        self.loop_indices = facts.indices
        self.uses: Counter[Key] = Counter()
        self.users: dict[Key, set[object]] = {}  # statements and reductions
        self.certain: set[Key] = set()
        self.stored: dict[Key, tuple[Load, tuple[Range, ...]]] = {}
        self.definitions: list[Write] = []
        self.counted: Counter[tuple[Expr, Place, object]] = Counter()
        self.replaced: dict[tuple[Expr, Place, Write | None], Expr] = {}
        self.instances: dict[tuple[Expr, tuple[Range, ...], Expr], Instance | None] = {}

    def share(self, writes: Sequence[Write], reuse_outputs: bool) -> list[Write]:
        """The writes, after the definitions of their temporaries."""
        arrays = Counter(write.target.array for write in writes)
        for write in writes if reuse_outputs else ():
            if arrays[write.target.array] == 1 and self._place(write).certain:
                self._offer(write, self._place(write))
        for number, write in enumerate(writes):
            place = self._place(write)
            self._count(write.guard, replace(place, certain=True, guard=TRUE), number)
            self._count(write.value, place, number)
        for write in writes:
            place = self._place(write)
            guard = self._replace(write.guard, replace(place, certain=True, guard=TRUE), write)
            value = self._replace(write.value, place, write)
            self.definitions.append(replace(write, value=value, guard=guard))
        return [part for write in self.definitions for part in self._masked(write)]

    def _masked(self, write: Write) -> list[Write]:
        if self.masks or self._place(write).certain or _cost(write.value) < _TOO_LONG_TO_READ:
            return [write]
        return Sharing(self.new_array, self.facts, masks=True).share([write], reuse_outputs=False)

    def _offer(self, write: Write, place: Place) -> None:
        """Let later statements read what this one stores, rather than compute it again."""
        contents = write.value
        if isinstance(write, Accumulate):
            if not is_one_to_one(write, self.facts):
                return
            contents = build.apply(Op.ADD, write.target, contents)
        instance = self._instance(contents, place)
        if (
            instance
            and len(instance.ranges) == len(write.ranges)
            and write.target.array.name != "return"
        ):
            target = Load(after(write.target.array), write.target.subscripts)
            self.stored.setdefault(instance.key, (target, instance.ranges))
            self.uses[instance.key] += isinstance(write, Accumulate)

    def _place(self, write: Write) -> Place:
        if self.masks:
            return Place(write.ranges, ranked(write)[0])
        parts = build.parts(Op.AND, write.guard)
        steady = [c for c in parts if c.indices <= self.loop_indices]
        return Place(write.ranges, build.all_of(steady), len(steady) == len(parts))

    def _instance(self, expr: Expr, place: Place) -> Instance | None:
        if (key := (expr, place.ranges, place.guard)) not in self.instances:
            self.instances[key] = self._as_tensor(expr, place)
        return self.instances[key]

    def _as_tensor(self, expr: Expr, place: Place) -> Instance | None:
        if not expr.children or isinstance(expr, Load) or expr.type in (Type.INT, Type.BOOL):
            return None
        ranges = [r for r in place.ranges if r.index in expr.free | place.guard.free]
        if any(r.start is not ZERO or not r.stop.indices <= self.loop_indices for r in ranges):
            return None
        ranges.sort(key=lambda r: (r.stop.order, [s.order for s in strides(r.index, expr)]))
        names: dict[Expr, Expr] = {r.index: Poly.of(Index(f"@{at}")) for at, r in enumerate(ranges)}
        form = normal(substitute(expr, names))
        return Instance(
            (form, substitute(place.guard, names), *(r.stop for r in ranges)), tuple(ranges)
        )

    def _count(self, expr: Expr, place: Place, user: object) -> None:
        if instance := self._instance(expr, place):
            self.uses[instance.key] += 1
            self.users.setdefault(instance.key, set()).add(user)
            if place.certain:
                self.certain.add(instance.key)
            if self.uses[instance.key] > 1:
                return
        self.counted[expr, place, user] += 1
        if self.counted[expr, place, user] > 2:  # enough to show that its parts are repeated
            return
        if place.certain and isinstance(expr, Apply) and expr.op is Op.SELECT:
            either_way = (
                self._instance(e, place) for e in _always(expr.args[1]) & _always(expr.args[2])
            )
            self.certain.update(each.key for each in either_way if each)
        for child, inner in _children(expr, place):
            self._count(child, inner, expr if isinstance(expr, Reduce) else user)

    def _replace(self, expr: Expr, place: Place, owner: Write | None) -> Expr:
        if (key := (expr, place, owner)) not in self.replaced:
            self.replaced[key] = self._replacement(expr, place, owner)
        return self.replaced[key]

    def _replacement(self, expr: Expr, place: Place, owner: Write | None) -> Expr:
        instance = self._instance(expr, place)
        if instance and instance.key in self.stored:
            target, ranges = self.stored[instance.key]
            if owner is None or target.array is not after(owner.target.array):
                pairs = zip(ranges, instance.ranges, strict=True)
                return substitute(target, {a.index: Poly.of(b.index) for a, b in pairs})
        elif instance and self._deserves(expr, instance, place):
            ranges = tuple(r for r in place.ranges if r in instance.ranges)
            value = self._inside(expr, Place(ranges, place.guard), None)
            target = Load(self.new_array(expr), tuple(Poly.of(r.index) for r in ranges))
            self.definitions.append(Assign(target, value, ranges, place.guard))
            self.stored[instance.key] = (
                Load(after(target.array), target.subscripts),
                instance.ranges,
            )
            return self.stored[instance.key][0]
        return self._inside(expr, place, owner)

    def _inside(self, expr: Expr, place: Place, owner: Write | None) -> Expr:
        if isinstance(expr, Reduce) and any(
            r.index == own.index for r in place.ranges for own in expr.ranges
        ):
            ranges, names = substitute_ranges(expr.ranges, {}, {r.index for r in place.ranges})
            expr = Reduce(expr.op, ranges, substitute(expr.body, names))
        return rebuild(
            expr, [self._replace(child, inner, owner) for child, inner in _children(expr, place)]
        )

    def _deserves(self, expr: Expr, instance: Instance, place: Place) -> bool:
        if instance.key not in self.certain:
            return False
        # A temporary with more axes than any operand could take far more memory than the C does.
        rank = max((len(n.indices) for n in walk(expr) if isinstance(n, Load)), default=0)
        if _depth(expr) % _TOO_DEEP == 0 and len(instance.ranges) <= max(rank, 2):
            return True
        if self.uses[instance.key] > 1:
            # Within one statement, a target computes a repeated term once without our help.
            least = _WORTH_SHARING if len(self.users[instance.key]) > 1 else _TOO_LONG_TO_REPEAT
            return _cost(expr) >= least and len(instance.ranges) <= max(rank, 2)
        return (
            isinstance(expr, Reduce)
            and place.outermost
            and len(instance.ranges) < len(place.ranges)
        )


def _children(expr: Expr, place: Place) -> Iterator[tuple[Expr, Place]]:
    for at, child in enumerate(expr.children):
        match expr:
            case Reduce(_, ranges):
                shadowed = {r.index for r in ranges}
                outer = tuple(r for r in place.ranges if r.index not in shadowed)
                yield child, replace(place, ranges=(*outer, *ranges), outermost=False)
            case Apply(Op.SELECT | Op.AND | Op.OR as op) if at and (
                op is Op.SELECT or expr.type is Type.BOOL
            ):
                yield child, replace(place, certain=False)
            case _:
                yield child, place


@lru_cache(maxsize=1 << 14)
def _depth(expr: Expr) -> int:
    return 1 + max(map(_depth, expr.children), default=0)


@lru_cache(maxsize=1 << 12)
def _always(expr: Expr) -> frozenset[Expr]:
    """The parts that are evaluated whenever it is."""
    match expr:
        case Apply(Op.SELECT, (condition, then, otherwise)):
            return _always(condition) | (_always(then) & _always(otherwise)) | {expr}
        case Apply(Op.AND | Op.OR, (first, _), Type.BOOL):
            return _always(first)
        case Apply() | Call():
            return frozenset({expr}).union(*map(_always, expr.children))
    return frozenset({expr})


@lru_cache(maxsize=1 << 14)
def _cost(expr: Expr) -> int:
    """The work at each point. A part that has fewer indices is not done at each."""
    if isinstance(expr, Reduce):
        return _TOO_LONG_TO_REPEAT
    if isinstance(expr, Load):
        return 0
    own = int(isinstance(expr, Apply) and expr.op is not Op.CAST)
    own += _WORTH_SHARING * (isinstance(expr, Call) and expr.function != "fabs")
    return own + sum(_cost(child) for child in expr.children if child.indices == expr.indices)
