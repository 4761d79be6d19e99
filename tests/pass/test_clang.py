"""The plugin in a build: it changes no object, and what it saves lifts as the source does."""

import json
import os
import runpy
import subprocess
from pathlib import Path

import corpus
import konrul
import pytest
from konrul.frontend import llvm

ASKING = ["-Rpass=konrul", "-Rpass-missed=konrul"]
LEVELS = [["-O0"], ["-O2", "-g"], ["-O3", "-ffast-math"], ["-Os", "-flto"], ["-O1", "-fopenmp"]]
AXPY = """#include <string.h>
void axpy(float *y, const float *x, float *copy, float a, int n)
{
    memcpy(copy, y, n * sizeof *y);
#pragma omp parallel for
    for (int i = 0; i < n; i++)
        y[i] = a * x[i] + y[i] / 3;
}
int puts(const char *);
void greet(int n) { while (n--) puts("hello"); }
"""


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "saved"


@pytest.fixture
def clang(saved):
    def run(*arguments, plugin=True, save=saved, **options):
        command = [llvm.tool("clang"), *[f"-fpass-plugin={konrul.plugin()}"] * plugin, *arguments]
        environment = os.environ | {"KONRUL_SAVE": str(save)}
        done = subprocess.run(command, env=environment, capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done

    return run


def lifted(folder):
    return konrul.lift(*sorted(folder.iterdir())).functions


@pytest.mark.parametrize("number", range(len(LEVELS)))
def test_objects_stay_the_same_and_no_kernel_is_missed(number, clang):
    kernels = [kernel for kernel in corpus.kernels() if kernel.must_lift]
    for kernel in kernels[number :: 2 * len(LEVELS)]:
        command = [*kernel.flags, *LEVELS[number], *ASKING, "-w", "-c", kernel.path, "-o", "-"]
        done = clang(*command)
        assert done.stdout == clang(*command, plugin=False).stdout, kernel.path
        assert b"is no candidate" not in done.stderr


def test_no_kind_of_loop_that_lifts_is_ruled_out(clang, c_file):
    cases = runpy.run_path(str(Path(__file__).parents[1] / "lifting" / "test_mechanisms.py"))
    prelude, texts = cases["PRELUDE"], cases["LIFTED"].values()
    functions = (f"#undef f\n#define f f{n}\n{text}\n" for n, text in enumerate(texts))
    remarks = clang(*ASKING, "-c", c_file(prelude + "".join(functions))).stderr.decode()
    assert "is no candidate" not in remarks
    assert remarks.count("is a candidate") >= len(texts)


def test_unasked_it_is_silent(clang, c_file, saved):
    assert clang("-c", c_file(AXPY), save="").stderr == b""
    assert not saved.exists()


@pytest.mark.parametrize(
    "flags",
    [
        ["-c", "-O0"],
        ["-c", "-Ofast", "-ffp-contract=fast", "-fopenmp", "-D_FORTIFY_SOURCE=2", "-w"],
        ["-c", "-O2", "-g", "-flto", "-fno-integrated-cc1", "-march=native"],
        ["-shared", "-fPIC", "-x", "c++", "-std=c++11"],
    ],
)
def test_the_build_loses_nothing(flags, clang, c_file, saved, tmp_path):
    (expected,) = konrul.lift(c_file(AXPY), functions=["axpy"]).functions
    clang(*flags, "kernel.c")
    Path("kernel.c").unlink()
    (found,) = lifted(saved)
    assert (found.einsum, found.preconditions) == (expected.einsum, expected.preconditions)
    assert (found.status, found.file, found.line) == ("lifted", str(tmp_path / "kernel.c"), 2)


@pytest.mark.parametrize(
    "flags", [["-funsigned-char"], ["-fsigned-char"], ["-fshort-wchar"], ["-fshort-enums"]]
)
def test_flags_that_change_the_meaning_are_kept(flags, clang, c_file, saved):
    source = c_file("""enum e { E };
        void f(int *y, int n) {
            while (n-- > 0) y[n] = (char)200 + 1000 * sizeof(L'x') + 10000 * sizeof(enum e); }""")
    clang("-c", *flags, source)
    assert lifted(saved)[0].einsum == konrul.lift(source, flags=flags).functions[0].einsum


def test_headers_and_refusals_are_named_from_anywhere(clang, c_file, saved, tmp_path):
    for folder in ("build", 'in "cludé'):
        Path(folder).mkdir()
    c_file("\nstatic void fill(T *x, int n) { while (n-- > 0) x[n] = 1; }", 'in "cludé/fill.h')
    c_file("""#include "fill.h"
        int level;
        void f(T *x, int n) { fill(x, n); for (int i = 0; i < n; i++) level = x[i]; }""")
    c_file("-DT=int '-I../in \"cludé' -MD -MF kernel.d", "build/flags")
    clang("-c", "@flags", "../kernel.c", cwd="build")
    found = {each.name: each for each in konrul.scan(saved).functions}
    assert (found["fill"].file, found["fill"].line) == (str(tmp_path / 'in "cludé/fill.h'), 2)
    assert found["f"].reason.startswith(f"{tmp_path}/kernel.c:3:")
    assert sorted(os.listdir("build")) == ["flags", "kernel.d", "kernel.o"]


def test_files_of_one_name_and_variants_of_one_file_are_kept_apart(clang, c_file, saved):
    for folder in "ab":
        Path(folder).mkdir()
        c_file(f"void {folder}(int *x, int n) {{ while (n-- > 0) x[n] = N; }}", f"{folder}/k.c")
    clang("-c", "-DN=1", "a/k.c", "b/k.c")
    clang("-c", "-DN=2", "k.c", cwd="a")
    clang("-c", "-DN=2", "k.c", cwd="b")
    found = sorted((each.name, *each.einsum) for each in lifted(saved))
    assert found == [(name, f"x[i] = {value}") for name in "ab" for value in (1, 2)]


def test_a_rebuild_leaves_nothing_stale(clang, c_file, saved):
    for value in (1, 2):
        clang("-shared", c_file(f"void f(int *x, int n) {{ while (n-- > 0) x[n] = {value}; }}"))
    assert [each.einsum for each in lifted(saved)] == [("x[i] = 2",)]
    clang("-shared", c_file("void f(void) {}"))
    assert not os.listdir(saved)


def test_a_failure_to_save_is_a_warning(clang, c_file):
    done = clang("-Werror", "-c", c_file(AXPY), save="kernel.c/saved")
    assert done.stderr.startswith(b"konrul: warning: kernel.c: skipped: ")
    done = clang("-Werror", "-c", "-x", "c", "-", "-o", "piped.o", input=AXPY.encode())
    assert done.stderr == b"konrul: warning: -: skipped: it cannot be read a second time\n"


def test_the_first_line_can_load_and_write_nothing(c_file):
    command = ["-fpass-plugin=absent.so", "-fplugin=absent.so", "-load", "absent.so", "@absent"]
    command += ["-Xclang", "-load", "-target-cpu", "/x", "-dependency-file", "out", "-ftime-trace"]
    command += ["-include", "absent.h", "-std=c11 -o out", "--config=absent"]
    header = json.dumps({"candidates": ["f"], "command": command})
    source = f"// konrul saved {header}\nvoid f(int *x, int n) {{ while (n-- > 0) x[n] = 0; }}"
    (found,) = konrul.lift(c_file(source)).functions
    assert found.status == "lifted"
    assert os.listdir() == ["kernel.c"]


@pytest.mark.parametrize("header", ["{", "[]", '{"candidates": [], "command": [1]}'])
def test_a_damaged_first_line_is_bad_input(header, c_file):
    with pytest.raises(konrul.InputError, match="first line is damaged"):
        konrul.lift(c_file(f"// konrul saved {header}\n{AXPY}"))
