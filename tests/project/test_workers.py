"""Local processes and a Dask cluster; crashes and interrupts."""

import logging
import os
import signal
import socket
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import konrul
import pytest
from konrul.cli import main
from konrul.containment import Failure
from konrul.project import actions, workers
from project.projects import MATVEC, each, scanned, start, write


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def test_a_dead_worker_costs_only_its_own_task():
    tasks = [partial(abs, -n) for n in range(9)]
    tasks[3] = partial(os._exit, 1)
    with workers.local(2) as pool:
        results = dict(pool.run(tasks))
    assert isinstance(results.pop(3), Failure)
    assert results == {n: n for n in range(9) if n != 3}


def test_a_function_that_crashes_or_kills_its_worker_is_listed(monkeypatch):
    def lift(kernel, strategy, original=actions.lift_kernel):
        if victim := {"crash": os.getpid(), "kill": os.getppid()}.get(kernel.name):
            os.kill(victim, signal.SIGKILL)
            signal.pause()
        return original(kernel, strategy)

    monkeypatch.setattr(actions, "lift_kernel", lift)
    write("p/a.c", each(1, "crash") + each(2, "kill") + each(3))
    found = scanned(jobs=2)
    assert "crashed" in found["crash"].reason
    assert "died" in found["kill"].reason
    assert found["f"].einsum == ("y[i] = 3.0",)


def test_one_file_is_shared_among_the_workers(monkeypatch):
    def lift(kernel, strategy, original=actions.lift_kernel):
        Path(f"{kernel.name}.started").touch()
        until(lambda: len(list(Path().glob("*.started"))) == 3)
        return original(kernel, strategy)

    monkeypatch.setattr(actions, "lift_kernel", lift)
    write("p/a.c", "".join(each(n, f"f{n}") for n in range(3)))
    assert [function.reason for function in scanned(jobs=3).values()] == [None] * 3


def running_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found.append((process / "cmdline").read_bytes())
    return found


def test_an_interrupt_leaves_no_process_and_no_file(tmp_path):
    write("p/a.c", '#include "pipe.h"\n')
    os.mkfifo("p/pipe.h")  # on which clang waits for ever
    scratch, folder = tmp_path / "scratch", tmp_path.resolve() / "p"
    scratch.mkdir()
    scan = start(".", cwd=folder, env=os.environ | {"TMPDIR": str(scratch)})
    until(lambda: any(b"-emit-llvm" in command for command in running_in(folder)))
    scan.send_signal(signal.SIGINT)
    assert scan.wait() == 130
    until(lambda: not running_in(folder))
    assert not list(scratch.iterdir())


def test_a_cluster_gives_what_local_processes_give(tmp_path, monkeypatch, capfd):
    from distributed import LocalCluster

    monkeypatch.setattr(logging.root.manager, "disable", 0)  # which the command changes
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        write("elsewhere/p/a.c", MATVEC + "float g(float);\n" + each("g(y[i])"))
        write("elsewhere/p/b.c", "float g(float x) { return 3 * x; }\n")
        write("elsewhere/p/c.c", "int f( {\n")
        monkeypatch.chdir("elsewhere")
        with monkeypatch.context() as patch:
            patch.delattr(workers, "ProcessPoolExecutor")
            assert main(["scan", "p", "--dask", cluster.scheduler_address]) == 0
    remote = capfd.readouterr().out
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
    assert main(["scan", "p"]) == 0
    assert remote == capfd.readouterr().out
    assert remote.endswith("lifted: 2, partial: 0, refused: 0, files not compiled: 1\n")


def test_a_cluster_that_does_not_answer_is_bad_input(monkeypatch):
    write("p/a.c", MATVEC)
    monkeypatch.setattr(workers, "_PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(konrul.InputError, match="cannot use the cluster"):
            konrul.scan("p", cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
