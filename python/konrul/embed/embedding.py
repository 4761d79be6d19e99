"""What all numerical embeddings share, and the default one: calibrated Sobol."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from konrul.embed.space import Floats, Integers, Program, Space
from konrul.errors import InputError

SIZE = 1000


class Embedding(ABC):
    """Maps a program to `size` numbers, from its outputs at `samples` fixed points.

    The outputs share the numbers equally, or in proportion to `weights`. Vectors compare only
    when they come from embeddings with equal arguments.
    """

    def __init__(
        self,
        space: Space,
        size: int = SIZE,
        *,
        samples: int = 1024,
        weights: Sequence[float] | None = None,
        seed: int = 0,
    ) -> None:
        shares = _share(size, space.outputs, weights)
        self.space = space
        self.points = space.sobol_points(max(samples, int(shares.max())), seed)
        # For each component of a vector: the output that it describes, and its rank there.
        self._output = np.repeat(np.arange(space.outputs), shares)
        self._rank = np.concatenate([np.arange(share) for share in shares])

    def embed(self, program: Program) -> Floats:
        return self.embed_outputs(self.space.sample(program, self.points))

    def embed_outputs(self, values: Floats) -> Floats:
        """Embed a program that has been run elsewhere, from a row of outputs for each point."""
        if values.ndim != 2 or len(values) != len(self.points):
            raise InputError(f"expected {len(self.points)} rows of outputs, not {values.shape}")
        return self._components(self.space.pad(values))

    @abstractmethod
    def _components(self, values: Floats) -> Floats: ...


class Sobol(Embedding):
    """Each output at the first few points, scaled to its L1 norm on all of them.

    The distance is then exact wherever one program's output is zero, the commonest case.
    """

    def _components(self, values: Floats) -> Floats:
        kept = values[self._rank, self._output]
        # An output that is zero at the first points may still have a norm to carry.
        kept[self._norms(kept) == 0] = 1.0
        norms: Floats = np.abs(values).mean(axis=0)[self._output]
        return np.asarray(kept / self._norms(kept) * norms)

    def _norms(self, vector: Floats) -> Floats:
        return np.bincount(self._output, np.abs(vector))[self._output].astype(np.float64)


def _share(size: int, outputs: int, weights: Sequence[float] | None) -> Integers:
    """Give each output one component, and the rest by weight."""
    if size < outputs:
        raise InputError(f"an embedding of size {size} cannot hold {outputs} outputs")
    parts = np.ones(outputs) if weights is None else np.asarray(weights, dtype=np.float64)
    if parts.shape != (outputs,) or not (parts.min() >= 0 and 0 < parts.sum() < np.inf):
        raise InputError(f"expected {outputs} weights, none negative and not all zero")
    ends = np.rint(np.cumsum(parts) / parts.sum() * (size - outputs)).astype(np.intp)
    return np.asarray(np.diff(ends, prepend=0) + 1)
