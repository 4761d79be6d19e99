"""The batched evaluator against the reference interpreter, and the embedding's invariance."""

from collections import defaultdict
from random import Random

import numpy as np
import pytest
from konrul.einsum import libm
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import Scalar
from konrul.einsum.types import Type
from konrul.frontend.source import read_kernels
from konrul.lifting import Subject
from konrul.similar.batch import run_batch
from konrul.similar.behaviour import marks
from konrul.similar.operators import call
from konrul.similar.ports import Role, ports_of
from konrul.similar.returns import storing_program

EACH = "for (int i = 0; i < n; i++)"
KERNELS = {
    "triangle": f"{EACH} for (int j = 0; j <= i; j++) y[j] += x[i * n + j] * a;",
    "scatter": f"{EACH} y[k[i]] += exp(x[i]);",
    "integers": f"{EACH} k[i] = (signed char)(k[i] * 77) / -3 % 5 + (k[i] << 2);",
    "branches": f"if (n > 3) {EACH} y[i] = x[i] > 0 ? x[i] : a; else {EACH} y[i] = fmax(x[i], a);",
    "sweeps": f"while (m-- > 0) {{ {EACH} y[i] = x[i] + x[i + 1]; {EACH} x[i] = y[i]; }}",
    "table": f"static const double w[6] = {{3, 1, 4, 1, 5, 9}}; {EACH} y[i] = x[i] * w[i];",
}


class Endless(defaultdict):
    def __missing__(self, element):
        return self.default_factory(element[0])


@pytest.fixture(params=KERNELS)
def program(request, tmp_path):
    head = "#include <math.h>\nvoid f(int n, int m, double a, double *x, double *y, int *k)"
    (tmp_path / "f.c").write_text(f"{head} {{ {KERNELS[request.param]} }}")
    return storing_program(Subject(read_kernels(tmp_path / "f.c")[0]).outline)


def test_a_batch_writes_what_the_interpreter_does(program):
    chance, runs, ports = np.random.default_rng(0), 5, ports_of(program)
    data = {
        port.name: chance.uniform(-2, 2, (runs, 64))
        if port.type.is_float
        else chance.integers(*((-50, 50) if port.kind.role is Role.DATA else (0, 6)), (runs, 64))
        for port in ports
    }
    written = run_batch(program, lambda name, rows, at: data[name][rows, at], runs)
    got = {
        (array.name, run, address): value
        for array, cells in written.items()
        for run, address, value in zip(cells.runs, cells.addresses, cells.values, strict=True)
    }
    expected = {}
    for run in range(runs):
        scalars = {Scalar(p.name, p.type): data[p.name][run].item(0) for p in ports}
        arrays = {name: Endless(values[run].item) for name, values in data.items()}
        Interpreter(scalars, arrays).run(program)
        expected |= {(n, run, at): v for n, cells in arrays.items() for (at,), v in cells.items()}
    assert expected and got == pytest.approx(expected)


def test_marks_do_not_depend_on_the_order_of_ports(program):
    ports = ports_of(program)
    order = Random(1).sample(range(len(ports)), len(ports))
    vectors = marks(program, ports)
    assert len(np.unique(vectors, axis=0)) > 1
    assert marks(program, [ports[at] for at in order]) == pytest.approx(vectors[order])


def test_every_libm_function_has_a_version_on_columns():
    for name, function in libm.FUNCTIONS.items():
        argument = np.array([1.5 if name == "acosh" else 0.5])
        assert np.isfinite(call(name, Type.F64, *[argument] * function.arity)).all()
