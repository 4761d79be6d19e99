"""The metrics, the edit rules and the strategies."""

from dataclasses import replace
from pathlib import Path

import pytest
from konrul.edit.directed import edit
from konrul.edit.trees import canonical
from konrul.einsum.parser import parse
from konrul.einsum.syntax import Name
from konrul.frontend.source import read_kernels
from konrul.lifting import lift_kernel
from konrul.measure.features import Features
from konrul.measure.metrics import Similarity, similarity
from konrul.results import Strategy
from konrul.verify.verifier import Verifier

GEMV = """void f(int m, int n, const float *A, const float *x, const float *b, float *y) {
    for (int r = 0; r < m; r++) {
        y[r] = b[r];
        for (int c = 0; c < n; c++) y[r] += A[r * n + c] * x[c]; } }"""


def equation(text):
    return canonical(parse(text)[0], {"s"})


@pytest.mark.parametrize(
    ("rule", "candidate", "source"),
    [
        ("a", "y[i] = a[i] + c[i]", "y[i] = a[i] + b[i]"),
        ("b", "y[i] = a[i] + 2", "y[i] = a[i] + b[i]"),
        ("c", "y[i] = a[i] * c[i]", "y[i] = (a[i] + b[i]) * c[i]"),
        ("d", "y[i] = a[i]", "y[i] = 1 / a[i]"),
        ("e", "y[i] = a[i] + b[i]", "y[i] = a[i]"),
        ("f", "y[i] = a[i] * 2", "y[i] = a[i]"),
        ("g", "y[i] = a[i] * (b[i] + s)", "y[i] = a[i] * (b[i] - s)"),
        ("h", "y[i] = a[i]", "y[i] = -a[i]"),
        ("i", "y[i] = -a[i] * s", "y[i] = a[i] * s"),
        ("j", "y[i,j] = a[i]", "y[i,j] = a[i,j]"),
        ("k", "y[i] = s", "y[i] = s[i]"),
        ("l", "y[i,j] = a[i,j]", "y[i,j] = a[i]"),
        ("m", "y[i,j] = a[i,j]", "y[i,j] = a[j,i]"),
        ("n", "y[i] = a[i] * b[i] + c[i]", "y[i] = a[i] * (b[i] + c[i])"),
    ],
)
def test_one_directed_edit_repairs_one_difference(rule, candidate, source):
    change = edit(equation(candidate), equation(source), Similarity())
    assert (change.rule, canonical(change.result, {"s"})) == (rule, equation(source))


def test_metrics():
    source = Features(
        ("y", "a", "b", "c"), ((), ((1,),), ((1,),), ()), (("+", "a", "b"),), Name("y"), None
    )
    assert similarity(source, source).score == 1
    assert similarity(replace(source, variables=("y", "a", "b")), source).variables == 0.75
    assert similarity(replace(source, variables=tuple("yabcd")), source).variables == 0
    assert similarity(replace(source, index_tuples=source.index_tuples[:2]), source).indices == 0.5
    assert similarity(replace(source, applications=(("*", "c", "d"),) * 3), source).operators == 0
    assert similarity(*[replace(source, applications=())] * 2).operators == 1


def test_edits_alone_reach_the_source_in_the_papers_order(lift):
    result = lift(GEMV, strategy="no-guess")
    assert [step.origin[:6] for step in result.steps] == ["start", "rule b", "rule c", "rule c"]
    assert (result.steps[-1].similarity, result.steps[-1].accepted) == ((1, 1, 1), True)


def test_a_right_guess_is_the_only_candidate(lift):
    assert lift(GEMV, guess="y:p = A:p,q * x:q + b:p").candidates == 1


def test_a_wrong_guess_is_repaired(lift):
    result = lift(GEMV, guess="y[i] = A[j,i] * x[j] - b[i]")
    assert [step.origin[:6] for step in result.steps] == ["guess", "rule m", "rule g"]
    assert result.einsum == ("y[i] = sum(j, A[i,j] * x[j]) + b[i]",)


def test_guess_only_does_not_edit(lift):
    result = lift(GEMV, strategy="guess-only", guess="y[i] = A[i,j] * x[j]")
    assert (result.status, result.candidates) == ("refused", 1)


def test_greedy_edits_at_random(lift):
    source = "void f(float *a, float *b, float *y, int n) { while (n-- > 0) y[n] = a[n] + b[n]; }"
    result = lift(source, strategy="greedy", guess="y[i] = a[i]")
    assert result.status == "lifted"
    assert result.candidates > 2


def origins(result):
    return [(step.origin, step.accepted) for step in result.steps]


def test_a_guess_is_checked_where_there_is_nothing_to_measure(lift):
    source = """double f(int n, double *A, double *x) { double q = 0;
        for (int i = 0; i < n; i++) { double row = 0;
            for (int j = 0; j < n; j++) row += A[i * n + j] * x[j];
            q += x[i] * row; }
        return q; }"""
    assert origins(lift(source)) == [("guess", True)]


def test_no_edit_is_spent_on_a_gather(lift):
    source = "void f(int *x, int *at, int *y, int n) { while (n-- > 0) y[n] = 2 * x[at[n]]; }"
    assert origins(lift(source)) == [("behaviour", True)]
    assert origins(lift(source, guess="y[i] = x[at[i]] * 2")) == [("guess", True)]
    assert origins(lift(source, guess="y[i] = x[i] * 2")) == [("guess", False), ("behaviour", True)]


TWO = """void f(double *x, double *y, double *z, int n) {
    for (int i = 0; i < n; i++) y[i] = 0.1234567 * x[i];
    for (int i = 0; i < n; i++) z[i] = x[i] + y[i]; }"""


def test_several_statements_are_verified_together(c_file, monkeypatch):
    checked, check = [], Verifier.check
    monkeypatch.setattr(Verifier, "check", lambda *args: checked.append(args) or check(*args))
    (kernel,) = read_kernels(Path(c_file(TWO)))
    result = lift_kernel(kernel, Strategy.NO_GUESS)
    assert [step.origin[:4] for step in result.steps if step.accepted] == ["rule", "rule"]
    assert [program.body for _, program in checked] == [result.program.body]


def test_a_statement_that_only_reads_alike_is_not_accepted(lift):
    result = lift(TWO, guess="y[i] = 0.12345671 * x[i]")
    assert result.einsum == lift(TWO).einsum
    assert not any(step.accepted for step in result.steps if "0.12345671" in step.einsum)
