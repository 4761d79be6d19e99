"""The fast paths of emitted C against the interpreter."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from export import compiled
from export.fuzz import Generator
from export.kernels import KERNELS, calls
from export.oracle import arguments, check_overlap

SEEDS = int(os.environ.get("KONRUL_FUZZ", 100))
LEFT_ALONE = {
    "rows_triangle",
    "prefix",
    "suffix_maximum",
    "overlap_add",
    "sparse_scatter",
    "histogram",
}


def named(program, name):
    return replace(program, signature=replace(program.signature, name=name))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    programs = [named(program, f"k_{name}") for name, program in KERNELS.items()]
    return compiled.library(programs, tmp_path_factory.mktemp("kernels"))


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(kernels, name):
    program = named(KERNELS[name], f"k_{name}")
    taken = [compiled.check(kernels, program, arguments(program, given)) for given in calls()]
    assert taken[0] != (name in LEFT_ALONE)


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_random_programs(first, tmp_path):
    generators = {seed: Generator(seed) for seed in range(first, first + 100)}
    programs = {seed: named(g.program(), f"p{seed}") for seed, g in generators.items()}
    built = compiled.library(programs.values(), tmp_path, "-O1")
    taken = 0
    for seed, program in programs.items():
        print("seed", seed)
        calls = (generators[seed].arguments(program) for _ in range(8))
        taken += any([compiled.check(built, program, values) for values in calls])  # noqa: C419
    assert taken > 30
    for seed, program in programs.items():
        run = partial(compiled.taken, built, program)
        check_overlap(program, generators[seed].arguments(program), seed, run)


@pytest.mark.parametrize(("m", "n", "p"), [(1, 300, 200), (300, 1, 200), (90, 80, 1), (90, 80, 70)])
def test_blas_does_not_skip_zeros(kernels, m, n, p):
    program = named(KERNELS["gemm"], "k_gemm")
    for left, right in ((0, np.inf), (np.inf, 0)):
        data = {"a": [left] * (m * p), "b": [right] * (p * n), "c": [0] * (m * n), "alpha": 1}
        values = arguments(program, data | {"m": m, "n": n, "p": p, "ld": n})
        assert compiled.taken(kernels, program, values)
        assert np.isnan(values["c"]).all()


@pytest.mark.parametrize("largest", [5, 4000, 2**31 - 1])
def test_integer_products_are_exact_on_each_side_of_each_bound(kernels, largest):
    program = named(KERNELS["integer_gemm"], "k_integer_gemm")
    u, v = np.random.default_rng(0).integers(-largest, largest, (2, 40, 40), np.int32)
    values = {"m": 40, "n": 40, "p": 40, "u": u.ravel(), "v": v.ravel(), "w": u.ravel() * 0}
    assert compiled.taken(kernels, program, values)
    np.testing.assert_array_equal(values["w"], (u @ v).ravel())


@pytest.mark.parametrize(("m", "n"), [(511, 5000), (600, 70), (700, 2100)])
def test_column_sums_in_strips_and_in_parts_with_any_number_of_threads(kernels, m, n):
    program = named(KERNELS["gemv_transposed"], "k_gemv_transposed")
    a = np.random.default_rng(0).standard_normal((m, n), np.float32)
    data = {"m": m, "n": n, "a": a.ravel(), "x": a[:, 0], "y": a[0], "alpha": 1, "beta": 0}
    results, usual = [], kernels.omp_get_max_threads()
    for threads in (1, 3, usual):
        kernels.omp_set_num_threads(threads)
        values = arguments(program, data)
        assert compiled.taken(kernels, program, values)
        results.append(values["y"])
    np.testing.assert_allclose(results[0], a[:, 0] @ a, atol=1e-3)
    assert len({result.tobytes() for result in results}) == 1


def test_a_transposition_of_many_tiles(kernels):
    source, target = (
        np.arange(600 * 70, dtype=np.float32).reshape(600, 70),
        np.zeros((70, 600), np.float32),
    )
    values = {"m": 600, "n": 70, "ld": 0, "src": source, "dst": target}
    assert compiled.taken(kernels, named(KERNELS["transpose_rows"], "k_transpose_rows"), values)
    np.testing.assert_array_equal(target, source.T)
