"""Scanning folders and compilation databases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import konrul
import pytest
from konrul.cli import main
from konrul.project.reasons import kind_of
from project.projects import FILTER, MATVEC, database, each, scanned, write

SCALE = '#include "lib/gain.h"\n' + each("y[i] * GAIN", "scale")


@pytest.fixture(autouse=True)
def project(own_folder):
    write("p/include/lib/gain.h", "#define GAIN 3\n")
    write("p/src/a.c", SCALE)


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
    others = [entry | {"file": "start.s"}, entry | {"command": f"{command} -x c-header"}]
    write("compile_commands.json", json.dumps([entry, entry, *others]))
    assert main(["scan", "compile_commands.json", "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    (function,) = report["functions"]
    assert function["einsum"] == ["y[i] = y[i] * 3.0 + 2.0"]
    assert report["unread"] == []


@pytest.mark.parametrize(
    "command",
    [
        "gcc -Wp,-MMD,.a.o.d -nostdinc -Ip/include -D__KERNEL__ -std=gnu11 -fshort-wchar"
        " -fno-PIE -fno-strict-aliasing -fno-delete-null-pointer-checks -O2 -fconserve-stack"
        " -fno-allow-store-data-races -fno-stack-clash-protection -falign-functions=16"
        " -Werror=date-time -Wno-maybe-uninitialized '-DKBUILD_MODNAME=\"a\"' -c -o a.o p/src/a.c",
        "/bin/bash libtool --tag=CC --mode=compile gcc -DHAVE_CONFIG_H -I. -Ip/include -g -O2"
        " -MT a.lo -MD -MP -MF .deps/a.Tpo -fPIC -DPIC -c -o .libs/a.o p/src/a.c",
        "/usr/bin/cc @flags.rsp -flto=auto -fno-fat-lto-objects -Winvalid-pch -o a.o -c p/src/a.c",
    ],
    ids=["kernel", "autotools", "cmake"],
)
def test_real_command_lines_are_understood_and_write_nothing(command):
    write("flags.rsp", "-isystem p/include\n-Ofast -save-temps\n")
    path, before = database(command), set(Path().iterdir())
    assert scanned(path)["scale"].einsum == ("y[i] = y[i] * 3.0",)
    assert set(Path().iterdir()) - before == {Path("cache")}


def test_what_the_plugin_saved_is_ported_without_its_sources(capfd):
    write("gone.c", "#include <math.h>\n#include <stdlib.h>\n" + each("sqrtf(y[i])"))
    clang = konrul.frontend.llvm.tool("clang")
    command = [clang, f"-fpass-plugin={konrul.plugin()}", "-g", "-c", "gone.c"]
    subprocess.run(command, env=os.environ | {"KONRUL_SAVE": "saved"}, check=True)
    Path("gone.c").unlink()
    assert main(["scan", "saved", "--html", "a.html", "--to", "numpy", "-o", "out"]) == 0
    assert "The source file is not available" in Path("a.html").read_text()
    assert Path("out/gone.py").exists()
    assert subprocess.run([sys.executable, "-m", "pytest", "out"]).returncode == 0


ENTRIES = [
    json.dumps([{"directory": ".", "file": "a.c", "command": c}]) for c in ("cc -D\0", None, "")
]


@pytest.mark.parametrize("text", ["", "{", "[]", "[1]", '[{"file": "a.c"}]', '{"a": 1}', *ENTRIES])
def test_a_bad_database_is_bad_input(text):
    write("bad.JSON", text)
    with pytest.raises(konrul.InputError, match=r"^bad\.JSON: "):
        konrul.scan("bad.JSON")


@pytest.mark.parametrize(
    "options",
    ["-j 0", "--to torch", "-o out", "--to torch -o p/src/a.c", "--html p/src/a.c", "--html no/a"],
)
def test_bad_options_change_nothing(options, capfd):
    assert main(["scan", "p", *options.split()]) == 2
    assert capfd.readouterr().err.count("\n") == 1
    assert Path("p/src/a.c").read_text() == SCALE


@pytest.mark.parametrize(
    "reason",
    [
        "{0}[i + 1] reads an element of {0}, which an earlier iteration may have written",
        "more than one iteration may write {0}[i, j], so their order matters",
        "the static variable {0} keeps its value from one call to the next",
        "{0}.data holds pointers, and is not a table of rows of numbers",
        "it calls {0}, whose effects are unknown",
    ],
)
def test_reasons_are_grouped_whatever_the_names(reason):
    kind = kind_of("a.c:1:2: " + reason.format("one"))
    assert kind == kind_of("b.c:3: " + reason.format("two"))
    assert kind.endswith(reason[-20:])
