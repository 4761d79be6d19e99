"""`verify` has three answers, and keeps them apart."""

import konrul
import pytest

SOURCE = """
void gemv(int m, int n, float alpha, const float *A, int lda, const float *x, float *y) {
    for (int r = 0; r < m; r++) {
        float s = 0;
        for (int c = 0; c < n; c++) s += A[r * lda + c] * x[c];
        y[r] += alpha * s;
    }
}
int weighted(const int *x, const int *w, int n) {
    int s = 0;
    for (int i = 0; i < n; i++) if (x[i] != 12345) s += x[i] * w[i];
    return s;
}
double sampled(const double *x, int n) {
    double s = 0;
    for (int i = 0; i < n; i += n > 1000 ? 2 : 1) s += x[i];
    return s;
}
void toggle(const unsigned *x, unsigned *y, int n) {
    while (n-- > 0) y[n] = (x[n] | 1) - (x[n] & 1);
}
void snap(const float *x, float *y, int n) { while (n-- > 0) y[n] = x[n] + 1e-9f - 1e-9f; }
void iir(float *y, int n) { for (int i = 1; i < n; i++) y[i] = y[i] / y[i - 1]; }
"""


@pytest.fixture
def check(c_file):
    return lambda function, einsum: konrul.check(c_file(SOURCE), function, einsum)


@pytest.mark.parametrize(
    ("function", "einsum"),
    [
        ("gemv", "y[i] += alpha * sum(j, A[i,j] * x[j])"),
        ("gemv", "y[p] = sum(0 <= q < n, x[q] * A[p,q]) * alpha + y[p]"),
        ("gemv", "t[i] = A[i,j] * x[j]\ny[i] += alpha * t[i]"),
        ("weighted", "return sum(i, x[i] == 12345 ? 0 : w[i] * x[i])"),
        ("toggle", "y[i] = (x[i] ^ 1) & -1"),
    ],
)
def test_equivalent(function, einsum, check):
    verdict = check(function, einsum)
    assert verdict.answer == "equivalent"
    assert not any("finite" in condition for condition in verdict.details)


def test_moving_a_factor_across_a_sum_is_a_precondition(check):
    verdict = check("gemv", "y:i = y:i + alpha * A:i,j * x:j")
    assert verdict.answer == "equivalent"
    assert "finite" in verdict.details[-1]


def test_a_counterexample_is_small_and_has_both_results(check):
    verdict = check("gemv", "y[i] = alpha * A[i,j] * x[j]")
    assert verdict.answer == "different"
    assert {"m = 1", "n = 1"} <= set(verdict.details)
    assert verdict.details[-1].startswith("y[0] is ")


@pytest.mark.parametrize(
    ("function", "einsum", "clue"),
    [
        ("weighted", "return x[i] * w[i]", "12345"),
        ("sampled", "return sum(0 <= i < n, x[i])", "n = 100"),
        ("gemv", "y[i] += alpha * sum(1 <= j < n, A[i,j] * x[j])", "n = 1"),
    ],
)
def test_different_where_random_data_would_not_show_it(function, einsum, clue, check):
    verdict = check(function, einsum)
    assert verdict.answer == "different"
    assert clue in "\n".join(verdict.details)


def test_terms_of_floats_are_never_cancelled(check):
    assert check("snap", "y[i] = x[i]").answer != "equivalent"


def test_not_shown_has_the_reason(check):
    verdict = check("iir", "y[i] = y[i]")
    assert verdict.answer == "not shown"
    assert "earlier iteration" in verdict.details[0]


@pytest.mark.parametrize(
    ("einsum", "message"),
    [
        ("y[i] = = 1", "einsum:1:8: unexpected '='"),
        ("y[i] = z[i]", "no array named z"),
        ("y[i] = A[i]", "A takes 2 subscripts, not 1"),
        ("y[i] = foo(x[i])", "no function foo"),
        ("return x[i]", "gemv returns nothing"),
    ],
)
def test_bad_einsum(einsum, message, check):
    with pytest.raises(konrul.InputError, match=message):
        check("gemv", einsum)


@pytest.mark.parametrize(
    ("body", "in_place"),
    [
        ("for (i = 0; i < n; i++) y[i] = x[i] + x[i + 1];", True),
        ("for (i = 1; i < n; i++) y[i] = x[i] + x[i - 1];", False),
        ("for (i = 0; i < n; i++) { y[i] = 1; y[i] += x[i]; }", False),
        (
            "for (i = 0; i + 1 < n; i += 2) y[i] = x[i], y[i + 1] = x[i + 1];"
            "if (i < n) y[i] = x[i];",
            True,
        ),
    ],
)
def test_an_input_may_be_the_output_where_no_read_sees_a_write(body, in_place, lift):
    result = lift(f"void f(const float *x, float *y, int n) {{ int i; {body} }}")
    assert result.preconditions == (
        "y does not overlap x" + ", unless they are the same array" * in_place,
    )
