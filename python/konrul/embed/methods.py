"""The true distance between every two blocks of a corpus, and each numerical estimate of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from konrul.embed.bases import Fourier, Legendre
from konrul.embed.corpus import Corpus
from konrul.embed.embedding import Sobol
from konrul.embed.metric import SAMPLES, embedded_distances, sampled_distances
from konrul.embed.space import Floats, Integers, Space
from konrul.embed.x86 import native
from konrul.embed.x86.block import Block


@dataclass(frozen=True, eq=False)
class Distances:
    """One method's distance between every two blocks. Blocks may share a `row` of the matrix."""

    method: str
    matrix: Floats
    row: Integers

    def between(self, pairs: Integers) -> Floats:
        return np.asarray(self.matrix[*self.row[pairs]])


def true_distances(corpus: Corpus, space: Space, seed: int) -> Distances:
    matrix = _monte_carlo(corpus.representatives, space, 2 * seed)
    return Distances("true", matrix, corpus.functions)


def numerical_estimates(corpus: Corpus, space: Space, seed: int) -> list[Distances]:
    """None of these sees the points of the true distance."""
    matrices = _matrices(corpus.representatives, space, seed)
    return [Distances(method, matrix, corpus.functions) for method, matrix in matrices]


def _matrices(blocks: Sequence[Block], space: Space, seed: int) -> Iterator[tuple[str, Floats]]:
    yield ("noise-floor", _monte_carlo(blocks, space, 2 * seed + 1))

    usage = [sum(block.output_count > k for block in blocks) for k in range(space.outputs)]
    sobol = Sobol(space, weights=usage, seed=seed)
    legendre, fourier = Legendre(space, seed=seed), Fourier(space, seed=seed)
    samples = _run(blocks, sobol.points)  # Equal seeds give the three the same points.
    coefficients = [legendre.embed_outputs(values) for values in samples]
    yield ("legendre", embedded_distances(coefficients))
    rebuilt = [
        space.sample(legendre.reconstruct(vector), legendre.points[:256])[:, : block.output_count]
        for vector, block in zip(coefficients, blocks, strict=True)
    ]
    yield ("legendre-functions", sampled_distances(rebuilt, space))
    for name, embedding in (("fourier", fourier), ("sobol", sobol)):
        yield (name, embedded_distances([embedding.embed_outputs(v) for v in samples]))


def _monte_carlo(blocks: Sequence[Block], space: Space, seed: int) -> Floats:
    return sampled_distances(_run(blocks, space.random_points(SAMPLES, seed)), space)


def _run(blocks: Sequence[Block], points: Floats) -> list[Floats]:
    """A block that passed the survey may still fault at a rare point. It then counts as NaN."""
    undefined = np.full((len(points), 1), np.nan)
    return [undefined if values is None else values for values in native.run(blocks, points)]
