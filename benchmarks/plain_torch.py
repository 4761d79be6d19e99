"""The usual style of export, as a baseline: `torch.einsum` for sums, and operators for the rest."""

import operator
import string

import torch
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import Apply, Load, Op, Poly, Reduce, Scalar, Storage
from konrul.einsum.program import Accumulate, If, Return
from konrul.export.plan.domains import normalise
from konrul.export.plan.products import factors
from konrul.export.plan.traverse import mentioned
from konrul.export.plan.views import view_of

OPERATORS = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.NEG: operator.neg,
    Op.SHR: operator.rshift,
}


class Flat:
    def __init__(self, data):
        self.data = data

    def __getitem__(self, at):
        return self.data[at].item()


def runner(program):
    """Subscripts are worked out on binding, so only the tensor operations are timed."""

    def bind(arguments):
        scalars = {
            s: arguments.scalars[s.name] for s in mentioned(program) if isinstance(s, Scalar)
        }
        memory = {name: Flat(data) for name, data in arguments.arrays.items()}
        translate = Translation(Interpreter(scalars, memory).evaluate, arguments.arrays)
        steps = list(translate.statements(normalise(program.body)))
        return lambda: [step() for step in steps][-1]

    return bind


class Translation:
    """Each method gives a function with no arguments. A tensor has an axis for every range."""

    def __init__(self, evaluate, arrays):
        self.evaluate, self.arrays = evaluate, arrays

    def statements(self, body):
        for statement in body:
            if isinstance(statement, If):
                taken = self.evaluate(statement.condition)
                yield from self.statements(statement.then if taken else statement.otherwise)
            elif isinstance(statement, Return):
                value = self.value(statement.value, ())
                yield lambda value=value: value().item()
            else:
                target = self.view(statement.target, statement.ranges)
                store = target.add_ if isinstance(statement, Accumulate) else target.copy_
                value = self.value(statement.value, statement.ranges)
                yield lambda store=store, value=value: (store(value()), None)[1]

    def view(self, load, ranges):
        data, address = torch.from_numpy(self.arrays[load.array.name]), load.subscripts[-1]
        if load.array.storage is Storage.ROWS:
            address += load.subscripts[0] * data.shape[1]
        view = view_of(address, [r.index for r in ranges])
        shape = [self.evaluate(r.extent) if r.index in load.free else 1 for r in ranges]
        strides = [self.evaluate(view.stride(r.index)) for r in ranges]
        return data.view(-1).as_strided(shape, strides, self.evaluate(view.offset))

    def value(self, node, ranges):
        dtype = getattr(torch, node.type.dtype)
        match node:
            case Load():
                view = self.view(node, ranges)
                return lambda: view
            case Reduce(Op.ADD, inner, body):
                return self.einsum(factors(body), ranges, inner)
            case Apply(op, args):
                values = [self.value(arg, ranges) for arg in args]
                if op is Op.CAST:
                    return lambda: values[0]().to(dtype)
                if op is Op.DIV:
                    rounding = None if node.type.is_float else "trunc"
                    return lambda: torch.div(*(v() for v in values), rounding_mode=rounding)
                function = OPERATORS[op]
                return lambda: function(*(v() for v in values))
        assert not node.indices or not isinstance(node, Poly)
        number = torch.tensor(self.evaluate(node), dtype=dtype)
        return lambda: number

    def einsum(self, terms, outer, inner):
        ranges = (*outer, *inner)
        letters = dict(zip(ranges, string.ascii_letters, strict=False))
        axes = [[r for r in ranges if r.index in term.free] for term in terms]
        kept = [r for r in outer if any(r in own for own in axes)]
        inputs = ",".join("".join(letters[r] for r in own) for own in axes)
        spec = f"{inputs}->{''.join(letters[r] for r in kept)}"
        values = [self.value(term, own) for term, own in zip(terms, axes, strict=True)]
        spread = tuple(slice(None) if r in kept else None for r in outer)
        return lambda: torch.einsum(spec, *(value() for value in values))[spread]
