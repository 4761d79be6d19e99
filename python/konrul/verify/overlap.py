"""Which arrays must not overlap, and which may be one and the same."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from konrul.einsum import build
from konrul.einsum.expr import FALSE, ZERO, Array, Expr, Index, Load, Poly, Range, Scalar, Storage
from konrul.einsum.program import Assign, Disjoint
from konrul.einsum.rewrite import substitute, substitute_ranges
from konrul.einsum.views import strides_of
from konrul.summary.addresses import may_collide
from konrul.summary.facts import Assumptions, Carried
from konrul.summary.machine import Access
from konrul.summary.summary import Case, Tree, cases

_CALLERS = (Storage.POINTER, Storage.COMPLEX, Storage.ROWS, Storage.FIELD)


def overlaps(tree: Tree) -> tuple[Disjoint, ...]:
    every = [
        a for case in cases(tree) for a in case.accesses if a.element.array.storage in _CALLERS
    ]
    outputs = list(dict.fromkeys(access.element.array for access in every if access.writes))
    inputs = dict.fromkeys(a.element.array for a in every if a.element.array not in outputs)
    found = []
    for at, output in enumerate(outputs):
        found += [Disjoint(output, other) for other in outputs[at + 1 :]]
        for other in inputs:
            alike = (other.type, other.storage) == (output.type, output.storage)
            safe = (
                build.all_of(_safe(case, output, other) for case in cases(tree)) if alike else FALSE
            )
            found.append(Disjoint(output, other, safe))
    return tuple(pair for pair in found if not _are_different_members(pair.output, pair.other))


def _are_different_members(*arrays: Array) -> bool:
    names = {array.name.rpartition(".")[2] for array in arrays if array.storage is Storage.FIELD}
    return len(names) > 1


def _safe(case: Case, output: Array, other: Array) -> Expr:
    """A condition under which no read of `other` would see a write to `output`, were they one."""
    numbered = list(enumerate(case.accesses))
    writes = [(at, a) for at, a in numbered if a.writes and a.element.array is output]
    reads = [(at, a) for at, a in numbered if a.element.array is other]
    if not writes or not reads:
        return build.all_of([])
    equal = _matching_strides(writes[0][1], reads[0][1])
    known = len(case.facts.assumed.conditions)
    assumed = Assumptions(list(case.facts.assumed.conditions), case.facts.assumed.changing)
    same = build.all_of(build.is_zero(Poly.of(a) - Poly.of(b)) for a, b in equal.items())
    facts = replace(case.facts, assumed=assumed).given(same)
    for written_at, write in writes:
        for read_at, read in reads:
            if not (_is_fixed(write, assumed) and _is_fixed(read, assumed)):
                return FALSE
            element = substitute(Load(output, read.element.subscripts), equal)
            assert isinstance(element, Load)
            inside = facts.inside(read.ranges)
            for earlier in _earlier(write, read, written_at < read_at):
                if _sizes_in(element) != _sizes_in(substitute(write.element, equal)):
                    return FALSE
                ranges, names = substitute_ranges(earlier, {}, inside.indices)
                target = substitute(substitute(write.element, equal), names)
                assert isinstance(target, Load)
                if may_collide(Assign(target, target, ranges), element, inside, assume=True):
                    return FALSE
    return build.all_of([same, *assumed.conditions[known:]])


def _sizes_in(element: Expr) -> set[Expr]:
    """What its strides are made of. Accesses that differ in that have no hope of keeping apart."""
    return {
        atom for stride in strides_of(Poly.of(element.children[-1])) for atom in stride.children
    }


def _is_fixed(access: Access, assumed: Assumptions) -> bool:
    """Whether the elements that it touches are the same whatever has been written."""
    free = [*(s.free for s in access.element.subscripts), *(r.free for r in access.ranges)]
    return not any(isinstance(v, Carried) or v in assumed.changing for each in free for v in each)


def _earlier(write: Access, read: Access, comes_first: bool) -> Iterator[tuple[Range, ...]]:
    """The sets of the write's iterations that come before one iteration of the read."""
    shared = 0
    while (
        shared < min(len(write.ranges), len(read.ranges))
        and write.ranges[shared] is read.ranges[shared]
    ):
        index = write.ranges[shared].index
        yield (Range(index, ZERO, Poly.of(index)), *write.ranges[shared + 1 :])
        shared += 1
    if comes_first:
        yield write.ranges[shared:]


def _matching_strides(write: Access, read: Access) -> dict[Expr, Expr]:
    """`{incx: incy}`, where the two walk by strides that are different parameters."""
    equal: dict[Expr, Expr] = {}
    mine, theirs = write.element.subscripts[-1], read.element.subscripts[-1]
    for index in sorted(mine.indices & theirs.indices, key=lambda index: index.order):
        a, b = (_stride(address, index) for address in (mine, theirs))
        if (
            a
            and b
            and a is not b
            and a.type is b.type
            and not {a, b} & equal.keys()
            and b not in equal.values()
        ):
            equal[b] = a
    return equal


def _stride(address: Poly, index: Index) -> Scalar | None:
    split = address.linear(index)
    return split[0].atom if split and isinstance(split[0].atom, Scalar) else None
