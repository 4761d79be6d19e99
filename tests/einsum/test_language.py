"""The einsum language's text, and the algebra that proofs rest on."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from konrul.einsum import build
from konrul.einsum.arithmetic import compute
from konrul.einsum.evaluate import Interpreter
from konrul.einsum.expr import ZERO, Const, Index, Op, Poly, Range, Scalar
from konrul.einsum.implicit import explicit_sums
from konrul.einsum.parser import parse
from konrul.einsum.printer import print_lines
from konrul.einsum.rewrite import substitute
from konrul.einsum.types import Type
from konrul.summary.facts import Assumptions, Facts
from konrul.summary.normal import normal
from konrul.summary.simplify import simplify

seeded = settings(derandomize=True, deadline=None, max_examples=300)
SIZES = [Scalar(name, Type.I32) for name in "mn"]
DATA = [Scalar(kind, kind) for kind in (Type.I8, Type.U8, Type.I32, Type.U32, Type.I64)]


@pytest.mark.parametrize(
    ("text", "scoped"),
    [
        ("y[i] = A[i,j] * x[j] + b[i]", "y[i] = sum(j, A[i,j] * x[j]) + b[i]"),
        ("y[i] = s * A[i,j] * x[j]", "y[i] = sum(j, s * A[i,j] * x[j])"),
        ("y[i] = s * (A[i,j] * x[j] + b[i])", "y[i] = s * (sum(j, A[i,j] * x[j]) + b[i])"),
        ("y[i] = A[i,j] + x[j]", "y[i] = sum(j, A[i,j] + x[j])"),
        ("a:i,j = b:i,k * c:k,j", "a[i,j] = sum(k, b[i,k] * c[k,j])"),
    ],
)
def test_the_scope_of_an_implicit_sum(text, scoped):
    assert print_lines([explicit_sums(parse(text)[0], {"s"})]) == [scoped]


def test_zeros_of_either_sign_are_different_constants():
    assert Const(0.0, Type.F32) is not Const(-0.0, Type.F32)
    assert Const(math.nan, Type.F32) is Const(float("nan"), Type.F32)


def test_substitution_does_not_capture():
    i, j = (Poly.of(Index(name)) for name in "ij")
    total = build.reduction(
        Op.ADD, [Range(Index("j"), ZERO, Poly.of(3))], build.cast(i * j, Type.I32)
    )
    assert Interpreter({Index("j"): 10}, {}).evaluate(substitute(total, {Index("i"): j})) == 30


def sizes():
    """Each as a polynomial, and as a function that computes it directly."""
    leaves = st.sampled_from([(Poly.of(s), lambda v, s=s: v[s]) for s in SIZES])
    leaves |= st.integers(-6, 6).map(lambda n: (Poly.of(n), lambda _: n))

    def joined(op, left, right):
        return build.apply(op, left[0], right[0]), lambda v: compute(
            op, Type.INT, left[1](v), right[1](v)
        )

    divisors = st.sampled_from([-4, -1, 2, 3, 8]).map(lambda n: (Poly.of(n), lambda _: n))
    return st.recursive(
        leaves,
        lambda inner: (
            st.builds(
                joined, st.sampled_from([Op.ADD, Op.SUB, Op.MUL, Op.MIN, Op.MAX]), inner, inner
            )
            | st.builds(joined, st.sampled_from([Op.DIV, Op.FLOORDIV, Op.REM]), inner, divisors)
        ),
        max_leaves=7,
    )


@seeded
@given(sizes(), sizes(), st.integers(-20, 20), st.integers(-20, 20))
def test_reasoning_about_sizes_keeps_their_values(value, known, m, n):
    values = dict(zip(SIZES, (m, n), strict=True))
    evaluate, expected = Interpreter(values, {}).evaluate, value[1](values)
    fact = build.nonnegative(known[0] if known[1](values) >= 0 else -known[0])
    facts = Facts(Assumptions()).given(fact)
    assert evaluate(value[0]) == evaluate(normal(value[0])) == expected
    assert evaluate(simplify(value[0], facts)) == expected
    assert expected >= 0 or not facts.proves(build.nonnegative(value[0]))


def integers():
    def joined(op, kind, left, right):
        return build.apply(op, build.cast(left, kind), build.cast(right, kind))

    def scaled(op, kind, left, number):
        return build.apply(op, build.cast(left, kind), build.const(number, kind))

    kinds = st.sampled_from([scalar.type for scalar in DATA])
    return st.recursive(
        st.sampled_from(DATA),
        lambda inner: (
            st.builds(
                joined,
                st.sampled_from([Op.ADD, Op.SUB, Op.MUL, Op.XOR, Op.MAX]),
                kinds,
                inner,
                inner,
            )
            | st.builds(
                scaled,
                st.sampled_from([Op.MUL, Op.DIV, Op.REM, Op.SHL, Op.SHR]),
                kinds,
                inner,
                st.integers(2, 7),
            )
        ),
        max_leaves=6,
    )


@seeded
@given(integers(), st.tuples(*(st.integers(s.type.lowest, s.type.highest) for s in DATA)))
def test_normal_forms_of_integers_keep_their_values(expr, numbers):
    evaluate = Interpreter(dict(zip(DATA, numbers, strict=True)), {}).evaluate
    assert evaluate(normal(expr)) == evaluate(expr)
