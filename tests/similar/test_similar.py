"""What `similar` groups, what it keeps apart, and what it does with bad input."""

import json
import os
import signal
import time

import konrul
import pytest
from konrul.cli import main
from konrul.containment import Failure
from konrul.similar.runner import Runner

EACH = "for (int i = 0; i < n; i++)"

# Functions whose names start with the same word are the same. No others are.
SOURCE = f"""
#include <stdio.h>
struct vector {{ int length; float *data; }};
float gain, bias;

float dot_plain(int n, float *x, float *y) {{ float s = 0; {EACH} s += x[i] * y[i]; return s; }}
void dot_stored(float *out, const float *b, const float *a, unsigned count) {{
  float s = 0; while (count--) s += *a++ * *b++; *out = s; }}
float dot_struct(struct vector *v, float *w) {{
  float s = 0; for (int k = v->length - 1; k >= 0; k--) s += w[k] * v->data[k]; return s; }}
double wide(int n, double *x, double *y) {{ double s = 0; {EACH} s += x[i] * y[i]; return s; }}
float late(int n, float *x, float *y) {{
  float s = 0; for (int i = 1; i < n; i++) s += x[i] * y[i]; return s; }}
float trap(int n, float *x, float *y) {{
  float s = 0; if (n == 5000) return 1; {EACH} s += x[i] * y[i]; return s; }}

void minus_one(int n, int *a, int *b, int *c) {{ {EACH} c[i] = a[i] - b[i]; }}
void minus_two(int *c, int *a, int *b, long n) {{ {EACH} a[i] = c[i] + -b[i]; }}

void chain_one(int n, float *o, float *a, float *b, float *c, float *d) {{
  {EACH} o[i] = a[i] + b[i] + c[i] + d[i]; }}
void chain_two(int n, float *o, float *a, float *b, float *c, float *d) {{
  {EACH} o[i] = a[i] + (b[i] + (c[i] + d[i])); }}
void halves(int n, float *o, float *a, float *b, float *c, float *d) {{
  {EACH} o[i] = (a[i] + b[i]) + (c[i] + d[i]); }}

void product_ijk(int n, int m, int p, float *A, float *B, float *C) {{
  {EACH} for (int j = 0; j < m; j++) {{
    float s = 0; for (int k = 0; k < p; k++) s += A[i * p + k] * B[k * m + j];
    C[i * m + j] = s; }} }}
void product_ikj(int p, int n, int m, float A[p][m], float B[n][m], float C[p][n]) {{
  for (int i = 0; i < p; i++) {{
    for (int j = 0; j < m; j++) A[i][j] = 0;
    for (int k = 0; k < n; k++) for (int j = 0; j < m; j++) A[i][j] += B[k][j] * C[i][k]; }} }}
void transposed(int n, int m, int p, float *A, float *B, float *C) {{
  {EACH} for (int j = 0; j < m; j++) {{
    float s = 0; for (int k = 0; k < p; k++) s += A[i * p + k] * B[j * p + k];
    C[i * m + j] = s; }} }}

float total_for(int n, int m, float *a) {{
  float s = 0; {EACH} for (int j = 0; j < m; j++) s += a[i * m + j]; return s; }}
float total_do(int n, int m, float *a) {{
  float s = 0; {EACH} if (m > 0) {{ int j = 0; do s += a[i * m + j]; while (++j < m); }}
  return s; }}

void gaps_after(int n, float a, float *x, float *y, float *out) {{
  float s = 0; {EACH} s -= x[i] - y[i]; *out = 2 * (a + s); }}
void gaps_before(int n, float a, float *x, float *y, float *out) {{
  float s = a; int i = 0; if (n > 0) do s -= x[i] - y[i]; while (++i < n); *out = 2 * s; }}
float always_once(int n, float *x, float *y) {{
  float s = 0; int i = 0; do s += x[i] * y[i]; while (++i < n); return s; }}

void gained(int n, float *x) {{ {EACH} x[i] *= gain; }}
void biased(int n, float *x) {{ {EACH} x[i] *= bias; }}
void noisy(int n) {{ {EACH} fclose(fopen("%s", "w")); }}
"""
WEIGHTED = """static const float {table}[12] = {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, {last}}};
void {name}(int n, float *x) {{ for (int i = 0; i < n; i++) x[i] *= {table}[i]; }}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (folder / "kernels.c").write_text(SOURCE % (folder / "ran"))
    (folder / "broken.c").write_text("void broken( {")
    (folder / "inner").mkdir()
    for name, table, last in [("weigh_one", "w", 12), ("weigh_two", "v", 12), ("odd", "w", 13)]:
        text = WEIGHTED.format(name=name, table=table, last=last)
        (folder / "inner" / f"{name}.h").write_text(text)
    return folder


@pytest.fixture(scope="module")
def found(folder):
    return konrul.find_similar(folder, folder / "kernels.c")


def test_groups_are_exactly_the_equal_functions(found):
    assert {frozenset(member.function.name for member in group) for group in found.groups} == {
        frozenset(names.split())
        for names in (
            "dot_plain dot_stored dot_struct",
            "minus_one minus_two",
            "chain_one chain_two",
            "product_ijk product_ikj",
            "total_for total_do",
            "gaps_after gaps_before",
            "weigh_one weigh_two",
        )
    }


def test_a_member_says_how_its_arguments_pair_off(found):
    members = {member.function.name: member for group in found.groups for member in group}
    assert dict(members["product_ikj"].arguments) == dict(zip("pnmABC", "npmCBA", strict=True))
    assert dict(members["dot_stored"].arguments)["out"] == "return"
    assert "count also fits i32" in members["dot_stored"].preconditions


def test_near_misses_come_by_distance(found):
    near = {(miss.first.name, miss.second.name): miss.distance for miss in found.near_misses}
    assert list(near.values()) == sorted(near.values())
    for pair in [("dot_plain", "wide"), ("dot_plain", "trap"), ("chain_one", "halves")]:
        assert near[pair] == 0
    assert near["odd", "weigh_one"] == 0  # their tables differ beyond the sampled sizes
    assert 0 < near["dot_plain", "late"] < 0.25
    assert ("dot_plain", "total_for") not in near


def test_what_cannot_be_compared_is_listed_and_never_run(found, folder):
    assert [(os.path.basename(each.file), each.name) for each in found.skipped] == [
        ("broken.c", None),
        ("kernels.c", "noisy"),
    ]
    assert not (folder / "ran").exists()


def test_the_command_prints_json_and_text(folder, capfd):
    assert main(["similar", str(folder / "inner"), str(folder / "broken.c"), "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert (report["version"], len(report["skipped"])) == (1, 1)
    assert [[(m["name"], m["file"]) for m in group] for group in report["groups"]] == [
        [(name, str(folder / "inner" / f"{name}.h")) for name in ("weigh_one", "weigh_two")]
    ]
    assert main(["similar", str(folder / "inner"), str(folder / "broken.c")]) == 0
    out, err = capfd.readouterr()
    assert out.index("proved the same") < out.index("weigh_two") < out.index("0.0000  odd")
    assert "broken.c:1" in err


def test_nothing_to_compare_is_an_empty_report(folder):
    found = konrul.find_similar(folder / "broken.c")
    assert (found.compared, found.groups, found.near_misses) == (0, (), ())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.c"], "No such file"),
        (["."], "has no C or C++ files"),
        ([".", "--within", "2"], "from 0 to 1"),
        ([".", "--timeout", "0"], "positive"),
    ],
)
def test_bad_input_gets_one_line(words, message, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    assert main(["similar", *words]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line


def test_a_crash_or_a_hang_costs_only_its_own_job():
    jobs = [lambda number=number: number for number in range(300)]
    jobs[7] = lambda: signal.raise_signal(signal.SIGKILL)
    jobs[40] = lambda: time.sleep(60)
    outcomes = Runner(1, None).run(jobs)
    assert [at for at, outcome in enumerate(outcomes) if outcome != at] == [7, 40]
    assert isinstance(outcomes[7], Failure) and isinstance(outcomes[40], Failure)
