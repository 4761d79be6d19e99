"""Lifting every function of a project."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path

from konrul import guess as guesser
from konrul.cache import Entry, entry_for, stamp
from konrul.containment import Failure, cores, run_contained
from konrul.errors import InputError
from konrul.frontend import llvm
from konrul.frontend.clang import preprocess
from konrul.frontend.source import Kernel, choose, read_kernels
from konrul.lifting import lift_kernel, refused
from konrul.project.units import Unit, find_units
from konrul.results import TIMEOUT, Lift, Scan, Strategy, Unread
from konrul.summary import smt

_FILES_PER_WORKER = 32  # whose IR is in memory at once


@dataclass
class _File:
    entry: Entry | None = None
    kernels: list[Kernel] = field(default_factory=list)
    lifts: list[Lift] = field(default_factory=list)
    unread: Unread | None = None


def scan(
    path: str | PathLike[str],
    *,
    flags: Sequence[str] = (),
    jobs: int | None = None,
    timeout: float = TIMEOUT,
    progress: Callable[[int, int], None] | None = None,
) -> Scan:
    """Lift each function with a loop, in a folder or a `compile_commands.json`.

    `flags` are added to every file's own. `progress` is told how many files are done, and of how
    many. A file that does not compile is listed, and the scan goes on.
    """
    workers = cores() if jobs is None else jobs
    if workers < 1 or not timeout > 0:
        raise InputError("the number of jobs and the timeout must be positive")
    units = find_units(Path(path), flags)
    llvm.tool("clang")  # a missing compiler is no file's fault
    lifts: list[Lift] = []
    unread: list[Unread] = []
    size = _FILES_PER_WORKER * workers
    for start in range(0, len(units), size):
        with ThreadPoolExecutor(workers) as pool:
            files = list(pool.map(_read, units[start : start + size]))
        for done in _lift(files, timeout, workers):
            if progress:
                progress(start + done, len(units))
        lifts += (each for file in files for each in file.lifts)
        unread += (file.unread for file in files if file.unread)
    # A build may compile one file several times, to the same effect.
    distinct = {(e.file, e.line, e.name, e.einsum, e.preconditions, e.reason): e for e in lifts}
    return Scan(tuple(distinct.values()), tuple(dict.fromkeys(unread)))


def _entry(unit: Unit) -> Entry | None:
    """Keyed on the preprocessed text, so that a changed or newly shadowed header is noticed."""
    text = preprocess(unit.path, unit.flags)
    if text is None:
        return None
    return entry_for(unit, unit.path.read_bytes(), text, stamp(llvm.tool("clang")))


def _read(unit: Unit) -> _File:
    entry = _entry(unit)
    if entry and (known := entry.read()):
        return _File(lifts=pickle.loads(known))
    try:
        kernels = choose(read_kernels(unit.path, (), unit.flags), ())
    except InputError as error:
        return _File(unread=Unread(str(unit.path), str(error)))
    unchanged = _entry(unit) == entry  # the user may have saved it meanwhile
    return _File(entry if unchanged else None, kernels)


def _lift(files: Sequence[_File], timeout: float, workers: int) -> Iterator[int]:
    """Fill in each file's lifts, and keep count of the files that are done."""
    work = [(file, kernel) for file in files for kernel in file.kernels]
    if work:
        smt.prepare()
        guesser.prepare()
    jobs = [partial(lift_kernel, kernel, Strategy.EDIT) for _, kernel in work]
    for number, outcome in run_contained(jobs, timeout, workers):
        file, kernel = work[number]
        if isinstance(outcome, Failure):
            file.entry = None  # another run may have more time or memory
            outcome = refused(kernel, outcome.reason)
        file.lifts.append(outcome)
        yield sum(len(file.lifts) >= len(file.kernels) for file in files)
    for file in files:
        file.lifts.sort(key=lambda each: (each.line, each.name))
        if file.entry:
            file.entry.write(pickle.dumps([replace(each, program=None) for each in file.lifts]))
    yield len(files)
