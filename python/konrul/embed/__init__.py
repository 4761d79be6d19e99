"""Semantic embeddings: vectors that are as far apart as what their programs compute.

After Michel, Weber, Amarasinghe and Carbin, "A Theory of Semantic Program Embeddings".

>>> space = Space(inputs=2, outputs=1)
>>> double, twice = Program.of(lambda x: x + x), Program.of(lambda x, y: 2 * x)
>>> sobol = Sobol(space)
>>> embedded_distance(sobol.embed(double), sobol.embed(twice))
0.0
"""

from konrul.embed.bases import Fourier, Legendre
from konrul.embed.embedding import Embedding, Sobol
from konrul.embed.metric import distance, embedded_distance, embedded_distances
from konrul.embed.space import Program, Space

__all__ = [
    "Embedding",
    "Fourier",
    "Legendre",
    "Program",
    "Sobol",
    "Space",
    "distance",
    "embedded_distance",
    "embedded_distances",
]
