"""What the model reads, and the einsum that its words stand for."""

import pytest
from konrul.einsum.naming import letters
from konrul.einsum.printer import print_lines
from konrul.frontend.source import read_kernels
from konrul.guess.normalise import normalise
from konrul.guess.notation import Legend, Role, UnspeakableError, read
from konrul.guess.training.evaluate import meaning


@pytest.fixture
def normalised(tmp_path):
    def of(code):
        (tmp_path / "f.c").write_text(code)
        return normalise(read_kernels(tmp_path / "f.c", ["f"])[-1].listing)

    return of


HEAD = "void f(int n, int m, int ld, float *a, float *x, float *y)"


@pytest.mark.parametrize(
    "code",
    [
        HEAD + "{ for (int i = 0; i < n; i++) { float s = 0;"
        "  for (int j = 0; j < m; j++) s += a[i * ld + j] * x[j]; y[i] = s; } }",
        HEAD + "{ while (n--) { float s = 0, *p = x;"
        "  for (int j = m; j > 0; j--) s = s + *a++ * *p++; *y++ = s; } }",
        HEAD + "{ if (n < 1 || m < 1) return; do { float s = 0; int j = 0;"
        "  do s += *a++ * *x++; while (++j < m); x -= m; *y++ = s; } while (--n); }",
        "void f(float a[4][7], float *x, float *y) { for (int i = 0; i < 4; i++) { float s = 0;"
        "  for (int j = 0; j < 7; j++) s += a[i][j] * *x++; x -= 7; y[i] = s; } }",
        "typedef float real; /* a comment */\n#define EACH(i, n) for (long i = 0; i < n; i++)\n"
        "static real dot(real *p, real *q, int n) { real s = 0; EACH(k, n) s += p[k] * q[k];"
        "  return s; }\n"
        "void f(int n, real **a, real *x, real *y) { EACH(i, n) y[i] = dot(a[i], x, n); }",
    ],
)
def test_styles_of_one_kernel_read_alike(normalised, code):
    assert normalised(code).text == "for:i = s 0 for:j += s * A[ i*DIM+ j] B[ j] end = C[ i] s end"


def test_placeholders_lead_back_to_fields_constants_and_calls(normalised):
    source = normalised(
        "double exp(double); struct v { int n; float gain; double *in; float out[8]; };"
        "void f(struct v *v) { for (int i = 0; i < v->n; i++) v->out[i] = exp(v->in[i]) * -0.1"
        " + v->gain; }"
    )
    assert source.text == "for:i = A[ i] + * FUN0 B[ i] neg CONS0 C end"
    equation = read("= A[ i] + * FUN0 B[ i] neg CONS0 C", source.legend, letters({"i"}))
    assert print_lines([equation]) == ["v.out[j] = exp(v.in[j]) * -0.1 + v.gain"]


def test_only_conversions_that_c_would_not_make_anyway_show(normalised):
    source = normalised(
        "void f(int n, short *a, short *b) { for (int i = 0; i < n; i++)"
        " a[i] = (long)a[i] * b[i] + (unsigned char)(a[i] + b[i]); }"
    )
    assert source.text == "for:i = A[ i] + * FUN0 A[ i] B[ i] FUN1 + A[ i] B[ i] end"
    assert [source.legend.meaning(word)[1] for word in ("FUN0", "FUN1")] == ["i64", "u8"]


@pytest.mark.parametrize(
    "code",
    [
        "float f(float x) {" + "x = x * x + x;" * 60 + "return x; }",
        "void f(int n, int *x) { for (int i = 0; i < n; i++) x[i] = i < 2 ? x[0] : x[i]; }",
        "void f(int **x, int *y) { *x = y; x[1] = (int *)&f; }",
    ],
)
def test_what_the_model_has_no_room_or_no_words_for_is_given_up(normalised, code):
    with pytest.raises(UnspeakableError):
        normalised(code)


@pytest.mark.parametrize(
    "text", ["", "= A[ i]", "= A[ i] A[ j]", "= A[ i] B", "= A[ i] 0 0", "= 0 A", "+ A A", "= A[ i"]
)
def test_words_that_are_no_einsum_are_rejected(text):
    with pytest.raises(UnspeakableError):
        read(text, Legend({(Role.VARIABLE, "a"): "A"}), letters(()))


def test_exact_match_allows_renaming_and_commutation_only():
    label = meaning("= A[ i] sum:j * B[ i, j] C[ j]")
    assert label == meaning("= A[ k] sum:i * C[ i] B[ k, i]")
    assert label != meaning("= A[ i] sum:j * B[ j, i] C[ j]")
    assert meaning("= A * B sum:i C[ i]") != meaning("= A sum:i * B C[ i]")
    assert meaning("= A - CONS0 CONS1") != meaning("= A - CONS1 CONS0")
