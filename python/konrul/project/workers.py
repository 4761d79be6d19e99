"""Running tasks through an executor: processes on this machine, or a Dask cluster."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from importlib import import_module, metadata
from itertools import islice
from typing import TypeVar

from konrul.containment import Failure
from konrul.errors import InputError
from konrul.frontend import llvm

T = TypeVar("T")
Task = tuple[int, Callable[[], T]]
Progress = Callable[[int, int], None]

_PATIENCE = 15  # seconds, for a cluster to answer
_PR_SET_PDEATHSIG = 1
_PREPARING = threading.Lock()


class Workers(ExitStack):
    """The executor starts when it is first needed, and again after it breaks."""

    def __init__(self, start: Callable[[], AbstractContextManager[Executor]], count: int) -> None:
        super().__init__()
        self.count = count
        self._start = start
        self._executor: Executor | None = None

    def run(self, tasks: Iterable[Callable[[], T]]) -> Iterator[tuple[int, T | Failure]]:
        """Each task's number and result, as it ends."""
        waiting = enumerate(tasks)
        while suspects := (yield from self._until_broken(waiting)):
            # One death breaks every task in a pool. Alone, only the culprit fails again.
            for suspect in suspects:
                if (yield from self._until_broken(iter([suspect]))):
                    yield suspect[0], Failure("the worker that analysed it died")

    def _until_broken(
        self, waiting: Iterator[Task[T]]
    ) -> Generator[tuple[int, T | Failure], None, list[Task[T]]]:
        running: dict[Future[T], Task[T]] = {}
        broken: list[Task[T]] = []
        while True:
            for task in islice(waiting, 0 if broken else 2 * self.count - len(running)):
                running[self._submit(task[1])] = task
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                try:
                    outcome: T | Failure = future.result()
                except BrokenExecutor:
                    broken.append(task)
                    continue
                except CancelledError:
                    raise InputError("the connection to the cluster was lost") from None
                except Exception as error:
                    outcome = Failure(f"the worker that analysed it failed: {type(error).__name__}")
                yield task[0], outcome
        if broken:
            self._executor = None
            self.close()
        return broken

    def _submit(self, task: Callable[[], T]) -> Future[T]:
        self._executor = self._executor or self.enter_context(self._start())
        try:
            return self._executor.submit(task)
        except BrokenExecutor as error:
            future: Future[T] = Future()
            future.set_exception(error)
            return future


def prepare() -> None:
    """Each task begins with this. Its forks inherit what is loaded, and no thread forks midway."""
    with _PREPARING:
        from konrul import guess
        from konrul.summary import smt

        import_module("konrul.project.actions")
        import_module("konrul.export.python.module")
        smt.prepare()
        guess.prepare()


def local(count: int) -> Workers:
    return Workers(partial(_processes, count), count)


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """Each worker leads a process group, so that its children and their compilers end with it."""
    others = multiprocessing.active_children()
    with tempfile.TemporaryDirectory(prefix="konrul-", ignore_cleanup_errors=True) as scratch:
        context = multiprocessing.get_context("fork")
        pool = ProcessPoolExecutor(count, context, _settle, (os.getpid(), scratch))
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        groups = []
        try:
            try:
                pool.submit(int)  # which starts them all
            finally:
                groups = [p.pid for p in multiprocessing.active_children() if p not in others]
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
            yield pool
        finally:
            for group in filter(None, groups):
                for kill in (os.killpg, os.kill):  # it may not lead a group yet
                    with suppress(ProcessLookupError):
                        kill(group, signal.SIGKILL)
            pool.shutdown()


def _settle(parent: int, scratch: str) -> None:
    os.setpgid(0, 0)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(0)
    tempfile.tempdir = scratch


@contextmanager
def cluster(address: str, count: int | None) -> Iterator[Workers]:
    """The workers of a running Dask scheduler. They have to see the project at the same path."""
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise InputError("a cluster needs Dask: pip install 'konrul[dask]'") from None
    with ExitStack() as stack:
        try:
            client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
            stack.callback(client.close)
            client.wait_for_workers(1, timeout=_PATIENCE)
            releases = set(client.run(_release).values())
        except Exception as error:  # Dask has no class for its errors
            cause = str(error).partition("\n")[0]
            raise InputError(f"cannot use the cluster at {address}: {cause}") from None
        if other := releases - {_release()}:
            raise InputError(f"a worker has {other.pop()}, and this machine has {_release()}")
        threads = sum(client.nthreads().values())
        executor: Executor = client.get_executor(pure=False)
        yield stack.enter_context(Workers(lambda: nullcontext(executor), count or threads))


def _release() -> str:
    return f"konrul {metadata.version('konrul')} with LLVM {llvm.version()}"
