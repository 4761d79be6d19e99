"""What a scan remembers, and what makes it forget."""

import json
import os
import subprocess
from pathlib import Path

import konrul
import pytest
from konrul import Status
from konrul.project import actions, jobs, workers
from project.projects import KONRUL, each, scanned, start, write

SOURCE = '#include <math.h>\n#include "lib/gain.h"\n' + each("GAIN")
FLAGS = ["-Ifirst", "-Ip/my headers"]


@pytest.fixture(autouse=True)
def project(own_folder):
    write("p/my headers/lib/gain.h", "#define GAIN 3\n")
    write("p/src/a.c", SOURCE)


def gain(flags=FLAGS):
    return float(scanned(flags=flags)["f"].einsum[0].removeprefix("y[i] = "))


def entries():
    return list(Path("cache/konrul").iterdir())


def test_a_second_scan_starts_no_worker(monkeypatch):
    first = konrul.scan("p", to="numpy", port=True)
    write("p/src/a.o", "")
    monkeypatch.delattr(workers, "ProcessPoolExecutor")
    assert konrul.scan("p", to="numpy", port=True) == first


def test_a_file_that_is_saved_again_is_not_lifted_again():
    seconds = scanned()["f"].seconds
    Path("p/src/a.c").write_text(SOURCE)
    assert scanned()["f"].seconds == seconds


def test_a_changed_header_is_noticed_even_with_its_old_size_and_date():
    assert gain() == 3
    header = Path("p/my headers/lib/gain.h")
    before = header.stat()
    header.write_text("#define GAIN 7\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gain() == 7


def test_a_header_that_now_comes_first_is_noticed():
    assert gain() == 3
    write("first/lib/gain.h", "#define GAIN 5\n")
    assert gain() == 5
    write("p/src/lib/gain.h", "#define GAIN 9\n")
    assert gain() == 9


@pytest.mark.parametrize("operand", ["<deep/er.h>", "NAME"])
def test_a_header_whose_presence_is_tested_is_noticed(operand):
    test = f"#define NAME <deep/er.h>\n#if __has_include({operand})\n#define GAIN 1\n#else\n"
    write("p/my headers/lib/gain.h", f"{test}#define GAIN 2\n#endif\n")
    write("first/deep/other.h", "")
    assert gain() == 2
    write("first/deep/er.h", "")
    assert gain() == 1


def test_flags_and_the_environment_are_noticed(monkeypatch):
    write("other/lib/gain.h", "#define GAIN G\n")
    write("flags", "-DG=4")
    assert gain(["@flags"]) == 3
    monkeypatch.setenv("CPATH", "other")
    assert gain(["@flags"]) == 4
    write("flags", "-DG=6")
    assert gain(["@flags"]) == 6


def test_a_timeout_is_not_held_against_a_longer_limit():
    assert "no answer" in scanned(timeout=1e-4)["f"].reason
    assert gain([]) == 3


@pytest.mark.parametrize(("share", "again"), [(-1, Status.REFUSED), (1, Status.LIFTED)])
def test_only_a_costly_failure_is_remembered(share, again, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_COSTLY", share)
        patch.setattr(actions, "lift_kernel", lambda *_: os._exit(1))
        assert "crashed" in scanned()["f"].reason
    assert scanned()["f"].status is again
    assert scanned(timeout=99)["f"].status is Status.LIFTED


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b.replace(b"= 3.0", b"= 4.0")]
)
def test_a_damaged_entry_is_harmless(damage):
    assert gain() == 3
    before = [entry.read_bytes() for entry in entries()]
    assert list(map(damage, before)) != before
    for entry in entries():
        entry.write_bytes(damage(entry.read_bytes()))
    assert gain() == 3


@pytest.mark.parametrize("home", ["/proc/self", "p/src/a.c"])
def test_a_home_that_cannot_be_written_is_harmless(home, monkeypatch):
    """Modes would not stop root, but nobody can make a folder in these."""
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", os.path.abspath(home))
    assert gain() == 3


def einsums(process):
    report = json.loads(process.communicate()[0])
    assert process.returncode == 0
    return {function["name"]: function["einsum"] for function in report["functions"]}


def test_runs_that_are_killed_or_side_by_side_are_harmless():
    write("p/src/a.c", "".join(each(n, f"f{n}") for n in range(4)))
    killed = (
        "import konrul, os\n"
        "konrul.scan('p', progress=lambda done, total: done == 2 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([*KONRUL[:2], killed], env=os.environ | {"TMPDIR": "."}).returncode == -9
    assert len(entries()) == 3
    runs = [start("p", "--json") for _ in range(2)]
    assert list(map(einsums, runs)) == [{f"f{n}": [f"y[i] = {n}.0"] for n in range(4)}] * 2
