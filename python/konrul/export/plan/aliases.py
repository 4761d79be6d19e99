"""When an input may be the same array as an output."""

from __future__ import annotations

from collections.abc import Sequence

from konrul.einsum.program import Accumulate, Assign, Disjoint, If, Statement
from konrul.export.plan.blocks import reads_elsewhere
from konrul.export.plan.traverse import arrays, written


def needs_copy(body: Sequence[Statement], pair: Disjoint) -> bool:
    """It does not if one statement reads each element of the input just where it writes."""
    involved = [s for s in body if pair.other in arrays([s]) or pair.output in written([s])]
    if pair.other not in arrays(involved) or pair.output not in written(involved):
        return False
    match involved:
        case [If(_, then, otherwise)]:
            return needs_copy(then, pair) or needs_copy(otherwise, pair)
        case [Assign() | Accumulate() as write]:
            return reads_elsewhere(write, [pair.other])
    return True
