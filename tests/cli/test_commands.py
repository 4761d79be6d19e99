"""The installed command, as a user runs it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

KONRUL = Path(sys.executable).with_name("konrul")
ROOT = Path(__file__).resolve().parents[2]
MATMUL = ROOT / "examples" / "matmul.c"


def konrul(*arguments, **options):
    return subprocess.run([KONRUL, *arguments], capture_output=True, text=True, **options)


def test_the_readme_shows_the_real_example():
    assert MATMUL.read_text() in (ROOT / "README.md").read_text()


def test_json_has_the_contracts_keys():
    done = konrul("lift", MATMUL, "--json")
    report = json.loads(done.stdout)
    (function,) = report["functions"]
    assert (done.returncode, report["version"], function["line"]) == (0, 1, 1)
    assert (function["status"], function["evidence"]) == ("lifted", "proved")
    assert "C does not overlap A" in function["preconditions"]
    assert function["candidates"] >= 1


def test_equal_input_gives_equal_output():
    source = ROOT / "benchmarks" / "kernels" / "beyond" / "nn_batchnorm_train.c"
    seeds = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    first, second = (konrul("lift", source, "--to", "numpy", env=env).stdout for env in seeds)
    assert first == second != ""


def test_lifting_does_not_import_torch():
    script = f"import konrul, sys; konrul.lift({str(MATMUL)!r}, to='torch')"
    script += "; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_explain_shows_each_step():
    explanation = konrul("lift", MATMUL, "--explain", "--strategy", "no-guess").stderr
    for part in ["1. start", "rule c, add a tensor", "variables 1.00", "evidence: proved"]:
        assert part in explanation


@pytest.mark.parametrize(
    ("einsum", "status", "start"),
    [
        ("C[i,j] = A[i,p] * B[p,j]", 0, "equivalent"),
        ("C[i,j] += A[i,p] * B[p,j]", 1, "different"),
        ("C[", 2, ""),
    ],
)
def test_verify(einsum, status, start):
    done = konrul("verify", MATMUL, "-f", "matmul", einsum)
    assert (done.returncode, done.stdout.split(":")[0].split(",")[0]) == (status, start)


def test_verify_accepts_all_that_lift_prints():
    assert konrul("verify", MATMUL, "-f", "matmul", konrul("lift", MATMUL).stdout).returncode == 0


def test_doctor_and_plugin():
    assert konrul("doctor").returncode == 0
    assert Path(konrul("plugin").stdout.strip()).is_file()


def running_in(session):
    """Not zombies: whether an orphan is ever reaped is up to the machine's first process."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, own, *_ = stat.read_text().rpartition(")")[2].split()
            found += [stat.parent] * (int(own) == session and state != "Z")
    return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (held := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return held


@pytest.mark.parametrize(("cause", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupting_leaves_no_process_and_no_file(tmp_path, cause, status):
    source = tmp_path / "many.c"
    source.write_text("".join(MATMUL.read_text().replace("matmul", f"m{n}") for n in range(400)))
    command = [KONRUL, "lift", source, "-o", tmp_path / "out.txt"]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=heed
    ) as run:
        assert eventually(lambda: len(running_in(run.pid)) > 2)  # so workers have started
        (os.killpg if cause == signal.SIGINT else os.kill)(run.pid, cause)
        assert run.communicate(timeout=60)[1] == b""
    assert run.returncode == status
    assert list(tmp_path.iterdir()) == [source]
    assert eventually(lambda: not running_in(run.pid))
