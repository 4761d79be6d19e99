"""Ways of writing a loop, with the einsum that each comes to. Each also runs beside gcc's build."""

import platform
from math import nan
from pathlib import Path
from random import Random

import pytest
from konrul import export
from konrul.bench.runners import emitted
from konrul.frontend.source import choose, read_kernels
from konrul.summary.summary import summarise
from konrul.verify.trials import Recipe, Trials
from third_party import agree, arguments_of, build

VECTORS = "(const float *x, float *y, int n)"
MAX = "#define MAX(a, b) ((a) > (b) ? (a) : (b))\n"
IDIOMS = {
    "scan through memory": (
        "void f(float *x, int n) { for (int i = 1; i < n; i++) x[i] += x[i - 1]; }",
        ["x[i] = sum(0 <= j < i + 1, x[j])"],
    ),
    "double functions of floats": (
        "float f(const float *x, int n) { float m = 0;"
        " for (int i = 0; i < n; i++) m = fmax(m, fabs(x[i])); return m; }",
        ["return fmax(0.0, maximum(i, fabs(x[i])))"],
    ),
    "rows walked from their ends": (
        "void f(double **a, double *y, long m, long n) { for (long i = 0; i < m; i++) {"
        " double *p = y + i * n + n - 1; for (long j = n - 1; j >= 0; j--) *p-- = -a[i][j]; } }",
        ["y[i,j] = -a[i,j]"],
    ),
    "suffix sums": (
        f"void f{VECTORS} {{ float s = 0; for (int i = n - 1; i >= 0; i--) y[i] = s += x[i]; }}",
        ["y[i] = sum(i <= j < n, x[j])"],
    ),
    "full convolution": (
        """void f(const float *a, int n, const float *b, int m, float *c) {
            for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) c[i + j] += a[i] * b[j]; }""",
        ["c[i + j] += a[i] * b[j]"],
    ),
    "two bounds": (
        """void f(const float *x, const float *h, float *y, int n, int m) {
            for (int i = 0; i < n; i++) { float s = 0;
                for (int k = 0; k < m && k <= i; k++) s += h[k] * x[i - k];
                y[i] = s; } }""",
        ["y[i] = sum(0 <= j < min(m, i + 1), h[j] * x[i - j])"],
    ),
    "one hot": (
        """void f(const int *label, float *y, int n, int c) {
            for (int i = 0; i < n; i++) y[i * c + label[i]] = 1; }""",
        ["y[i, label[i]] = 1.0"],
    ),
    "forward substitution": (
        """void f(int n, const double *L, const double *b, double *x) {
            for (int i = 0; i < n; i++) { double s = b[i];
                for (int j = 0; j < i; j++) s -= L[i * n + j] * x[j];
                x[i] = s / L[i * n + i]; } }""",
        ["for 0 <= t < n:", "    x[t] = (b[t] - sum(0 <= i < t, L[t,i] * x[i])) / L[t,t]"],
    ),
    "a short recurrence": (
        """void f(const float *c, const float *x, float *y, int n) {
            for (int i = 0; i < n; i++) { float a = c[2];
                for (int k = 1; k >= 0; k--) a = a * x[i] + c[k];
                y[i] = a; } }""",
        ["y[i] = (c[2] * x[i] + c[1]) * x[i] + c[0]"],
    ),
    "accumulators in an array": (
        """float f(const float *x, int n) { float a[8] = {0}, s = 0; int i;
            for (i = 0; i + 8 <= n; i += 8) for (int k = 0; k < 8; k++) a[k] += x[i + k];
            for (int k = 0; k < 8; k++) s += a[k];
            for (; i < n; i++) s += x[i];
            return s; }""",
        ["return x[i]"],
    ),
    "terms added before the sum": (
        """void f(int m, int n, const float *a, const float *x, float *y) { int j = 0;
            for (; j + 2 <= n; j += 2) for (int i = 0; i < m; i++)
                y[i] += a[j * m + i] * x[j] + a[(j + 1) * m + i] * x[j + 1];
            for (; j < n; j++) for (int i = 0; i < m; i++) y[i] += a[j * m + i] * x[j]; }""",
        ["y[i] += a[j,i] * x[j]"],
    ),
    "tiled transpose": (
        """void f(const float *a, float *b, int m, int n) {
            for (int p = 0; p < m; p += 4) for (int q = 0; q < n; q += 4)
                for (int i = p; i < p + 4 && i < m; i++) for (int j = q; j < q + 4 && j < n; j++)
                    b[j * m + i] = a[i * n + j]; }""",
        ["b[i,j] = a[j,i]"],
    ),
    "a pitch in bytes": (
        """void f(const float *s, int pitch, float *d, int w, int h) {
            for (int y = 0; y < h; y++) for (int x = 0; x < w; x++)
                d[y * w + x] = ((const float *)((const char *)s + y * pitch))[x]; }""",
        ["d[i,j] = s[i,j]"],
    ),
    "a constant table": (
        f"""static const float K[3] = {{0.25f, 0.5f, 0.125f}};
        void f{VECTORS} {{ for (int i = 0; i < n; i++) for (int k = 0; k < 3; k++)
            y[i] += K[k] * x[i + k]; }}""",
        ["y[i] += sum(j, K[j] * x[i + j])"],
    ),
    "a global": (
        f"float gain = 2; void f{VECTORS} {{ for (int i = 0; i < n; i++) y[i] = gain * x[i]; }}",
        ["y[i] = gain * x[i]"],
    ),
    "its own version of a libm function": (
        f"""float expf(float v) {{ return 1 + v; }}
        void f{VECTORS} {{ for (int i = 0; i < n; i++) y[i] = expf(x[i]); }}""",
        ["y[i] = 1.0 + x[i]"],
    ),
    "a flag that any element sets": (
        "int f(const float *x, int n) { int r = 0; while (n-- > 0) r |= x[n] < 0; return r; }",
        ["return i32(maximum(i, u8(x[i] < 0.0)))"],
    ),
    "a maximum that forgets at a NaN": (
        MAX
        + """float f(const float *x, int n) { float m = 0;
            for (int i = 0; i < n; i++) m = MAX(m, x[i]);
            return m; }""",
        None,
    ),
    "three buffers in turn": (
        """void f(float *p, float *c, float *x, int n, int steps) { while (steps-- > 0) {
            for (int i = 1; i < n - 1; i++) x[i] = c[i - 1] + c[i + 1] - p[i];
            float *old = p; p = c; c = x; x = old; } }""",
        None,
    ),
    "a complex product": (
        """void f(const float _Complex *a, float _Complex scale, float _Complex *c, int n) {
            for (int i = 0; i < n; i++) c[i] = a[i] * scale; }""",
        None,
    ),
    "argument checks": (
        f"""void xerbla(int); void f{VECTORS} {{ if (n < 0) abort(); if (!x) abort();
            for (int i = 0; i < n; i++) y[i] = x[i]; }}""",
        ["y[i] = x[i]"],
    ),
}
SIMD = {
    "fused multiply-add": (
        f"""void f{VECTORS} {{ int i = 0; for (; i + 8 <= n; i += 8) _mm256_storeu_ps(y + i,
                _mm256_fmadd_ps(_mm256_set1_ps(3), _mm256_loadu_ps(x + i), _mm256_loadu_ps(y + i)));
            for (; i < n; i++) y[i] += 3 * x[i]; }}""",
        ["y[i] += 3.0 * x[i]"],
    ),
    "a mask": (
        f"""void f{VECTORS} {{ int i = 0; for (; i + 4 <= n; i += 4) {{
                __m128 v = _mm_loadu_ps(x + i);
                _mm_storeu_ps(y + i, _mm_and_ps(_mm_cmpgt_ps(v, _mm_setzero_ps()), v)); }}
            for (; i < n; i++) y[i] = x[i] > 0 ? x[i] : 0; }}""",
        ["y[i] = x[i] > 0.0 ? x[i] : 0.0"],
    ),
    "integer lanes": (
        """void f(const unsigned *a, unsigned *c, int n) { int i = 0; for (; i + 4 <= n; i += 4) {
                __m128i v = _mm_loadu_si128((const __m128i *)(a + i));
                _mm_storeu_si128((__m128i *)(c + i), _mm_add_epi32(v, v)); }
            for (; i < n; i++) c[i] = a[i] + a[i]; }""",
        ["c[i] = a[i] + a[i]"],
    ),
}


def check(lift, source, einsum, flags=()):
    result = lift(source, flags=flags, strategy="no-guess")
    assert result.reason is None
    assert einsum is None or list(result.einsum) == einsum

    flags = ["-include", "usual.h", *flags]
    (kernel,) = choose(read_kernels(Path("kernel.c"), ["f"], flags), ["f"])
    trials = Trials(kernel, summarise(kernel.listing), result.program)
    recipes = [Recipe((size, size + 1)) for size in (0, 1, 3, 8, 12)]
    recipes += [Recipe((4, 5), reals=(1.0, -2.0, 0.5, 3.0, nan))] * 3
    calls = [
        arguments_of(t) for case in trials.cases for t in trials.draw(case, recipes, Random(1))
    ]
    original = build(kernel, flags)
    lifted = emitted(result.program, export.emit([result.program], "numpy"), "numpy")
    agreements = [agree(original, lifted, call) for call in calls if call]
    assert len(agreements) >= 3
    assert all(agreements)


@pytest.mark.parametrize("name", IDIOMS)
def test_idiom(name, lift):
    check(lift, *IDIOMS[name])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 intrinsics")
@pytest.mark.parametrize("name", SIMD)
def test_intrinsics(name, lift):
    check(lift, *SIMD[name], flags=["-include", "immintrin.h", "-mavx2", "-mfma"])


def test_loops_in_order_behind_tangled_flags(lift):
    source = """void xerbla(void);
    #define SWEEP(k) for (int i = 0; i < n; i++) { float t = 0; \\
        for (int j = 0; j < i; j++) t += a[k] * x[j]; x[i] -= t; }
    void f(int order, int side, int how, int n, const float *a, float *x) {
        int turn = how != 3 ? how : 2;
        if (order < 1 || order > 2 || side < 1 || side > 2 || how < 1 || how > 3) xerbla();
        if ((order == 1 && turn == 1 && side == 1) || (order == 2 && turn == 2 && side == 2))
            SWEEP(i * n + j)
        else if ((order == 1 && turn == 1 && side == 2) || (order == 2 && turn == 2 && side == 1))
            SWEEP(j * n + i)
        else if ((order == 1 && turn == 2 && side == 1) || (order == 2 && turn == 1 && side == 2))
            SWEEP(i + j)
        else
            SWEEP(j)
    }"""
    assert lift(source).status == "lifted"
