"""The paper's embeddings: a program's coefficients in an orthonormal basis of the cube."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement, count, islice

import numpy as np
from scipy.special import eval_legendre

from konrul.embed.embedding import Embedding
from konrul.embed.space import Floats, Program


class Coefficients(Embedding):
    """Inner products with products of one-variable basis functions, by rising total degree."""

    @staticmethod
    @abstractmethod
    def factor(degree: int, x: Floats) -> Floats:
        """A basis function of one variable, for a degree above 0."""

    def reconstruct(self, vector: Floats) -> Program:
        """The function that has these coefficients."""
        coefficients = np.zeros((self._terms, self.space.outputs))
        coefficients[self._rank, self._output] = vector
        return Program(lambda x: _product(self._basis(x), coefficients), self.space.inputs)

    def _components(self, values: Floats) -> Floats:
        products = np.zeros((self._terms, self.space.outputs))
        used = values.any(axis=0)  # most outputs are padding
        products[:, used] = _product(self._quadrature, values[:, used])
        return np.asarray(products[self._rank, self._output])

    @cached_property
    def _terms(self) -> int:
        return int(self._rank.max()) + 1

    @cached_property
    def _quadrature(self) -> Floats:
        return np.ascontiguousarray(self._basis(self.points).T / len(self.points))

    def _basis(self, points: Floats) -> Floats:
        basis = np.ones((len(points), self._terms))
        for k, monomial in enumerate(islice(_monomials(self.space.inputs), self._terms)):
            for variable, degree in Counter(monomial).items():
                basis[:, k] *= self.factor(degree, points[:, variable])
        return basis


class Legendre(Coefficients):
    @staticmethod
    def factor(degree: int, x: Floats) -> Floats:
        return np.asarray(np.sqrt(2 * degree + 1) * eval_legendre(degree, 2 * x))


class Fourier(Coefficients):
    """Degrees 1, 2, 3, ... are sin 2πx, cos 2πx, sin 4πx, ..."""

    @staticmethod
    def factor(degree: int, x: Floats) -> Floats:
        wave = np.sin if degree % 2 else np.cos
        return np.asarray(np.sqrt(2) * wave(2 * np.pi * ((degree + 1) // 2) * x))


def _product(a: Floats, b: Floats) -> Floats:
    """Without BLAS: on a busy machine, its threads make a small product a hundred times slower."""
    return np.asarray(np.einsum("ik,jk->ij", a, np.ascontiguousarray(b.T)))


def _monomials(variables: int) -> Iterator[tuple[int, ...]]:
    for degree in count():
        yield from combinations_with_replacement(range(variables), degree)
