"""Lifted kernels beside gcc's build, on both sides of each threshold of the plan.

With KONRUL_THRESHOLDS=all, every benchmark kernel is run, and many more generated ones.
"""

import itertools
import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
from corpus import kernels, kernels_in
from export.thresholds import PYTHON, VOLUMES, Contest, UnfitError, resized
from fuzz import differential, native
from fuzz import kernels as generator
from konrul import export
from konrul.bench.arguments import Arguments
from konrul.export.c import function, loops, lower, order
from konrul.export.python import blocking

ALL = os.environ.get("KONRUL_THRESHOLDS") == "all"
SOME = {
    "blas_sgemv_trans",  # strips, and tall columns
    "array_transpose",  # tiles
    "blas_sdot",  # a total in parts
    "contract_chain_three",  # the test for finite operands
    "nn_softmax_rows",  # fused rows, and their temporaries
    "tri_colour_noise",  # a triangle as a product
}
KERNELS = [
    kernel
    for group in ("core", "beyond", "traps")
    for kernel in kernels(group)
    if kernel.must_lift and kernel.runs_here and (ALL or kernel.path.stem in SOME)
]
KERNELS += (kernels_in(path)[0] for path in sorted(Path(__file__).parent.glob("branches/*.c")))


def contest_of(kernel, folder):
    return Contest(kernel, kernel.lift(strategy="no-guess").program, folder)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.path.stem)
def test_kernel(kernel, tmp_path, record_property):
    contest, chance = contest_of(kernel, tmp_path), Random(kernel.path.stem)
    calls, compared = [call for call in kernel.calls if call.kind == "with"], Counter()
    for volume, special in itertools.product([1000, *VOLUMES], (False, True)):
        mood = {"special": contest.takes_nan, "bits": chance.randint(4, 31)} if special else {}
        # JAX compiles anew for each shape, and the pure forms have no thresholds of size.
        pure = (*PYTHON, *["jax"] * (special and volume == 1000)) if volume < VOLUMES[1] else ()
        for attempt in range(12):  # less and less, as one size may be that of several axes
            with suppress(UnfitError):
                call = resized(chance.choice(calls), volume / 4 ** max(attempt - 2, 0), chance)
                compared.update(contest.check(contest.arguments(call, volume, **mood), pure))
                break
    for target, count in compared.items():
        record_property(target, count)
    assert compared["c"] >= 4


GEMM = """
void f({0} *a, {0} *b, {0} *c, int m, int n, int k, int ad, int aa, int bd, int ba, int cd, int ca)
{{
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {{
            {0} sum = 0;
            for (int p = 0; p < k; p++)
                sum += a[i * ad + p * aa] * b[p * bd + j * ba];
            c[i * cd + j * ca] {1} sum;
        }}
}}
"""


def contest_for(source, folder):
    (folder / "kernel.c").write_text(source)
    return contest_of(*kernels_in(folder / "kernel.c"), folder)


def gemm_arguments(m, n, k, layouts, fill):
    scalars, arrays = {"m": m, "n": n, "k": k}, {}
    for name, (rows, columns), layout in zip("abc", [(m, k), (k, n), (m, n)], layouts, strict=True):
        down, across = {
            "rows": (2 * columns, 1),
            "columns": (1, 2 * rows),
            "neither": (4 * columns, 2),
        }[layout]
        scalars |= {f"{name}d": down, f"{name}a": across}
        arrays[name] = fill(rows * down + columns * across)
    return Arguments(scalars, arrays)


@pytest.mark.parametrize(("kind", "dtype", "store"), [("float", "f4", "+="), ("double", "f8", "=")])
def test_every_layout_of_a_matrix_product(kind, dtype, store, tmp_path):
    contest, chance = contest_for(GEMM.format(kind, store), tmp_path), np.random.default_rng(0)

    def fill(size):
        data = chance.integers(-3, 4, size).astype(dtype)
        data[chance.integers(size, size=2)] = np.nan, np.inf
        return data

    for layouts in itertools.product(["rows", "columns", "neither"], repeat=3):
        for shape in [(15, 17, 16), (17, 19, 21), (1, 70, 61), (70, 1, 61), (70, 61, 1)]:
            contest.check(gemm_arguments(*shape, layouts, fill), pure=())


@pytest.mark.parametrize(("kind", "dtype"), [("long", "i8"), ("unsigned", "u4")])
def test_integer_products_on_each_side_of_each_mantissa(kind, dtype, tmp_path):
    contest, terms = contest_for(GEMM.format(kind, "="), tmp_path), 33
    for bits, step in itertools.product([24, 31, 32, 52, 53], [-2, -1, 0, 1, 2]):
        value = int((2**bits / terms) ** 0.5) + step
        arguments = gemm_arguments(17, 19, terms, ["rows"] * 3, lambda size: np.ones(size, dtype))
        for sign in (1, -1):
            signs = {"a": value, "b": np.array(sign * value).astype(dtype), "c": 1}
            arrays = {name: data * signs[name] for name, data in arguments.arrays.items()}
            contest.check(replace(arguments, arrays=arrays), pure=())


@pytest.mark.parametrize("length", [function.ON_STACK, function.ON_STACK + 1])
def test_a_temporary_on_the_stack_and_on_the_heap(length, tmp_path):
    contest = contest_for(
        f"""void f(int *a, int *y, int n) {{
            int t[{length}] = {{0}};
            for (int i = 0; i < n; i++) for (int j = 0; j < {length}; j++) t[j] += a[i + j];
            for (int j = 0; j < {length}; j++) y[j] = t[j] * t[{length - 1} - j];
        }}""",
        tmp_path,
    )
    for n in (1, 5, 600):
        a = np.random.default_rng(n).integers(-9, 9, n + length, np.int32)
        contest.check(Arguments({"n": n}, {"a": a, "y": a[:length].copy()}))


@pytest.fixture
def lowered_thresholds(monkeypatch):
    """The generator's sizes are at most a few hundred, so the thresholds come down to meet them."""
    emit = export.emit
    monkeypatch.setattr(export, "emit", lambda *args: emit(*args) + "\n_BLOCK = 4\n")
    grains = ["-DKONRUL_MIN_WORK=-1e99", "-DKONRUL_GRAIN=8", "-DKONRUL_GRAIN_BESIDE_BLAS=8"]
    monkeypatch.setattr(native, "_EVERY_CALL", grains)
    for module, name, value in [
        (blocking, "SMALL", 0),
        (function, "ON_STACK", 8),
        (loops, "STRIP", 4),
        (loops, "TILE", (2, 4)),
        (order, "TILE", (2, 4)),
        (lower, "TALL", 5),
        (lower, "PARTS", 12),
    ]:
        monkeypatch.setattr(module, name, value)


@pytest.mark.usefixtures("lowered_thresholds")
@pytest.mark.parametrize("first", range(20_000, 20_600 if ALL else 20_001, 50))
def test_generated_kernels(first, record_property):
    (sources,) = generator.batches(first, 40 if ALL else 20)
    tally = differential.compare(sources, seconds=1)
    record_property("generated", tally.counts["lifted and compared"])
    record_property("generated calls", tally.counts["calls compared"])
    assert not tally.faults, "\n\n".join(map(str, tally.faults))
    assert tally.counts["lifted and compared"] >= len(sources) // 2
