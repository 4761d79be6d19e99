"""Porting a project, and the tests that come with the port."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from konrul.cli import main
from konrul.project.port.names import module_names
from project.projects import FILTER, MATVEC, each, write

KINDS = """
#include <complex.h>
#include <math.h>
typedef struct { int n; float *w; double bias[2]; char more[40]; } layer;
typedef struct { float a, b; } pair;
extern float lambda, *offsets, unsized[];
static int hidden[4];
void fill(int x) { hidden[1] = x; }
float helper(float);
static double total(layer l) {
  double s = l.bias[1];
  for (int i = 0; i < l.n; i++) s += sqrtf(l.w[i]);
  return s;
}
void rows(float **y, pair p, int n) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) y[i][j] = p.a * y[i][j] + p.b;
}
void shift(float *y, float *maybe, int n) {
  for (int i = 0; i < n; i++) y[i] = helper(y[i]) * lambda + offsets[i] + (maybe ? maybe[i] : 0);
}
void counts(int *y) { for (int i = 0; i < 4; i++) hidden[i] += y[i]; }
void turn(float complex *z, int n) { for (int i = 0; i < n; i++) z[i] = conjf(z[i]); }
float square(float x) { return x * x; }
float untried(int i) { return unsized[i]; }
"""
WITHOUT_KONRUL = "import sys, pytest; sys.modules['konrul'] = None; sys.exit(pytest.main())"


def port(target="numpy", folder="out"):
    return main(["scan", "p", "--to", target, "-o", folder])


def outcomes(folder="out", **environment):
    command = [sys.executable, "-BP", "-c", WITHOUT_KONRUL, folder, "-rA", "--tb=line"]
    command += ["-p", "no:cacheprovider"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **environment}
    text = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    print(text)
    rows = (line.split() for line in text.splitlines() if "::test_" in line)
    return {row[1].partition("::test_")[2]: row[0] for row in rows}


def change(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def test_every_kind_of_argument_is_compared_with_the_c():
    write("p/kinds.c", KINDS)
    write("p/helper.c", "float lambda = 9;\nfloat helper(float x) { return x - 2; }\n")
    write("p/more.cpp", "namespace space { " + each("y[i] / 5") + "}")
    assert port() == 0
    passed = dict.fromkeys(
        ["fill", "total", "rows", "shift", "counts", "turn", "square", "helper", "f"], "PASSED"
    )
    assert outcomes() == passed
    assert "`untried` (line 24) is ported, but has no test" in Path("out/TODO.md").read_text()
    changes = {"+= sqrtf": "+= 1.001 * sqrtf", "p.a *": "p.b *", "maybe[i] : 0": "maybe[i] : 1"}
    changes |= {"[1] = x": "[2] = x", "i < 4": "i < 3", "conjf": "-conjf", "x * x": "x * x + 1"}
    for old, new in changes.items():
        change("p/kinds.c", old, new)
    assert outcomes() == dict.fromkeys(passed, "FAILED") | {"helper": "PASSED", "f": "PASSED"}


@pytest.mark.parametrize("target", ["torch", "jax"])
def test_the_suite_fails_where_the_port_is_wrong(target):
    write("p/a.c", MATVEC + each("y[i] * 7", "right") + each("y[i] * 1000", "wrong") + FILTER)
    assert port(target, target) == 0  # a folder that must not be taken for the framework
    change(f"{target}/a.py", "1000", "1001")
    assert outcomes(target) == {"matvec": "PASSED", "right": "PASSED", "wrong": "FAILED"}
    todo = Path(target, "TODO.md").read_text()
    assert "`iir` (line 4)" in todo
    assert "iteration" in todo


def test_awkward_file_names_become_modules_that_import():
    files = ["a-b.c", "a_b.c", "class.c", "3d.c", "math.c", "tests/x.c", "x.c", "x/x.c", 'q"\\.c']
    for number, file in enumerate(files):
        write(f"p/{file}", "static " + each(number, f"f{number}"))
    assert port() == 0
    modules = ["a_b_2", "a_b", "class_", "c_3d", "math_", "tests_.x", "x", "x_2.x", "q__"]
    imports = "".join(f"from out.{name} import f{n}\n" for n, name in enumerate(modules))
    subprocess.run([sys.executable, "-c", imports], check=True)
    assert list(outcomes().values()) == ["PASSED"] * len(files)


def test_no_two_files_share_a_module():
    files = ["__init__.c", "A.c", "a.c", "a.cpp", "ﬁ.c", "fi.c", "a/b.c", "a-/b.c", "a_/b.c"]
    names = [".".join(parts).casefold() for parts in module_names(files).values()]
    assert len({*names, "__init__"}) == len(files) + 1


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_the_users_files_are_never_lost(capfd):
    write("p/a.c", each(1))
    write("p/b.c", each(2))
    write("p/c.c", each(3))
    write("out/notes.txt", "mine")
    write("out/a.py", "mine")
    before = contents()
    assert port() == 2
    assert "out/a.py" in capfd.readouterr().err
    assert contents() == before

    Path("out/a.py").unlink()
    assert port() == 0
    change("out/b.py", "import", "import os\nimport")
    write("p/a.c", each(5))
    before = contents()
    assert port() == 2
    assert contents() == before

    Path("p/b.c").unlink()
    Path("p/c.c").unlink()
    assert port() == 0
    assert "y[i] = 5.0" in Path("out/a.py").read_text()
    assert "import os\n" in Path("out/b.py").read_text()
    assert not Path("out/c.py").exists()
    assert Path("out/notes.txt").read_text() == "mine"


def test_nothing_outside_the_folder_is_touched():
    write("p/a.c", each(1))
    assert port() == 0
    record = json.loads(Path("out/.konrul.json").read_text())
    Path("out/a.py").rename("kept.py")
    Path("out/.konrul.json").write_text(json.dumps(record | {"../kept.py": record["a.py"]}))
    assert port() == 0
    Path("out/a.py").unlink()
    Path("out/a.py").symlink_to("../kept.py")
    write("p/a.c", each(5))
    assert port() == 2
    assert "y[i] = 1.0" in Path("kept.py").read_text()
