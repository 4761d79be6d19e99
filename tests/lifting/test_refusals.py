"""Each refusal has a position and a sentence, and costs only its own function."""

import os
import signal
import time

import konrul
import pytest
from konrul.containment import Failure, run_contained

LOOP = "void f(float *x, int n) {\n    for (int i = 1; i < n; i++)\n        %s;\n}"
EARLIER = "which an earlier iteration may have written"
REFUSALS = [
    ("x[i] = 2 * x[i - 1] + 1", f"3:20: x[i + 1] reads x[i], {EARLIER}"),
    ("x[(int)x[i]] = i", f"3:16: an element of x reads x[i + 1], {EARLIER}"),
    ("x[i] = rand()", "3:16: it calls rand, whose effects are unknown"),
    ("free(x)", "3:9: it frees x, which belongs to the caller"),
    (
        "if (x[i - 1] < 0) break; else x[i]++",
        "2:5: when this loop ends depends on what it computes",
    ),
    ("x[i--]++", "2:5: no counter brings this loop to an end"),
    ("x[i *= 2]++", "2:5: when this loop ends depends on a variable that has no fixed step"),
    ("x[i] = ((int *)x)[0]", "3:16: x is accessed as a type other than its own"),
    ("x[i] = x[i] * 0.1L", "3:16: values of type long double are not supported"),
    ("f(x, i)", "3:9: it calls f, which is recursive or cannot be inlined"),
    ('__asm__("nop")', "3:9: it calls through a function pointer, or has inline assembly"),
    (
        "x[i] = *(volatile float *)x",
        "3:16: this access is volatile or atomic, so each one is an effect of its own",
    ),
]


@pytest.mark.parametrize(("body", "reason"), REFUSALS)
def test_reason(body, reason, lift):
    assert lift(LOOP % body).reason == f"kernel.c:{reason}"


def test_the_nests_that_lift_are_shown(lift):
    result = lift("""float f(float *x, float *y, int n, float a) {
        float s = 0;
        for (int i = 0; i < n; i++) s += x[i] * x[i];
        for (int i = 1; i < n; i++) y[i] = a * y[i - 1] + x[i];
        for (int i = 0; i < n; i++) x[i] = y[i] / s;
        return s; }""")
    assert (result.status, result.program) == ("partial", None)
    assert result.einsum == ("s = x[i] * x[i]", "x[i] = y[i] / s")
    assert result.reason.startswith("kernel.c:4:")


def test_loops_that_nest_too_deeply_are_refused(lift):
    loops = "".join(f"for (int i{d} = 0; i{d} < n; i{d}++) " for d in range(17))
    assert "limit of 16" in lift(f"void f(int *x, int n) {{ {loops} x[0]++; }}").reason


def test_a_function_that_is_too_large_is_refused(lift):
    calls = "".join(f"static void g{d + 1}(int *x) {{ g{d}(x); g{d}(x + 1); }}" for d in range(30))
    result = lift(f"static void g0(int *x) {{ *x += 1; }} {calls} void f(int *x) {{ g30(x); }}")
    assert "limit of 20000 instructions" in result.reason


def test_a_timeout_is_a_refusal(lift):
    result = lift("void f(float *x, int n) { while (n-- > 0) x[n] = 0; }", timeout=0.001)
    assert result.reason == "kernel.c:1: no answer in 0.001 s"


def test_one_refusal_leaves_the_others(c_file):
    source = (
        "void a(float *x) { for (;;) x[0]++; } void b(int *x, int n) { while (n-- > 0) x[n] = 0; }"
    )
    report = konrul.lift(c_file(source), to="numpy")
    assert [each.status for each in report.functions] == ["refused", "lifted"]
    assert "def b(x, n)" in report.code


def test_a_crash_of_the_compiled_function_is_no_fault_of_the_lift(lift):
    source = """void f(int *x, int n) { int never = n / 1000;
        for (int i = 0; i < n; i++) { x[i] = n / never; x[i] = 1; } }"""
    assert lift(source).einsum == ("x[i] = 1",)


def test_a_job_cannot_take_the_others_with_it():
    def recurse():
        return recurse()

    jobs = [
        lambda: os.kill(os.getpid(), signal.SIGSEGV),
        lambda: time.sleep(60),
        lambda: bytearray(8 << 30),
        recurse,
        lambda: "done",
    ]
    assert dict(run_contained(jobs, 3, 2)) == {
        0: Failure("analysing or running it crashed (Segmentation fault)"),
        1: Failure("no answer in 3 s"),
        2: Failure("it needs more than 2 GB to analyse"),
        3: Failure("its expressions nest too deeply"),
        4: "done",
    }
