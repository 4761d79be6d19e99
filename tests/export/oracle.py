"""Running emitted code beside the interpreter."""

import random
from functools import cache

import numpy as np
import pytest
import torch
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import TRUE, Load, Scalar, Storage
from konrul.export import emit
from konrul.export.plan.traverse import nodes


class Cells:
    """An array as the interpreter sees it. There is nothing outside it."""

    def __init__(self, array):
        self.array, self.used = array, set()

    def place(self, at):
        if self.array is None or not all(
            0 <= a < n for a, n in zip(at, self.array.shape, strict=True)
        ):
            raise IndexError(at)
        self.used.add(at)
        return at

    def __getitem__(self, at):
        at = self.place(at)
        return self.array[at].item()

    def __setitem__(self, at, value):
        self.array[self.place(at)] = value


def inputs(program):
    found = (node.array if isinstance(node, Load) else node for node in nodes(program.body))
    outside = (Storage.POINTER, Storage.ROWS)
    return list(
        dict.fromkeys(
            n for n in found if isinstance(n, Scalar) or getattr(n, "storage", 0) in outside
        )
    )


def arguments(program, given, seed=0, size=400):
    """What is not given is random: small, and exact in binary, so that order hardly matters."""
    rng, values = np.random.default_rng(seed), {}
    for node in inputs(program):
        kind = node.type
        shape = (
            () if isinstance(node, Scalar) else (12, 13) if node.storage is Storage.ROWS else size
        )
        data = np.asarray(rng.integers(-8 * kind.is_signed, 9, shape) / (2 if kind.is_float else 1))
        value = given.get(node.name, data)
        if value is not None:
            value = np.array(value, kind.dtype)
        values[node.name] = value.item() if isinstance(node, Scalar) else value
    return values


def copied(values):
    return {name: v.copy() if isinstance(v, np.ndarray) else v for name, v in values.items()}


def interpret(program, values, arrays=None):
    """Changes the arrays. Raises IndexError if the program leaves one."""
    found = inputs(program)
    scalars = {node: values[node.name] for node in found if isinstance(node, Scalar)}
    arrays = arrays or {n.name: Cells(values[n.name]) for n in found if n not in scalars}
    null = [name for name, value in values.items() if value is None]
    return Interpreter(scalars, arrays, null).run(program)


@cache
def namespace(program, target):
    names = {}
    exec(compile(emit([program], target), f"<{target}>", "exec"), names)
    return names


def run(program, target, values, block=None):
    wrap = torch.from_numpy if target == "torch" else np.asarray
    args = (values[name] for name in program.signature.parameters)
    names = namespace(program, target)
    names["_BLOCK"] = block or 1 << 16
    function = names[program.signature.name]
    return function(*(wrap(arg) if isinstance(arg, np.ndarray) else arg for arg in args))


def assert_close(got, want):
    want = np.asarray(want)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=2e-5, atol=2e-5)
    else:
        np.testing.assert_array_equal(got, want)


def assert_same(got, want):
    for name, value in want.items():
        if isinstance(value, np.ndarray):
            assert_close(got[name], value)


def check(program, target, values, block=None):
    """The emitted code agrees, or refuses an access out of bounds with nothing written."""
    want, got = copied(values), copied(values)
    try:
        expected = interpret(program, want)
    except IndexError:
        with pytest.raises(ValueError, match="precondition"):
            run(program, target, got, block)
        assert_same(got, values)
        return False
    result = run(program, target, got, block)
    assert_same(got, want)
    assert type(result) is type(expected)
    if expected is not None:
        assert_close(result, expected)
    return True


def check_overlap(program, values, seed, attempt):
    """Lay an output and another array in one buffer. `attempt` says whether the call went ahead.

    It must not where the used parts meet, unless the two are one array and may be.
    """
    rng = random.Random(seed)
    pairs = [p for p in program.preconditions if p.output.type is p.other.type]
    pairs = [p for p in pairs if p.other.name != "places"]  # other data would make endless loops
    if not pairs:
        return
    pair, shift = rng.choice(pairs), rng.choice([0, 0, 1, 3, 40, 41, 120])
    first, second = rng.sample([pair.output.name, pair.other.name], 2)
    size = len(values[first])
    buffer = np.concatenate([values[first], values[second]])
    shared = values | {first: buffer[:size], second: buffer[shift : shift + size]}
    before, want = copied(shared), copied(shared)
    cells = {name: Cells(v) for name, v in want.items() if isinstance(v, np.ndarray)}
    try:
        interpret(program, want, cells)
    except IndexError:
        return
    if not attempt(shared):
        assert_same(shared, before)
        return
    meet = {at for (at,) in cells[first].used} & {at + shift for (at,) in cells[second].used}
    assert not meet or (shift == 0 and pair.same_if is TRUE)
    used = [at for (at,) in cells[pair.output.name].used]
    assert_close(shared[pair.output.name][used], want[pair.output.name][used])
