"""Scanning folders and compilation databases, and the cache behind it."""

import json
from pathlib import Path

import konrul
import pytest
from konrul.cli import main

SCALE = (
    '#include "lib/gain.h"\n'
    "void scale(float *y, int n) { for (int i = 0; i < n; i++) y[i] *= GAIN; }\n"
)
MATVEC = (
    "void matvec(float *y, float *a, float *x, int n) { for (int i = 0; i < n; i++)"
    " for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j]; }\n"
)
FILTER = "void iir(float *y, int n) { for (int i = 1; i < n; i++) y[i] = y[i] / y[i - 1] + 1; }\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    write("p/include/lib/gain.h", "#define GAIN 3\n")
    write("p/src/a.c", SCALE)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def einsum(path="p"):
    (function,) = konrul.scan(path).functions
    return function.einsum[0]


def test_the_summary_ranks_lifts_and_lists_the_rest(capfd):
    write("p/src/b.c", FILTER + MATVEC)
    write("p/src/broken.c", "int f( {\n")
    assert main(["scan", "p"]) == 0
    text = capfd.readouterr().out
    assert text.index("matvec (p/src/b.c:2)") < text.index("scale (p/src/a.c:2)")
    assert "p/src/broken.c:1" in text
    assert text.endswith("lifted: 2, partial: 0, refused: 1, files not compiled: 1\n")


def test_a_header_that_could_be_either_of_two_is_not_guessed():
    write("p/other/lib/gain.h", "#define GAIN 4\n")
    (unread,) = konrul.scan("p").unread
    assert "lib/gain.h" in unread.reason


def test_a_database_gives_each_file_its_own_flags(capfd):
    write("p/src/a.c", SCALE.replace("GAIN", "GAIN + MORE"))
    command = "ccache gcc -I../include '-DMORE=(1 + 1)' -O2 -fno-tree-pre --param a=1 -c a.c -o a.o"
    entry = {"directory": str(Path("p/src").resolve()), "file": "a.c", "command": command}
    write("compile_commands.json", json.dumps([entry, entry, entry | {"file": "start.s"}]))
    assert main(["scan", "compile_commands.json", "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    (function,) = report["functions"]
    assert "5" in function["einsum"][0]
    assert report["unread"] == []


NULL = json.dumps([{"directory": ".", "file": "a.c", "command": "cc -D\0"}])


@pytest.mark.parametrize("text", ["", "{", "[]", "[1]", '[{"file": "a.c"}]', '{"a": 1}', NULL])
def test_a_bad_database_is_bad_input(text):
    write("bad.json", text)
    with pytest.raises(konrul.InputError, match=r"^bad\.json: "):
        konrul.scan("bad.json")


def test_a_second_scan_is_remembered():
    assert konrul.scan("p").functions[0].seconds == konrul.scan("p").functions[0].seconds


def test_changed_and_newly_shadowed_headers_are_noticed():
    assert "3" in einsum()
    write("p/include/lib/gain.h", "#define GAIN 7\n")
    assert "7" in einsum()
    write("p/src/lib/gain.h", "#define GAIN 9\n")
    assert "9" in einsum()


def test_a_damaged_or_unwritable_cache_is_harmless(monkeypatch):
    right = einsum()
    (entry,) = Path("cache/konrul").iterdir()
    entry.write_bytes(entry.read_bytes().replace(b"y[i]", b"z[i]"))
    assert einsum() == right
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("p/src/a.c").resolve()))
    assert einsum() == right
