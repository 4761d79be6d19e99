"""Running a lifted kernel beside gcc's build in every target, at sizes around the thresholds."""

import inspect
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from calls import Maker, arguments_of, needs_of
from export.oracle import namespace
from export.test_pure import overlaps_itself, views
from fuzz.reference import keeps_order
from konrul import export
from konrul.bench.runners import compiled, emitted
from konrul.einsum.expr import Apply, Op, Scalar
from konrul.einsum.program import Loop, statements
from konrul.errors import Refusal
from konrul.export.c.function import ON_STACK
from konrul.export.c.loops import STRIP
from konrul.export.c.lower import PARTS, TALL
from konrul.export.c.order import TILE
from konrul.export.names import Names
from konrul.export.plan.shapes import shaped
from konrul.export.plan.traverse import OWN, nodes, written
from konrul.rewriting import Rewriter

# These four are in the run-time files that are copied into emitted code.
MIN_WORK, GRAIN, NUMPY_BLOCK, TORCH_BLOCK = 4096, 1 << 16, 1 << 17, 1 << 20
LENGTHS = [PARTS, *TILE, TALL, ON_STACK, STRIP, 2 * STRIP]
VOLUMES = [  # These four are in the run-time files that are copied into emitted code.
    MIN_WORK,
    GRAIN,
    NUMPY_BLOCK,
    TORCH_BLOCK,
    8 * NUMPY_BLOCK,
]  # the last is threaded
MOST_ELEMENTS, MOST_POINTS, MOST_ROWS, MOST_ROUNDS = 3 << 20, 1 << 23, 5000, 100
FLAGS = ["-O2", "-fwrapv", "-ffp-contract=off"]
PYTHON = ("numpy", "torch")


class UnfitError(Exception):
    """These sizes make no call, or too large a one."""


class Data(Maker):
    """Free arrays are given wide integers or, in a few places, NaN and infinity."""

    def __init__(self, kind, chance, bits=0, special=False):
        super().__init__(kind, chance)
        self.bits, self.special = bits, special

    def __call__(self, value=None):
        return Maker(self.kind, self.chance)(value)

    def rows(self, *shape, **limits):
        if shape[0] > MOST_ROWS:
            raise UnfitError
        return super().rows(*shape, **limits)

    def buf(self, *shape, lo=None, hi=None):
        if min(shape) < 0 or math.prod(shape) > MOST_ELEMENTS:
            raise UnfitError
        if self.bits and lo is None and self.kind.is_integer:
            most = min(1 << self.bits, self.kind.highest)
            data = self.chance.integers(1, most, math.prod(shape), self.kind.dtype, endpoint=True)
            return np.where(self.kind.is_signed & (data % 3 == 0), -data, data)
        data = super().buf(*shape, lo=lo, hi=hi)
        if self.special and self.kind.is_float and data.size and self.chance.random() < 0.6:
            places = self.chance.choice([0, -1, -1, *self.chance.integers(data.size, size=3)], 2)
            data[places] = self.chance.choice([math.nan, math.inf, -math.inf, 0], 2)
        return data


def resized(call, volume, chance):
    """Some sizes are scaled alike, which keeps strides apart, or one is put at a threshold."""
    sizes = dict(call.sizes)
    names = [name for name, size in sizes.items() if size > 1 and isinstance(size, int)]
    if not names:
        return call
    if chance.random() < 0.5:
        sizes[chance.choice(names)] = chance.choice(LENGTHS) + chance.choice([-1, 0, 1])
    grown = [n for n in names if sizes[n] == dict(call.sizes)[n] and chance.random() < 0.8]
    grown = grown or names
    depth = chance.randint(1, len(grown)) if chance.random() < 0.3 else len(grown)
    factor = (volume / math.prod(sizes[name] for name in names)) ** (1 / depth)
    rounded = chance.choice([math.ceil, math.floor, lambda size: int(size * 1.3) + 1])
    sizes |= {name: max(1, rounded(sizes[name] * factor)) for name in grown}
    return replace(call, sizes=tuple(sizes.items()))


class Contest:
    def __init__(self, kernel, program, folder):
        self.program, read = program, kernel.read()
        self.tolerant = not keeps_order(program)
        flags = [*kernel.flags, *FLAGS]
        self.original = compiled(read, kernel.path.read_bytes(), folder / "original", flags)
        self.runners = {t: emitted(program, export.emit([program], t), t) for t in PYTHON}
        fast = Rewriter(kernel.path, kernel.flags).rewrite([(read, program)]).encode()
        # The grain beside BLAS is lowered, as a loop above the real one takes too long.
        flags += ["-fopenmp", "-lopenblas", f"-DKONRUL_GRAIN_BESIDE_BLAS={GRAIN}"]
        self.runners["c"] = compiled(read, fast, folder / "fast", flags)

    @property
    def takes_nan(self):
        """Converting it to an integer is undefined."""
        casts = (n for n in nodes(self.program.body) if isinstance(n, Apply) and n.op is Op.CAST)
        return not any(n.type.is_integer and n.args[0].type.is_float for n in casts)

    def arguments(self, call, seed, **mood):
        try:
            arguments = arguments_of(call, self.program, seed, partial(Data, **mood))
            points = needs_of(self.program, arguments).points
        except (IndexError, ValueError, ZeroDivisionError):
            raise UnfitError from None
        loops = (s.range for s in statements(self.program.body) if isinstance(s, Loop))
        rounds = (
            arguments.scalars.get(n.name, 0) for r in loops for n in r.free if isinstance(n, Scalar)
        )
        if points > MOST_POINTS or max(rounds, default=0) > MOST_ROUNDS:
            raise UnfitError
        return arguments

    def check(self, arguments, pure=PYTHON):
        """Gives the names of the targets that were compared."""
        try:  # C would not notice if the arguments were unfit, but NumPy does
            outcomes = {"numpy": _outcome(self.runners["numpy"], arguments)}
        except ValueError as error:
            assert "precondition" in str(error)
            raise UnfitError from None
        result, after = _outcome(self.original, arguments)
        outcomes |= {t: _outcome(self.runners[t], arguments) for t in ("torch", "c")}
        agree = partial(self.assert_agree, arguments)
        for target, (got, own) in outcomes.items():
            agree(f"{target}: the result", got, result)
            for name, data in own.arrays.items():
                agree(f"{target}: {name}", data, after.arrays[name])
        compared = list(outcomes)
        for target in pure:
            with suppress(UnfitError, Refusal):
                for name, got, want in self.pure(target, arguments, result, after):
                    agree(f"pure {target}: {name}", got, want)
                compared.append(f"pure {target}")
        return compared

    def pure(self, target, before, result, after):
        """Each output of the pure form: its name, its value, and that of the C."""
        program, names = self.program, namespace(self.program, target)
        function = names.get(program.signature.name + ("" if target == "jax" else "_pure"))
        try:
            given, wanted = (views(program, a.scalars | a.arrays) for a in (before, after))
        except (KeyError, TypeError, ValueError, ZeroDivisionError):
            raise UnfitError from None  # these strides are those of no shape
        if not function or any(map(overlaps_itself, given.values())):
            raise UnfitError
        wrap = torch.from_numpy if target == "torch" else np.asarray
        values = before.scalars | {a.name: wrap(view.copy()) for a, view in given.items()}
        values = {Names().fresh(name): value for name, value in values.items()}
        parameters = inspect.signature(function).parameters
        if not parameters.keys() <= values.keys():
            raise UnfitError
        got = function(*map(values.get, parameters))
        order = program.signature.parameters
        outputs = [a for a in written(shaped(program).program.body) if a.storage not in OWN]
        outputs.sort(key=lambda array: order.index(array.name.partition(".")[0]))
        pairs = [("the result", result)] * bool(program.signature.returns)
        pairs += [(array.name, wanted[array]) for array in outputs]
        for (name, want), value in zip(pairs, got if len(pairs) > 1 else [got], strict=True):
            yield name, value, want

    def assert_agree(self, arguments, subject, got, want):
        """A sum that C adds one term at a time drifts with its length."""
        got, want, margin, typical = np.asarray(got), np.asarray(want), 0, 0
        if np.array_equal(got, want):
            return
        if want.dtype.kind == "f":
            reals = [data for data in arguments.arrays.values() if data.dtype.kind == "f"]
            unit = max((np.finfo(data.dtype).eps for data in reals), default=1e-7)
            longest = max(data.size for data in arguments.arrays.values())
            margin = float(unit) * (200 + longest / 100 if self.tolerant else 4)
            finite = np.abs(want[np.isfinite(want)])
            typical = max(finite.mean() if finite.size else 0, (longest / want.size) ** 0.5)
            if np.allclose(got, want, margin, margin * typical, equal_nan=True):
                return
        message = f"{subject}, with {arguments}"
        np.testing.assert_allclose(got, want, margin, margin * typical, err_msg=message)
        np.testing.assert_array_equal(got, want, err_msg=message)  # integers beyond 2^53


def _outcome(runner, arguments):
    own = arguments.copy()
    result = runner(own)()
    return 0 if result is None else result, own
