"""Kernels that once gave a wrong answer or a crash, each with an input and its right result."""

from dataclasses import dataclass

import numpy as np
import pytest
from fuzz.batch import kernels_of
from fuzz.calls import LENGTH, Call, Pointer
from fuzz.differential import lift
from fuzz.native import Library
from fuzz.source import Source
from fuzz.targets import TARGETS, PreconditionError, c_runner, python_runner

EACH = "for (int i = 0; i < n; i++)"


@dataclass(frozen=True)
class Case:
    text: str
    given: dict  # a list is an array's first elements, and a name is that same array
    right: dict
    may_decline: bool = False


CASES = {
    "search whose bound wraps": Case(
        "int f(float *a, size_t n) { int at = 0; for (size_t i = 0; i - 1 < n; i++)"
        " { at++; if (a[i] > 1) return -1; } return at; }",
        {"a": [1, 2, 1], "n": 2},
        {"return": 0},
    ),
    "huge range beside an empty one": Case(
        "void f(double *y, double *z, size_t n, size_t m) { for (size_t i = 0; i < n; i++)"
        " for (size_t j = 0; j < m; j++) z[0] += y[j]; z[1] = 1; }",
        {"y": [1], "z": [5, 5], "n": 0, "m": 2**64 - 1},
        {"z": [5, 1]},
    ),
    "the span of a subscript with an empty maximum": Case(
        "void f(int *y, int *b, long n, long m) { int r = 0; for (long i = n; i-- > 0;) {"
        " for (long j = 0; j < i; j++) r = b[j];"
        " for (long j = 0; j < m; j++) y[i * m + j] = r; } }",
        {"y": [], "b": [5, 6], "n": 3, "m": 1},
        {"y": [5, 5, 6]},
    ),
    "a read made under a condition is not the current value outside it": Case(
        f"void f(int *y, int *z, int *a, int *b, int n) {{ {EACH} {{ if (a[i] < 5000) y[i] = b[i];"
        " if (a[i] < 5000) z[i] = y[i]; y[i] = b[i] + a[i]; } }",
        {"y": [7], "z": [0], "a": [5000], "b": [1], "n": 1},
        {"y": [5001]},
    ),
    "a narrow sum wraps when it is read back": Case(
        f"void f(i16 *y, int *z, i16 a, int n) {{ y[0] += a;"
        f" if (y[0] < -20000) {EACH} z[i] = 1; }}",
        {"y": [20000], "z": [0], "a": 20000, "n": 1},
        {"y": [-25536], "z": [1]},
    ),
    "an unsigned sum wraps in a signed element": Case(
        f"void f(int *y, int *z, unsigned a, int n) {{ y[0] += a;"
        f" if (y[0] < 0) {EACH} z[i] = 1; }}",
        {"y": [2**31 - 1], "z": [0], "a": 1, "n": 1},
        {"y": [-(2**31)], "z": [1]},
        may_decline=True,
    ),
    "no stage ends inside a loop that is in closed form": Case(
        "double f(double *y, double *b, int n, int m) { double r = 0; for (int i = 0;; i++) {"
        " for (int j = 0; j < m; j++) r = y[j & 3]; y[i] += b[i]; if (i >= n) break;"
        " y[i + 1] += 1; } return r; }",
        {"y": [1, 1, 1], "b": [10, 20, 30], "n": 2, "m": 1},
        {"y": [11, 22, 32], "return": 11},
    ),
    "unsigned data above 2**63 is not negative": Case(
        f"void f(size_t *y, size_t *a, int n) {{ if (a[0] >= 3) {EACH} y[i] = 1; }}",
        {"y": [0], "a": [2**63 + 1], "n": 1},
        {"y": [1]},
    ),
    "a reversed view is read again after a block": Case(
        f"void f(double *y, double *z, int n) {{ {EACH} {{ double s = y[n - 1 - i];"
        " y[n - 1 - i] = z[i]; z[i] = s; } }",
        {"y": [1, 2, 3], "z": [4, 5, 6], "n": 3},
        {"y": [6, 5, 4], "z": [3, 2, 1]},
    ),
    "a temporary is not computed again after its operand changes": Case(
        f"void f(float *y, float *z, float *a, float *b, int n) {{ {EACH} {{ y[i] += a[i];"
        f" z[i] += b[i] + y[i]; }} {EACH} y[i] = z[i]; }}",
        {"y": [1], "z": [1], "a": [1], "b": [1], "n": 1},
        {"y": [4], "z": [4]},
    ),
    "an array that only a condition reads is checked for overlap": Case(
        f"void f(float *y, float *a, int n) {{ {EACH} if (a[1] == 1) y[i] = 2; }}",
        {"y": [1, 1, 1], "a": "y", "n": 3},
        {"y": [2, 2, 1]},
        may_decline=True,
    ),
    "a test that protects a division stays": Case(
        f"void f(int *y, int n, int m) {{ if (m > 0 && n / m > 0 && m > 2) {EACH} y[i] = 1; }}",
        {"y": [5], "n": 1, "m": 0},
        {"y": [5]},
    ),
    "the largest size_t is above every index": Case(
        f"void f(size_t *y, size_t alpha, int n) {{ {EACH} y[i] = alpha > i ? 1 : 2; }}",
        {"y": [0], "alpha": 2**64 - 1, "n": 1},
        {"y": [1]},
        may_decline=True,
    ),
    "a hash above 2**63 finds its bin": Case(
        f"void f(int *y, size_t *a, int n) {{ {EACH} y[a[i] % 7] += 1; }}",
        {"y": [0], "a": [2**63 + 1], "n": 1},
        {"y": [0, 0, 1, 0, 0, 0, 0]},
        may_decline=True,
    ),
    "an element that the C never reaches is left alone": Case(
        f"void f(float *y, float *a, int n, int m, int inc) {{ {EACH} for (int j = 0; j < m; j++)"
        " if (a[i * 4 + j] > 0) y[j * inc] = 2; }",
        {"y": [5], "a": [1, 0], "n": 1, "m": 2, "inc": -1},
        {"y": [2]},
        may_decline=True,
    ),
    "a sum may read a scalar temporary": Case(
        f"double f(double *y, double *z, int n, int m) {{ double r = 0; {EACH} {{"
        " y[i] += y[i] + 1; r += z[i] + y[i]; } for (int j = 0; j < m; j++) {"
        " for (int i = 0; i < 2; i++) y[i] += r; z[j] = y[j]; } return r; }",
        {"y": [1, 2], "z": [3, 4], "n": 2, "m": 1},
        {"y": [18, 20], "z": [18, 4], "return": 15},
    ),
    "a division of sizes that an earlier test protects": Case(
        "int f(int *y, int *b, int alpha, unsigned n, unsigned m) {"
        f" int s = 0; {EACH} if ((m > 0 && n / m > 0 && m > 2) || alpha <= b[i]) s += y[i];"
        " return s; }",
        {"y": [5, 7], "b": [1, 9], "alpha": 4, "n": 2, "m": 0},
        {"return": 7},
    ),
    "a remainder by a counter": Case(
        "void f(int *y, int *a, int n) { for (int i = 1; i < n; i++) y[i] = a[2 % i + 1]; }",
        {"y": [0, 0, 0, 0], "a": [1, 2, 3, 4], "n": 4},
        {"y": [0, 2, 2, 4]},
    ),
    "a huge extent does no harm where nothing runs": Case(
        "void f(float *y, float *a, size_t n, size_t m) { for (size_t i = 0; i < n; i++)"
        " for (size_t j = 0; j < m; j++) y[j] += a[i * m + j]; }",
        {"y": [5], "a": [1], "n": 0, "m": 2**64 - 3},
        {"y": [5]},
        may_decline=True,
    ),
}


def call_of(source, given):
    values, buffers = dict(given), {}
    for parameter in (p for p in source.parameters if p.stars):
        name, value = parameter.name, given[parameter.name]
        values[name] = Pointer(value if isinstance(value, str) else name)
        if isinstance(value, list):
            buffers[name] = np.zeros(LENGTH, parameter.dtype)
            buffers[name][: len(value)] = value
    return Call(values, buffers)


@pytest.mark.parametrize("name", CASES)
def test_right_value(name):
    case = CASES[name]
    source = Source(case.text)
    with kernels_of([source]) as (path, kernels):
        program = lift(kernels["f"]).program
        assert program
        runners = {target: python_runner(program, target) for target in TARGETS if target != "c"}
        runners["c"] = c_runner(path, [source], [(kernels["f"], program)])
    for target, run in {"gcc": Library([source]).run, **runners}.items():
        try:
            outcome = run(source, call_of(source, case.given))
        except PreconditionError:
            assert case.may_decline, target
            continue
        found = {
            key: outcome.result if key == "return" else outcome.buffers[key][: len(right)].tolist()
            for key, right in case.right.items()
        }
        assert found == case.right, target


REFUSED = {
    "null row": f"void f(float **a, float *y, int n) {{ {EACH} y[i] = a[i] ? a[i][0] : 0; }}",
    "scattered sum to integer": "void f(int *z, float *y, float *a, int n, int m) {"
    f" for (int j = 0; j < m; j++) {EACH} y[i + j] += a[i]; {EACH} z[i] = y[i]; }}",
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    with kernels_of([Source(REFUSED[name])]) as (_, kernels):
        result = lift(kernels["f"])
    assert result.program is None
    assert "in a test" not in result.reason
