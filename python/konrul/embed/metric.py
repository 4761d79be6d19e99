"""The distance between programs, and the distance between their embeddings."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import pdist, squareform

from konrul.embed.space import Floats, Program, Space

SAMPLES = 1000


def distance(p: Program, q: Program, space: Space, samples: int = SAMPLES, seed: int = 0) -> float:
    """The integral over the cube of the sum of |p(x) - q(x)|, by Monte Carlo."""
    points = space.random_points(samples, seed)
    return float(sampled_distances([space.sample(r, points) for r in (p, q)], space)[0, 1])


def sampled_distances(samples: Sequence[Floats], space: Space) -> Floats:
    """The distance between every two programs, from their outputs at the same points."""
    outputs = [space.clamp(values).T for values in samples]
    zeros = np.zeros(len(samples[0])).tobytes()
    total = np.zeros((len(samples), len(samples)))
    for k in range(max(map(len, outputs))):
        # Most programs pad or pass on any given output, so few of its columns are distinct.
        seen: dict[bytes, int] = {}
        columns = (rows[k].tobytes() if k < len(rows) else zeros for rows in outputs)
        which = [seen.setdefault(column, len(seen)) for column in columns]
        total += embedded_distances([np.frombuffer(column) for column in seen])[which][:, which]
    return total / len(samples[0])


def embedded_distance(u: Floats, v: Floats) -> float:
    return float(embedded_distances([u, v])[0, 1])


def embedded_distances(vectors: Sequence[Floats] | Floats) -> Floats:
    """The sum of absolute differences between every two vectors, as a square matrix."""
    if len(vectors) == 0:
        return np.zeros((0, 0))
    return squareform(pdist(np.asarray(vectors), "cityblock"))
