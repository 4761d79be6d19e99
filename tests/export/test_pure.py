"""Pure functions against the interpreter, on the arrays that C's flat memory stands for."""

import inspect
import os

import numpy as np
import pytest
import torch
from export.fuzz import Generator
from export.kernels import KERNELS, ROWS, SPECIAL
from export.notation import Program, arrays, assign, indices, program, sizes
from export.oracle import arguments, assert_close, copied, interpret, namespace
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import Scalar, Storage
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.export import emit
from konrul.export.plan.shapes import shaped
from konrul.export.plan.traverse import OWN, written

SEEDS = int(os.environ.get("KONRUL_FUZZ", 60))
RAGGED = {"sparse", "sparse_maximum", "sparse_scatter"}
SIZES = {"m": 4, "n": 5, "p": 3, "ld": 6, "inc": 2, "row1": 2, "row3": 5}


def pure_form(kernel: Program, target):
    return namespace(kernel, target).get("kernel" if target == "jax" else "kernel_pure")


def views(kernel, values):
    """Each flat array in the shape that the pure form gives it."""
    layout, result = shaped(kernel), {}
    numbers = {Scalar(k, Type.I32): v for k, v in values.items() if isinstance(v, int)}
    evaluate = Interpreter(numbers, {}).evaluate
    for array, shape in layout.shapes.items():
        if array.storage in OWN:
            continue
        data = values[array.name]
        if array.storage is Storage.ROWS:
            result[array] = data[tuple(slice(size and max(evaluate(size), 0)) for size in shape)]
            continue
        strides = [evaluate(stride) for stride in layout.strides[array]]
        lengths = [
            max(evaluate(size), 0) if size else data.size // stride
            for size, stride in zip(shape, strides, strict=True)
        ]
        result[array] = np.ndarray(
            lengths, data.dtype, data, 0, [s * data.itemsize for s in strides]
        )
    return result


def overlaps_itself(view):
    offsets = sum(
        np.ix_(*(np.arange(n) * s for n, s in zip(view.shape, view.strides, strict=True)))
    )
    return np.unique(offsets).size < view.size


def draw(generator, kernel):
    values = generator.arguments(kernel)
    return values | {
        name: max(values[name], 2) for name in ("m", "n", "p", "inc") if name in values
    }


def is_shaped_input(kernel, values):
    """Whether the program stays in its arrays, and these strides are those of real shapes."""
    try:
        interpret(kernel, copied(values))
        return not any(map(overlaps_itself, views(kernel, values).values()))
    except (IndexError, ValueError):
        return False


def call(function, kernel, target, values):
    wrap = torch.from_numpy if target == "torch" else np.asarray
    given = values | {a.name: wrap(view.copy()) for a, view in views(kernel, values).items()}
    return [given[name] for name in inspect.signature(function).parameters]


def check(kernel, target, values):
    want = copied(values)
    expected = interpret(kernel, want)
    function = pure_form(kernel, target)
    args = call(function, kernel, target, values)
    results = function(*args)
    outputs = sorted(
        (a for a in written(kernel.body) if a.storage not in OWN), key=lambda a: a.name
    )
    wanted = [expected] * (expected is not None) + [views(kernel, want)[a] for a in outputs]
    for got, value in zip(results if len(wanted) > 1 else [results], wanted, strict=True):
        assert_close(np.asarray(got), value)
    for arg, before in zip(args, call(function, kernel, target, values), strict=True):
        assert_close(np.asarray(arg), before)


@pytest.mark.parametrize("target", ["numpy", "torch", "jax"])
@pytest.mark.parametrize("name", sorted(KERNELS.keys() - RAGGED))
def test_kernel(name, target):
    for extra in ({}, {"a": SPECIAL, "x": SPECIAL[1:] + [0]}):  # noqa: RUF005
        given = SIZES | ROWS | extra | ({"inc": 30} if name == "overlap_add" else {})
        check(KERNELS[name], target, SIZES | arguments(KERNELS[name], given))


@pytest.mark.parametrize("target", ["numpy", "torch"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program(seed, target):
    generator = Generator(seed)
    kernel = generator.program()
    values = draw(generator, kernel)
    while not is_shaped_input(kernel, values):
        kernel = generator.program()
        values = draw(generator, kernel)
    if pure_form(kernel, target):
        check(kernel, target, values)
    else:
        assert "has no pure form" in emit([kernel], target)


def test_sizes_and_strides_are_gone():
    assert str(inspect.signature(pure_form(KERNELS["gemm"], "torch"))) == "(a, alpha, b, c)"
    assert str(inspect.signature(pure_form(KERNELS["batched"], "jax"))) == "(a, b)"


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="precondition failed: b "):
        pure_form(KERNELS["batched"], "torch")(torch.ones(3, 2, 4), torch.ones(3, 5, 6))


def test_a_ragged_loop_has_no_jax_form():
    with pytest.raises(Refusal, match="depends on the data"):
        emit([KERNELS["sparse"]], "jax")


@pytest.mark.parametrize(
    "name", ["gemm", "softmax", "padded", "time_steps", "upper_gram", "argmax"]
)
def test_torch_traces_as_one_graph(name):
    kernel = KERNELS[name]
    function = pure_form(kernel, "torch")
    args = call(function, kernel, "torch", arguments(kernel, SIZES))
    traced = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(traced(*args), function(*args))


def test_torch_gradients():
    softmax = pure_form(KERNELS["softmax"], "torch")
    x, weights = torch.randn(3, 4, requires_grad=True), torch.randn(3, 4)
    got, want = (torch.autograd.grad(y, x, weights) for y in (softmax(x), x.softmax(1)))
    torch.testing.assert_close(got, want)


def test_jax_keeps_doubles_and_the_order_of_operations():
    (i,), (n,), (x, y) = indices("i"), sizes("n"), arrays("f64", "x y")
    kernel = program(assign(y[i], (x[i] + 2.0**30 - 2.0**30) / 49, i.upto(n)))
    data = np.arange(1, 200) + 0.1
    got = np.asarray(pure_form(kernel, "jax")(data))
    np.testing.assert_array_equal(got, (data + 2.0**30 - 2.0**30) / 49)
