"""Each target's mathematical functions beside the C library's.

Run this file with `-s` to see the errors that the documentation lists.
"""

import itertools

import numpy as np
import pytest
from export import compiled
from export.notation import arrays, assign, indices, libm, program, sizes
from export.oracle import run
from konrul.einsum.libm import FUNCTIONS
from konrul.export.c import Options

SPECIAL = [
    0.0,
    -0.0,
    0.5,
    -0.5,
    1,
    -1,
    2,
    2.5,
    -2.5,
    3,
    88.7,
    -89.2,
    -103,
    710.2,
    -745,
    1e30,
    1e-40,
]
SPECIAL += [np.inf, -np.inf, np.nan]
MOST = {"c": 2, "numpy": 4, "torch": 4}  # units in the last place


def kernel(name, kind):
    (i,), (n,), (y, *xs) = indices("i"), sizes("n"), arrays(kind, "y a b c")
    call = libm(name, *(x[i] for x in xs[: FUNCTIONS[name].arity]))
    return program(assign(y[i], call, i.upto(n)), name=f"{name}_{kind}")


def samples(arity, dtype):
    rng = np.random.default_rng(0)
    spread = rng.choice([-1, 1], (arity, 8000)) * 10 ** rng.uniform(-6, 3, (arity, 8000))
    special = np.array(list(itertools.product(SPECIAL, repeat=arity))).T
    data = np.hstack([rng.uniform(-4, 4, (arity, 8000)), spread, special]).astype(dtype)
    return dict(zip("abc", data, strict=False)) | {"n": data.shape[1]}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """With the C library's own functions, and with those that the `c` target substitutes."""
    kernels = [kernel(name, kind) for name in FUNCTIONS for kind in ("f32", "f64")]
    return [
        compiled.library(kernels, tmp_path_factory.mktemp("libm"), "-O1", options=options)
        for options in (Options(keep_order=True), Options())
    ]


@pytest.mark.parametrize("kind", ["f32", "f64"])
@pytest.mark.parametrize("target", MOST)
def test_errors(libraries, target, kind):
    errors = {}
    for name, function in FUNCTIONS.items():
        lifted = kernel(name, kind)
        values = samples(function.arity, f"float{kind[1:]}")
        want, got = np.zeros_like(values["a"]), np.zeros_like(values["a"])
        assert compiled.taken(libraries[0], lifted, values | {"y": want})
        if target == "c":
            assert compiled.taken(libraries[1], lifted, values | {"y": got})
        else:
            run(lifted, target, values | {"y": got})
        finite = np.isfinite(want)
        np.testing.assert_array_equal(got[~finite], want[~finite], name)
        errors[name] = float((abs(got - want)[finite] / np.spacing(abs(want[finite]))).max())
    print(target, kind, {name: error for name, error in errors.items() if error})
    assert {name: error for name, error in errors.items() if not error <= MOST[target]} == {}


@pytest.mark.parametrize("target", ["numpy", "torch"])
def test_a_constant_power_is_still_pow(target):
    """Frameworks take a square root for a power of one half, which differs at minus infinity."""
    (i,), (n,), (x, y) = indices("i"), sizes("n"), arrays("f64", "x y")
    lifted = program(assign(y[i], libm("pow", x[i], x[0]), i.upto(n)))
    values = {"n": 3, "x": np.array([0.5, -np.inf, 4]), "y": np.zeros(3)}
    run(lifted, target, values)
    assert values["y"][1:].tolist() == [np.inf, 2]
