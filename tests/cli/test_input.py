"""Files as people really save them, and input that is at fault."""

import json
import subprocess
from pathlib import Path

import pytest
from konrul.cli import main
from konrul.frontend import llvm

BODY = "{ int i; for (i = 0; i < n; i++) y[i] = x[i] * x[i]; }\n"
PLAIN = f"void f(const float *x, float *y, int n)\n{BODY}"
EINSUM = ["y[i] = x[i] * x[i]"]


def report(capsys, *arguments):
    status = main(["lift", "--json", *arguments])
    return status, json.loads(capsys.readouterr().out)["functions"]


@pytest.mark.parametrize(
    "source",
    [
        f"static {PLAIN}",
        f"inline {PLAIN}",
        f"static inline {PLAIN}",
        f"#define REAL float\ntypedef int count;\nvoid f(const REAL *x, REAL *y, count n) {BODY}",
        f"f(x, y, n) float *x, *y; {BODY}".replace("f(", "void f(", 1),
        PLAIN.replace("\n", "\r\n"),
        b"\xef\xbb\xbf" + f"static {PLAIN}".encode(),
        b"/* \xe9t\xe9 */ // \xb5s\n" + f"static {PLAIN}".encode(),
        f"static {PLAIN}// no newline at the end",
    ],
)
@pytest.mark.parametrize("choice", [[], ["-f", "f"]])
def test_sources_that_just_work(source, choice, c_file, capsys):
    status, (function,) = report(capsys, c_file(source, "my kernel; v2.c"), *choice)
    assert (status, function["einsum"], function["file"]) == (0, EINSUM, "my kernel; v2.c")


@pytest.mark.parametrize("flags", [["-O3"], ["-Ofast"], ["-ffast-math", "-fopenmp", "-g0", "-c"]])
def test_flags_do_not_change_what_is_proved(flags, c_file, capsys):
    source = """void f(const float *x, float *y, int n) {
        #pragma omp parallel for
        for (int i = 0; i < n; i++) y[i] = x[i] + 1e9f - 1e9f; }"""
    _, (function,) = report(capsys, c_file(source), "--", *flags)
    assert function["einsum"] == ["y[i] = x[i] + 1000000000.0 - 1000000000.0"]


def test_the_macros_of_flags_stay_defined(c_file, capsys):
    source = f"#if defined __FAST_MATH__ && defined _OPENMP && __OPTIMIZE__\n{PLAIN}#endif\n"
    assert len(report(capsys, c_file(source), "--", "-Ofast", "-fopenmp")[1]) == 1
    assert report(capsys, c_file(source))[1] == []


@pytest.mark.parametrize("options", [["-S", "-O0"], ["-c", "-O1"], ["-S", "-Oz"]])
def test_ir_with_debug_information(options, c_file, capsys):
    name = "kernel.ll" if "-S" in options else "kernel.bc"
    subprocess.run(
        [llvm.tool("clang"), "-g", "-emit-llvm", *options, c_file(PLAIN), "-o", name], check=True
    )
    assert report(capsys, name)[1][0]["einsum"] == EINSUM


def test_fast_math_ir_is_refused(c_file, capsys):
    subprocess.run(
        [llvm.tool("clang"), "-g", "-S", "-emit-llvm", "-ffast-math", c_file(PLAIN)], check=True
    )
    status, (function,) = report(capsys, "kernel.ll")
    assert status == 1
    assert "fast-math flags" in function["reason"]


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (PLAIN, ["absent.c"], "absent.c: No such file or directory"),
        (PLAIN, ["."], ".: Is a directory"),
        ("void f(int n) { n++ }", ["kernel.c"], "kernel.c:1:20: error: expected ';'"),
        ('#include "gone.h"', ["kernel.c"], "'gone.h' file not found"),
        (PLAIN.encode("utf-16"), ["kernel.c"], "UTF-16"),
        (PLAIN.replace(" f(", " square("), ["kernel.c", "-f", "sqare"], "did you mean 'square'?"),
        (PLAIN, ["kernel.c", "--to", "cobol"], "invalid choice"),
        (PLAIN, ["kernel.c", "--timeout", "0"], "positive"),
        (PLAIN, ["kernel.c", "--", "-fnonsense"], "-fnonsense"),
        (PLAIN, ["kernel.c", "--", "-m32"], "64-bit"),
        (PLAIN, ["broken.ll"], "cannot read this IR"),
    ],
)
def test_bad_input(source, arguments, message, c_file, capsys):
    c_file(source), c_file("not IR", "broken.ll"), c_file("precious", "out.py")
    assert main(["lift", "-o", "out.py", *arguments]) == 2
    captured = capsys.readouterr()
    (line,) = captured.err.splitlines()
    assert message in line
    assert (captured.out, Path("out.py").read_text()) == ("", "precious")


def test_a_missing_clang_is_named(c_file, capsys, monkeypatch):
    monkeypatch.setattr("konrul._native.LLVM_TOOLS", "/nowhere")
    assert main(["lift", c_file(PLAIN)]) == 2
    assert "/nowhere/clang is missing: apt-get install clang-" in capsys.readouterr().err
    assert main(["doctor"]) == 1


@pytest.mark.parametrize("output", ["kernel.c", "link.c", "square.h"])
def test_the_output_is_never_an_input(output, c_file, capsys):
    c_file(f"static {PLAIN}", "square.h")
    source = c_file('#include "square.h"\n')
    Path("link.c").symlink_to(source)
    before = Path(output).read_text()
    assert main(["lift", source, "-f", "f", "-o", output]) == 2
    assert "overwrite an input" in capsys.readouterr().err
    assert Path(output).read_text() == before
