"""`--to c` on functions that lift only in part."""

import subprocess

import konrul
import pytest

PROGRAM = """\
#include <stdio.h>
#define N 6000
#define TWICE(x) x[i] *= 2; x[0] += 1
typedef struct { int n; float *w, own[N]; } box;
typedef struct { int w[1], v, rest[N]; } count;
static float a[N], b[N], grid[80 * 80];
static box held = {N, a};
int k = 3;
static float scaled(float v) { return v * k; }
void f(int n, float *x, float *y, box by_value, box *p, int m, float rows[m][m])
{
    puts("start");
    %s
}
int main(void)
{
    for (int i = 0; i < N; i++)
        a[i] = i %% 7 - 3, b[i] = i %% 5, grid[i] = i %% 3;
    f(N, a, b, held, &held, 80, (void *)grid);
    f(N - 9, a, a + 1, held, &held, 80, (void *)grid);
    f(0, a, b, held, &held, 0, (void *)grid);
    for (int i = 0; i < N; i += 97)
        printf("%%g %%g %%g %%g %%d\\n", a[i], b[i], grid[i], held.own[i], __LINE__);
}
"""
SHOW = 'printf("%g\\n", (double)v);'
BODIES = {
    "a counter that is set again": (
        2,
        'int i; for (i = 0; i < n; i++) y[i] += x[i]; puts(""); for (i = 0; i < n; i++) x[i]++;',
    ),
    "a counter that is read afterwards": (1, f"int v; for (v = 0; v < n; v++) y[v]++; {SHOW}"),
    "a sum": (1, f"float v = 1; for (int i = 0; i < n; i++) v += y[i]; {SHOW}"),
    "a counter that the next round reads": (
        0,
        'int i = 0; for (int t = 0; t < 2; t++) { puts(""); for (; i < m; i++)'
        " for (int j = 0; j < m; j++) rows[i][j] += j; }",
    ),
    "a branch": (1, 'if (m) for (int i = 0; i < n; i++) y[i] = -x[i]; else puts("none");'),
    "structs": (1, "for (int i = 0; i < p->n; i++) p->own[i] += by_value.w[i];"),
    "a local array": (
        1,
        'float t[N] = {0}; for (int i = 0; i < n; i++) t[i] = y[i] * 2; printf("%g", t[5001]);',
    ),
    "a bound that the loop overwrites": (
        1,
        "static count s; int *q = (int *)&s; s.v = N;"
        ' for (int i = 0; i < s.v; i++) q[i] = 7; printf("%d", s.rest[100]);',
    ),
    "a pointer that is read afterwards": (
        0,
        'while (n-- > 0) *y++ += 1; printf("%g", y[-(m > 0)]);',
    ),
    "a sum that a pointer reaches": (
        0,
        f"float v = 1, *q = &v; for (int i = 0; i < n; i++) v += y[i] * (*q > 0); {SHOW}",
    ),
    "an array in a copied struct": (
        0,
        'for (int i = 0; i < n; i++) by_value.own[i] = x[i]; printf("%g", by_value.own[9]);',
    ),
    "a macro of two statements": (0, "int i; for (i = 0; i < n; i++) TWICE(y);"),
    "a pragma": (0, "\n#pragma omp parallel for\n/* why */\nfor (int i = 0; i < n; i++) y[i]++;"),
    "a global that a variable hides": (
        0,
        "int k = 5; for (int i = 0; i < n; i++) y[i] = scaled(y[i]); x[0] += k;",
    ),
    "a variable that only a pragma reads": (
        1,
        "int t = 1; for (int i = 0; i < n; i++) t += y[i] == 0 && i < 9;\n"
        '#pragma omp parallel num_threads(t)\nputs("thread");',
    ),
    "a name like one of ours": (
        1,
        'int done = 0; for (int i = 0; i < n; i++) done += y[i] > 1; printf("%d", done);',
    ),
    "a return": (0, "for (int i = 0; i < n; i++) { y[i]++; if (i == m) return; } x[0]++;"),
    "a local type": (0, "typedef char box; for (int i = 0; i < n; i++) y[i] = sizeof(box);"),
    "a size in a type": (0, "int k = 5; for (int i = 0; i < n; i++) y[i] = sizeof(char[k]);"),
    "a changed bound of an array": (
        0,
        "m /= 1 + (n > 0); for (int i = 0; i < 2 * m; i++) for (int j = 0; j < 2 * m; j++)"
        " rows[i][j] += j;",
    ),
}


def output(folder, text):
    (folder / "main.c").write_text(text)
    subprocess.run(["gcc", "-O1", "-fopenmp", "main.c", "-lopenblas"], cwd=folder, check=True)
    return subprocess.check_output(["./a.out"], cwd=folder)


@pytest.mark.parametrize("name", BODIES)
def test_nests(tmp_path, name):
    count, body = BODIES[name]
    expected = output(tmp_path, PROGRAM % body)
    report = konrul.lift(tmp_path / "main.c", functions=["f"], to="c")
    assert report.code.count("static int konrul_fast_") == count
    if count:
        assert report.functions[0].status == "partial"
        assert output(tmp_path, report.code) == expected


def test_the_other_nests_of_a_function_that_c_cannot_speed_up_whole(tmp_path):
    source = tmp_path / "kernel.c"
    source.write_text("""void f(int n, float *x, float *sums) {
        for (int i = 0; i < n; i++) x[i] *= 2;
        float total = 0;
        for (int i = 0; i < n; i++) sums[i] = total += x[i];
    }""")
    report = konrul.lift(source, to="c")
    assert report.complete
    assert report.code.count("static int konrul_fast_") == 1


def test_a_nest_after_a_call_that_returns_a_struct(lift):
    source = """typedef struct { int rows, columns; float **cells; } matrix;
    matrix make(int);
    void f(int n) { matrix m = make(n); for (int i = 0; i < n; i++) m.cells[i][0] = 1; }"""
    assert lift(source).reason.startswith("kernel.c:3:32: values of type")


def test_a_table_may_give_a_size(c_file):
    source = """static const int lengths[] = {9000, 20};
    void f(float *x, int kind) { for (int i = 0; i < lengths[kind & 1]; i++) x[i] = 1; }"""
    assert "konrul_fast_f" in konrul.lift(c_file(source), to="c").code
