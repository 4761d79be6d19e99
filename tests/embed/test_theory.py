"""The library against integrals that are known in closed form."""

import doctest
import math

import konrul.embed
import numpy as np
import pytest
from konrul.embed import (
    Fourier,
    Legendre,
    Program,
    Sobol,
    Space,
    distance,
    embedded_distance,
    embedded_distances,
)
from konrul.embed.metric import sampled_distances
from konrul.errors import InputError
from pytest import approx

LINE = Space(inputs=1, outputs=1)
INTEGRALS = [
    (lambda x: x, lambda: 0, 1 / 4),
    (lambda x: x, lambda x, y: y, 1 / 3),
    (lambda x, y: x * y, lambda: 0, 1 / 16),
    (lambda x: x * x, lambda x: -x * x, 1 / 6),
    (lambda x: math.exp(x), lambda x: 1, 2 * math.cosh(0.5) - 2),
    (lambda x, y: (x, y * y), lambda x: x, 1 / 12),
]


def test_the_example_in_the_docstring():
    result = doctest.testmod(konrul.embed)
    assert result.attempted and not result.failed


@pytest.mark.parametrize(("f", "g", "integral"), INTEGRALS)
def test_distance_and_sobol_match_the_integral(f, g, integral):
    space, p, q = Space(inputs=2, outputs=2), Program.of(f), Program.of(g)
    assert distance(p, q, space, samples=20_000) == approx(integral, rel=0.03)
    sobol = Sobol(space)
    assert embedded_distance(sobol.embed(p), sobol.embed(q)) == approx(integral, rel=0.01)


def test_legendre_coefficients_go_by_total_degree():
    legendre = Legendre(Space(inputs=2, outputs=1), size=6, samples=1 << 14)
    vector = legendre.embed(Program(lambda x: x[:, 0] ** 2 + x[:, 1] + x[:, 0] * x[:, 1], 2))
    assert vector == approx([1 / 12, 0, 12**-0.5, 180**-0.5, 1 / 12, 0], abs=1e-3)


def test_fourier_coefficients_of_a_sawtooth():
    first = 1 / (math.pi * math.sqrt(2))
    vector = Fourier(LINE, size=5).embed(Program.of(lambda x: x))
    assert vector == approx([0, first, 0, -first / 2, 0], abs=1e-3)


@pytest.mark.parametrize("kind", [Legendre, Fourier])
def test_the_basis_is_orthonormal(kind):
    basis = kind(Space(inputs=3, outputs=2), size=24, samples=1 << 13)
    gram = [basis.embed(basis.reconstruct(unit)) for unit in np.eye(24)]
    assert np.array(gram) == approx(np.eye(24), abs=0.01)


@pytest.mark.parametrize("kind", [Legendre, Fourier, Sobol])
def test_padding_adds_zeros_and_ignores_inputs(kind):
    embedding = kind(Space(inputs=2, outputs=2), size=40)
    short, padded = Program.of(lambda x: x * x), Program.of(lambda x, y: (x * x, 0))
    assert embedding.embed(short).tolist() == embedding.embed(padded).tolist()


def test_sobol_keeps_the_norm_of_an_output_that_its_points_miss():
    spike = Program.of(lambda x: 64.0 * (x > 0.5 - 1 / 64))
    assert np.abs(Sobol(LINE, size=2).embed(spike)).sum() == approx(1)


def test_weights_share_out_the_components():
    sobol = Sobol(Space(inputs=1, outputs=3), size=11, weights=[3, 0, 1])
    assert np.sign(sobol.embed(Program.of(lambda: (1, -1, 0)))).tolist() == [1] * 7 + [-1, 0, 0, 0]


def test_outputs_are_clamped_and_nan_counts_as_zero():
    wild = Program.of(lambda: (math.inf, -20, math.nan))
    assert distance(wild, Program.of(lambda: 0), Space(1, 3, bound=10)) == approx(20)


def test_all_pairs_agree_with_the_definition():
    space, rng = Space(inputs=1, outputs=4), np.random.default_rng(0)
    columns = rng.normal(size=(50, 3))
    samples = [columns[:, rng.integers(3, size=rng.integers(5))] for _ in range(12)]
    expected = embedded_distances([space.pad(values).ravel() / 50 for values in samples])
    assert sampled_distances(samples, space) == approx(expected)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Space(0, 1), "positive"),
        (lambda: Sobol(Space(30_000, 1)), "at most"),
        (lambda: Sobol(Space(1, 5), size=4), "cannot hold"),
        (lambda: Sobol(LINE, weights=[0]), "weights"),
        (lambda: Sobol(LINE).embed(Program.of(lambda x, y: x)), "2 inputs"),
        (lambda: Sobol(LINE).embed(Program.of(lambda x: (x, x))), "2 outputs"),
        (lambda: Sobol(LINE).embed(Program(lambda x: x.T, 1)), "shape"),
        (lambda: Sobol(LINE).embed_outputs(np.zeros((3, 1))), "rows"),
        (lambda: Program.of(lambda *xs: 0), "how many inputs"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()
