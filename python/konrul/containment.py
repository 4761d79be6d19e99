"""Running each job in a process of its own, so that a crash or a hang costs only that job."""

from __future__ import annotations

import ctypes
import faulthandler
import gc
import os
import pickle
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from konrul.errors import InputError

MAX_EXTRA_MEMORY = 2 << 30
_RECURSION_LIMIT = 4000
_PR_SET_PDEATHSIG = 1

S = TypeVar("S")
T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass(frozen=True)
class _Worker:
    job: int
    process: int
    deadline: float


def cores() -> int:
    return len(os.sched_getaffinity(0))


def map_contained(
    function: Callable[[S], T],
    items: Sequence[S],
    timeout: float,
    progress: Callable[[int, int], None] | None = None,
) -> list[T | Failure]:
    """On every core. `progress` is told how many items are done, and of how many."""
    results: dict[int, T | Failure] = {}
    for number, result in run_contained([partial(function, i) for i in items], timeout, cores()):
        results[number] = result
        if progress:
            progress(len(results), len(items))
    return [results[number] for number in range(len(items))]


def run_contained(
    jobs: Sequence[Callable[[], T]], timeout: float, workers: int
) -> Iterator[tuple[int, T | Failure]]:
    """Each job's number and result, as it ends. A job's `InputError` is raised here."""
    waiting = list(enumerate(jobs))[::-1]
    running: dict[Any, _Worker] = {}
    parent = os.getpid()
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                number, job = waiting.pop()
                reader, writer = Pipe(duplex=False)
                with _uninterrupted():
                    if (process := os.fork()) == 0:
                        _work(job, writer, parent)
                    running[reader] = _Worker(number, process, time.monotonic() + timeout)
                writer.close()
            patience = min(worker.deadline for worker in running.values()) - time.monotonic()
            ready = wait(list(running), min(max(patience, 0), 3600))
            for reader, worker in list(running.items()):
                if reader in ready or worker.deadline <= time.monotonic():
                    message = _receive(reader) if reader in ready else None
                    with _uninterrupted():
                        status = _stop(reader, running.pop(reader))
                    cause = _death(status) if reader in ready else f"no answer in {timeout:g} s"
                    outcome = pickle.loads(message) if message else Failure(cause)
                    if isinstance(outcome, InputError):
                        raise outcome
                    yield worker.job, outcome
    finally:
        for reader, worker in running.items():
            _stop(reader, worker)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits. A worker inherits that for good, as it is for its parent to stop it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _receive(reader: Connection) -> bytes | None:
    try:
        return reader.recv_bytes()
    except (EOFError, OSError):
        return None


def _stop(reader: Connection, worker: _Worker) -> int:
    reader.close()
    os.kill(worker.process, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(worker.process, 0)[1])


def _death(status: int) -> str:
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return f"analysing or running it crashed ({cause})"


def _work(job: Callable[[], T], writer: Connection, parent: int) -> NoReturn:
    try:
        faulthandler.disable()
        gc.freeze()  # walking the parent's objects would copy their pages
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:  # it died too early for that to notice
            os._exit(0)
        _limit_memory()
        sys.setrecursionlimit(_RECURSION_LIMIT)
        try:
            message = pickle.dumps(job())
        except InputError as error:
            message = pickle.dumps(InputError(str(error)))
        except MemoryError:
            message = pickle.dumps(
                Failure(f"it needs more than {MAX_EXTRA_MEMORY >> 30} GB to analyse")
            )
        except RecursionError:
            message = pickle.dumps(Failure("its expressions nest too deeply"))
        except Exception as error:
            if os.environ.get("KONRUL_DEBUG"):
                sys.excepthook(type(error), error, error.__traceback__)
            message = pickle.dumps(Failure(f"internal error in konrul: {error!r}"))
        writer.send_bytes(message)
    finally:
        os._exit(0)


def _limit_memory() -> None:
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    wanted = pages * resource.getpagesize() + MAX_EXTRA_MEMORY
    if hard == resource.RLIM_INFINITY or wanted < hard:
        resource.setrlimit(resource.RLIMIT_AS, (wanted, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
