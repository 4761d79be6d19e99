"""What a caller of emitted Python sees: names, argument types, preconditions and aliasing."""

import ast
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from export.kernels import KERNELS
from export.notation import arrays, assign, greatest, indices, program, scalars, sizes, total
from export.oracle import namespace
from konrul.einsum.expr import TRUE, Storage
from konrul.einsum.program import Disjoint, Holds, Return, Signature
from konrul.export import emit

(i, j), (m, n, ld) = indices("i j"), sizes("m n ld")
x, y = arrays("f64", "x y")
DOUBLE = program(
    assign(y[i], x[i] * 2, i.upto(n)), preconditions=(Disjoint(y.array, x.array, TRUE),)
)
REVERSE = replace(DOUBLE, body=(assign(y[i], x[n - 1 - i], i.upto(n)),))


@pytest.fixture(params=["numpy", "torch"])
def load(request):
    """Gives a function that takes NumPy arrays, whichever the target."""

    def convert(value):
        if isinstance(value, SimpleNamespace):
            return SimpleNamespace(**{name: convert(field) for name, field in vars(value).items()})
        wraps = request.param == "torch" and isinstance(value, np.ndarray)
        return torch.from_numpy(value) if wraps else value

    def loaded(kernel):
        function = namespace(kernel, request.param)[kernel.signature.name]
        return lambda *args, **keywords: function(*map(convert, args), **keywords)

    return loaded


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.ones(4, np.float32), "x is a .*contiguous .*float64"),
        (np.ones(8)[::2], "x is a .*contiguous"),
        ([1.0, 2.0, 3.0, 4.0], "x is a "),
        (np.ones(3), "x has element 3; its size is 3"),
        (None, "x has element 3; its size is 0"),
    ],
)
def test_an_unfit_array_is_refused_before_any_write(load, source, message):
    out = np.zeros(4)
    with pytest.raises(ValueError, match=f"precondition failed: {message}"):
        load(DOUBLE)(4, source, out)
    assert not out.any()


def test_a_read_only_output_is_refused():
    out = np.zeros(4)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="precondition failed: y is writeable"):
        namespace(DOUBLE, "numpy")["kernel"](4, np.ones(4), out)


def test_null_pointers_are_fine_when_nothing_is_read(load):
    assert load(DOUBLE)(-3, None, None) is None


@pytest.mark.parametrize(("kernel", "expected"), [(DOUBLE, [0, 2, 4, 6]), (REVERSE, [3, 2, 1, 0])])
def test_an_input_may_be_the_output(load, kernel, expected):
    data = np.arange(4.0)
    load(kernel)(4, data, data)
    assert data.tolist() == expected


def test_only_the_used_parts_have_to_be_apart(load):
    copy = program(
        assign(y[i * ld + j], x[i * ld + j], i.upto(m), j.upto(n)),
        preconditions=(Disjoint(y.array, x.array),),
    )
    data = np.arange(8.0)
    load(copy)(4, 2, 2, data, data[2:])
    assert data.tolist() == [0, 1, 0, 1, 4, 5, 4, 5]
    with pytest.raises(ValueError, match="precondition failed: y does not overlap x"):
        load(copy)(4, 2, 2, data, data[1:])


def test_a_condition_names_its_arguments(load):
    kernel = replace(DOUBLE, preconditions=(Holds((greatest(i.upto(n), x[i]) < 9).expr),))
    load(kernel)(2, np.array([1.0, 2, 50]), np.zeros(3))
    with pytest.raises(ValueError, match=r"precondition failed: .*x\[i\]"):
        load(kernel)(3, np.array([1.0, 2, 50]), np.zeros(3))


def test_fields_globals_and_names_that_python_reserves(load):
    (data,), (size, other) = arrays("f64", "np.in"), sizes("np.len max")
    (gain,), (index,) = scalars("f64", "gain"), indices("is")
    body = (Return(total(index.upto(size.greatest(other)), data[index] * gain).expr),)
    for name in ("lambda", "max", "zip"):
        signature = Signature(name, ("np", "max", "from"), gain.expr.type)
        kernel = replace(program(*body), signature=signature)
        struct = SimpleNamespace(**{"in": np.arange(5.0), "len": 2})
        assert load(kernel)(struct, 4, None, gain=0.5) == 3


def test_complex_arrays_are_interleaved_parts(load):
    (z,) = arrays("f32", "z", Storage.COMPLEX)
    data = np.array([1 + 2j, 3 - 4j], np.complex64)
    load(program(assign(z[2 * i + 1], -z[2 * i + 1], i.upto(n))))(2, data)
    assert data.tolist() == [1 - 2j, 3 + 4j]


@pytest.mark.parametrize("name", ["prefix", "sparse"])
def test_scans_and_ragged_sums_take_linear_memory(load, name):
    count = 300_000  # a square of this side would not fit
    ones, out = np.ones(count, np.float32), np.zeros(count, np.float32)
    if name == "prefix":
        load(KERNELS[name])(ones, 1, 1, count, out)
    else:
        rows = np.arange(count + 1, dtype=np.int32)
        load(KERNELS[name])(ones, rows, np.cumsum(ones), out, count, 1, rows)
    np.testing.assert_array_equal(out, np.cumsum(ones))


def test_work_that_is_shared_among_threads(load):
    data = np.random.default_rng(0).standard_normal((3000, 500)).astype(np.float32)
    expected = torch.from_numpy(data).softmax(1).numpy()
    load(KERNELS["softmax"])(data, 3000, 500)
    np.testing.assert_allclose(data, expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["gemv", "gemv_transposed"])
def test_large_matrix_times_vector(load, name):
    matrix = np.random.default_rng(0).integers(-4, 5, (1001, 803)).astype(np.float32)
    vector, out = matrix.ravel()[:1100].copy(), np.zeros(1001, np.float32)
    if name == "gemv":
        load(KERNELS[name])(np.append(vector[:40], matrix), 1, 803, 1001, 803, vector, out)
        np.testing.assert_array_equal(out, matrix @ vector[40:843])
    else:
        load(KERNELS[name])(matrix, 2.0, 0.0, 1001, 803, vector, out)
        np.testing.assert_array_equal(out[:803], 2 * vector[:1001] @ matrix)


def test_selects_on_long_arrays(load):
    a, b = np.random.default_rng(0).choice([np.nan, -1, 0, 2, np.inf], (2, 5000)).astype(np.float32)
    clamped, out = np.where(b > 1, 1, b), np.zeros_like(a)
    load(KERNELS["clamp"])(a, 1.0, 5000, b, out)
    np.testing.assert_array_equal([b, out], [clamped, np.where(clamped > a, clamped, a)])


@pytest.mark.parametrize("target", ["numpy", "torch"])
def test_a_file_has_only_the_helpers_that_it_uses(target):
    tree = ast.parse(emit([KERNELS["gemm"]], target))
    defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert defined - used == {"kernel", "kernel_pure"}


def test_emitting_imports_no_framework_and_is_the_same_in_every_process():
    script = (
        "import sys; from export.kernels import KERNELS; from konrul.export import emit\n"
        "print(*(emit([k], 'torch') for k in KERNELS.values()), emit([KERNELS['gemm']], 'jax'))\n"
        "assert not {'torch', 'jax'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path}\n{script}"]
    first, second = (subprocess.run(command, capture_output=True, check=True) for _ in range(2))
    assert first.stdout == second.stdout


@pytest.mark.parametrize(
    ("rows", "columns", "depth"), [(1, 900, 700), (900, 1, 700), (90, 80, 1), (90, 80, 70)]
)
def test_blas_does_not_skip_zeros(load, rows, columns, depth):
    for zeros_first in (True, False):
        left, right = np.zeros(rows * depth, np.float32), np.zeros(depth * columns, np.float32)
        (right if zeros_first else left)[:] = np.inf
        out = np.zeros(rows * columns, np.float32)
        load(KERNELS["gemm"])(left, 1.0, right, out, columns, rows, columns, depth)
        assert np.isnan(out).all()
    out = np.zeros(columns, np.float32)
    load(KERNELS["gemv_transposed"])(
        right + np.inf, 1.0, 1.0, depth, columns, np.zeros(depth, np.float32), out
    )
    assert np.isnan(out).all()
