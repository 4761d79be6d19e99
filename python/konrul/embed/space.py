"""Programs as functions on the cube [-0.5, 0.5]^n, padded with zeros to one signature."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import qmc

from konrul.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Program:
    """`run` maps an array with a row for each point to one with a row of outputs for each."""

    run: Callable[[Floats], ArrayLike]
    inputs: int

    @staticmethod
    def of(function: Callable[..., ArrayLike], inputs: int | None = None) -> Program:
        """Wrap a function of floats that returns one or several. It runs once for each point."""
        if inputs is None:
            inputs = _arity(function)
        return Program(lambda points: np.array([function(*x) for x in points.tolist()]), inputs)


@dataclass(frozen=True)
class Space:
    """The signature that programs share. Outputs are clamped to ±`bound`, and NaN counts as 0."""

    inputs: int
    outputs: int
    bound: float = 1e30

    def __post_init__(self) -> None:
        if not (self.inputs > 0 and self.outputs > 0 and 0 < self.bound < np.inf):
            raise InputError(f"inputs, outputs and bound must be positive and finite: {self}")

    def random_points(self, count: int, seed: int) -> Floats:
        """Uniform points. A space with more inputs extends the same ones."""
        return np.random.default_rng(seed).uniform(-0.5, 0.5, (self.inputs, count)).T

    def sobol_points(self, count: int, seed: int) -> Floats:
        if self.inputs > qmc.Sobol.MAXDIM:
            raise InputError(f"Sobol points have at most {qmc.Sobol.MAXDIM} inputs: {self}")
        # All 64 bits are random, since a program may read half of a double as a float.
        engine = qmc.Sobol(self.inputs, bits=64, rng=np.random.default_rng([seed, 1]))
        return engine.random_base2((count - 1).bit_length())[:count] - 0.5

    def sample(self, program: Program, points: Floats) -> Floats:
        """The program's outputs, a row for each point. It ignores the inputs that it lacks."""
        if program.inputs > self.inputs:
            raise InputError(f"a program with {program.inputs} inputs does not fit {self}")
        values = np.asarray(program.run(points[:, : program.inputs].copy()), dtype=np.float64)
        if values.shape[:1] != (len(points),):
            raise InputError(f"a program gave shape {values.shape} for {len(points)} points")
        return values.reshape(len(points), -1)

    def clamp(self, values: Floats) -> Floats:
        if values.shape[1] > self.outputs:
            raise InputError(f"a program with {values.shape[1]} outputs does not fit {self}")
        return np.where(np.isnan(values), 0.0, values.clip(-self.bound, self.bound))

    def pad(self, values: Floats) -> Floats:
        """Clamp the outputs, and add zeros for those that the program lacks."""
        padded = np.zeros((len(values), self.outputs))
        padded[:, : values.shape[1]] = self.clamp(values)
        return padded


def _arity(function: Callable[..., ArrayLike]) -> int:
    unknown = InputError(f"say how many inputs {function!r} takes")
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise unknown from None
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        raise unknown
    return sum(p.default is p.empty and p.kind is not p.VAR_KEYWORD for p in parameters)
