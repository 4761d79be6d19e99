"""What differential and mutation testing share: a file of kernels, and a tally."""

import signal
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.source import file_of
from konrul.frontend.source import read_kernels


@dataclass(frozen=True)
class Fault:
    kind: str  # wrong, falsely accepted, crash, caught by a test, or not read back
    subject: str
    detail: str

    def __str__(self):
        return f"{self.kind}: {self.detail}\n    {self.subject}"


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)

    def fault(self, kind, subject, detail):
        self.counts[kind] += 1
        self.faults.append(Fault(kind, subject, detail))

    def add(self, other):
        self.counts += other.counts
        self.faults += other.faults


@contextmanager
def kernels_of(sources):
    """The file that holds them, and the front end's kernel for each name."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.c")
        path.write_text(file_of(sources))
        yield path, {kernel.name: kernel for kernel in read_kernels(path)}


def last_error():
    error = sys.exception()
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = (f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames)
    return f"{error!r:.200} in {' > '.join(places)}"


class OutOfTime(BaseException):
    """Not an `Exception`, so that the code under test cannot swallow it."""


@contextmanager
def limited(seconds):
    """Processor time, so that a busy machine changes no count."""

    def stop(*_):
        raise OutOfTime

    saved = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)  # again, should a finaliser take it
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, saved)
