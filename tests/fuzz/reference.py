"""A lifted program, run by the reference interpreter on the same calls as the C."""

from fuzz.calls import Outcome
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import Call as LibmCall
from konrul.einsum.expr import Op, Reduce, Scalar, walk
from konrul.einsum.program import Accumulate, Holds, expressions, statements
from konrul.einsum.types import Type

TOLERANCE = 1e-4
_MAX_POINTS = 3000


class ExcludedError(Exception):
    """The call breaks a precondition, or is too large to interpret."""


def keeps_order(program):
    """Whether the contract leaves it no freedom in floating point, so that every bit counts."""
    every = list(statements(program.body))
    nodes = list(walk(*(e for statement in every for e in expressions(statement))))
    sums = [s for s in every if isinstance(s, Accumulate) and s.target.type.is_float]
    return not (
        any(_may_meet(one, sums) for one in sums)
        or any(
            isinstance(e, Reduce) and e.type.is_float and e.op in (Op.ADD, Op.MUL) for e in nodes
        )
        or any(isinstance(e, LibmCall) and e.function not in ("fabs", "floor") for e in nodes)
    )


def _may_meet(one, sums):
    """Whether it may add more than one term into an element."""
    if any(other is not one and other.target.array is one.target.array for other in sums):
        return True
    steps = [one.target.subscripts[-1].linear(r.index) for r in one.ranges]
    return len(steps) > 1 or not all(step and step[0].value for step in steps)


class _Cells:
    def __init__(self, array):
        self.array = array

    def _checked(self, element):
        if not all(0 <= at < size for at, size in zip(element, self.array.shape, strict=True)):
            raise ExcludedError
        return element

    def __getitem__(self, element):
        return self.array[self._checked(element)].item()

    def __setitem__(self, element, value):
        self.array[self._checked(element)] = value


class _Limited(Interpreter):
    spent = 0

    def points(self, ranges):
        self.spent += 1
        if self.spent > _MAX_POINTS:
            raise ExcludedError
        return super().points(ranges)


def interpret(program, source, call, preconditions=()):
    """For calls whose arrays do not overlap."""
    buffers, scalars, arrays = call.copies(), {}, {}
    for parameter, value in zip(source.parameters, call.arguments(buffers), strict=True):
        if not parameter.stars:
            kind = Type(f"{parameter.dtype.kind}{parameter.dtype.itemsize * 8}")
            scalars[Scalar(parameter.name, kind)] = value
        else:
            arrays[parameter.name] = _Cells(buffers[parameter.name][:0] if value is None else value)
    machine = _Limited(scalars, arrays, [name for name, v in call.values.items() if v is None])
    try:
        if not all(machine.evaluate(p.condition) for p in preconditions if isinstance(p, Holds)):
            raise ExcludedError
        return Outcome(buffers, machine.run(program))
    except ZeroDivisionError:
        raise ExcludedError from None
