"""`--to c` and `konrul bench` on real files, built by real compilers."""

import codecs
import subprocess

import konrul
import pytest
from konrul.cli import main
from konrul.frontend import llvm

LAYER = """\
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define heap }
typedef struct { int n_in, n_out; float *w; } layer;
float gain = 2; /* caf\xe9 */
static void forward(const layer *l, const float *in, float *out, int batch)
{
    for (int s = 0; s < batch; s++)
        for (int o = 0; o < l->n_out; o++) {
            float sum = 0;
            for (int f = 0; f < l->n_in; f++)
                sum += l->w[o * l->n_in + f] * in[s * l->n_in + f];
            out[s * l->n_out + o] = gain * sum;
        }
}
long long total(int **rows, int m, int n)
{
    long long sum = 0;
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            sum += rows[i][j];
    return sum;
}
void fill(int *out, const layer *l)
{
    for (int i = 0; i < l->n_in; i++)
        out[i] = l->n_out + i;
}
void ramp(int **rows, int m, int n)
{
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            rows[i][j] += i + j;
}
enum { N = 300 };
static float w[N * N], a[2 * N * N], b[N * N];
static int cells[N * N], *rows[N];
static union { int out[9000]; struct { int before[10]; layer l; } s; } both;
static void show(const float *x)
{
    double hash = 0;
    for (int i = 0; i < N * N; i++)
        hash += x[i] * (i % 7);
    printf("%.17g\\n", hash);
}
int main(void)
{
    layer l = {N, N, w};
    for (int i = 0; i < N * N; i++)
        w[i] = (i % 301 == 0), a[i] = i % 5 - 2, cells[i] = i, rows[i % N] = cells + i % N * N;
    forward(&l, a, b, N), show(b);
    forward(&l, a, a + 7, N), show(a);
    forward(NULL, NULL, NULL, 0);
#pragma omp parallel for
    for (int half = 0; half < 2; half++)
        forward(&l, w + half * N * N / 2, b + half * N * N / 2, N / 2);
    show(b);
    ramp(rows, N, N);
    rows[200] = rows[3] + 1;
    ramp(rows, N, N);
    both.s.l.n_in = 9000;
    fill(both.out, &both.s.l);
    printf("%lld %d %d\\n", total(rows, N, N), both.out[20], __LINE__);
}
"""
FUNCTIONS = ["forward", "total", "fill", "ramp"]
SCALE = "void scale(float *x, int n) { for (int i = 0; i < n; i++) x[i] *= 3; }\n"
DOT = "float dot(float *x, int n) { float s = 0; while (n-- > 0) s += x[n] * x[n]; return s; }\n"


def rewritten(folder, source, **options):
    path = folder / "kernel.c"
    path.write_bytes(source if isinstance(source, bytes) else source.encode("latin-1"))
    return konrul.lift(path, to="c", **options)


def output(folder, contents, compiler, *flags):
    (folder / "main.c").write_bytes(contents)
    command = [compiler, "-O2", "-fno-strict-aliasing", *flags, "main.c", "-lopenblas", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run(["./a.out"], cwd=folder, check=True, capture_output=True).stdout


def test_every_call_gives_what_the_original_gives(tmp_path):
    """Among them overlapping arrays, shared rows, a struct in the output and a parallel region."""
    report = rewritten(tmp_path, LAYER, functions=FUNCTIONS)
    assert all(f"konrul_fast_{name}(" in report.code for name in FUNCTIONS)
    contents = report.code.encode(errors="surrogateescape")
    expected = output(tmp_path, LAYER.encode("latin-1"), "gcc")
    assert output(tmp_path, contents, "gcc", "-fopenmp", "-Wall", "-Wextra", "-Werror") == expected
    assert output(tmp_path, contents, llvm.tool("clang"), "-w") == expected


def test_a_forked_child_does_not_wait_for_threads(tmp_path):
    main = """#include <sys/wait.h>
    #include <unistd.h>
    float x[1 << 20];
    int main(void) {
        int status = 0;
        scale(x, 1 << 20);
        if (fork()) wait(&status); else alarm(20), scale(x, 1 << 20);
        return status != 0;
    }"""
    assert (
        output(tmp_path, rewritten(tmp_path, SCALE + main).code.encode(), "gcc", "-fopenmp") == b""
    )


def test_the_users_text_is_kept(tmp_path):
    source = codecs.BOM_UTF8 + SCALE.replace("\n", "\r\n").encode()
    contents = rewritten(tmp_path, source).code.encode()
    assert contents.startswith(codecs.BOM_UTF8)
    fast_path = b" if (konrul_fast_scale((void *)x, n)) return;"
    assert contents.partition(b"#line 1\n")[2].replace(fast_path, b"") == source[3:]


def test_keeping_the_order_leaves_float_sums_alone(tmp_path):
    code = rewritten(tmp_path, SCALE + DOT, keep_order=True).code
    assert "konrul_fast_scale" in code
    assert "dot is left as it was" in code


def test_a_file_that_defines_a_cblas_does_not_call_one(tmp_path):
    code = rewritten(tmp_path, LAYER + "void cblas_sgemm() {}\n", functions=["forward"]).code
    assert "konrul_fast_forward" in code
    assert code.count("cblas_sgemm") == 1


def test_a_function_from_a_macro_is_refused(tmp_path):
    (function,) = rewritten(tmp_path, f"#define DEFINE {SCALE}DEFINE\n").functions
    assert "its body comes from a macro" in function.reason


def test_bench(tmp_path, capsys):
    (path := tmp_path / "kernel.c").write_bytes(LAYER.encode("latin-1"))
    command = ["bench", str(path), "-f", "forward", "--to", "c", "--to", "numpy"]
    assert main([*command, "--set", "batch=20", "--set", "l.n_in=30", "--set", "l.n_out=40"]) == 0
    heading, _, *rows = capsys.readouterr().out.splitlines()
    assert "batch=20" in heading
    assert [(row.split()[0], row[-1]) for row in rows] == [
        ("original", "x"),
        ("c", "x"),
        ("numpy", "x"),
    ]


@pytest.mark.parametrize(("setting", "message"), [("m=3", "m is not one of"), ("n=x", "invalid")])
def test_bench_refuses_a_bad_setting(tmp_path, capsys, setting, message):
    (path := tmp_path / "kernel.c").write_text(SCALE)
    assert main(["bench", str(path), "-f", "scale", "--set", setting]) == 2
    assert message in capsys.readouterr().err


def test_bench_refuses_a_returned_struct(tmp_path, capsys):
    (path := tmp_path / "kernel.c").write_text("""typedef struct { double a, b, c; } sums;
    sums f(float *x, int n) { sums s = {0}; while (n-- > 0) s.a += x[n]; return s; }""")
    assert main(["bench", str(path), "-f", "f"]) == 2
    assert "cannot time f: it returns a struct" in capsys.readouterr().err


def test_a_division_by_minus_one(tmp_path):
    source = """int x[9000], y[9000];
    void f(int *x, int *y, int by, int n) { while (n-- > 0) y[n] = x[n] / by + x[n] % by; }
    int main(void) {
        x[7] = 5, f(x, y, -1, 9000), f(x, x, 3, 9000);
        return y[7] != -5 || x[7] != 3;
    }"""
    code = rewritten(tmp_path, source, functions=["f"]).code
    assert "== -1 ?" in code
    assert output(tmp_path, code.encode(), "gcc") == b""
