"""The arguments that a kernel's `//! args:` line describes."""

import math
from dataclasses import dataclass

import numpy as np
from konrul.bench.arguments import Arguments, demand
from konrul.einsum.types import Type


@dataclass
class Rows:
    data: np.ndarray


@dataclass
class Maker:
    """What `f32` and the other type names mean in an `args:` line."""

    kind: Type
    chance: np.random.Generator

    def __call__(self, value=None):
        return self.kind.convert(self.buf(1)[0].item() if value is None else value)

    def buf(self, *shape, lo=None, hi=None):
        size, dtype = int(np.prod(shape)), self.kind.dtype
        count = min(size, 1_000_003)  # and then repeated, which is quicker than drawing them all
        low, high = (lo, hi) if lo is not None else (0.5, 2) if self.kind.is_float else (1, 9)
        data = self.chance.uniform(low, high + (not self.kind.is_float), count)
        if lo is None and self.kind.is_signed:
            data *= self.chance.choice([-1, 1], count)
        return np.resize(data.astype(dtype), size)

    def of(self, values):
        return np.array(values, self.kind.dtype)

    def rows(self, *shape, **limits):
        return Rows(self.buf(*shape, **limits).reshape(shape))


def arguments_of(call, program, seed=1, maker=Maker):
    chance = np.random.default_rng(seed)
    names = {kind.value: maker(kind, chance) for kind in Type if kind[1:].isdigit()}
    names |= {"struct": dict, "ref": lambda struct: struct, "null": None}
    names |= {"nan": math.nan, "inf": math.inf, **dict(call.sizes)}
    values = eval(f"[{call.arguments}]", names)
    waiting = list(zip(program.signature.parameters, values, strict=True))
    scalars, arrays, null = {}, {}, set()
    for path, value in waiting:
        if isinstance(value, dict):
            waiting += [(f"{path}.{field}", member) for field, member in value.items()]
        elif value is None:
            null.add(path)
        elif isinstance(value, Rows | np.ndarray):
            arrays[path] = value.data if isinstance(value, Rows) else value
        else:
            scalars[path] = value
    return Arguments(scalars, arrays, frozenset(null))


@dataclass
class _Elements:
    data: np.ndarray

    def __getitem__(self, at):
        return self.data.item(*at)


def needs_of(program, arguments):
    memory = {name: _Elements(data) for name, data in arguments.arrays.items()}
    return demand(program, arguments.scalars, memory)
