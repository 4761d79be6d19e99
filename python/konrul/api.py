"""The Python API."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from konrul import export
from konrul import guess as guesser
from konrul.checking import check_einsum
from konrul.containment import Failure, map_contained, run_contained
from konrul.einsum.syntax import Line
from konrul.errors import InputError, Refusal
from konrul.export import c
from konrul.frontend.clang import CPP_SUFFIXES
from konrul.frontend.source import IR_SUFFIXES, Kernel, choose, read_kernels
from konrul.lifting import lift_kernel, refused, withdrawn
from konrul.results import TIMEOUT, Answer, Lift, Report, Status, Strategy, Verdict
from konrul.rewriting import Rewriter
from konrul.summary import smt

File = str | PathLike[str]


def lift(
    *files: File,
    functions: Sequence[str] = (),
    to: str = "einsum",
    flags: Sequence[str] = (),
    strategy: Strategy | str = Strategy.EDIT,
    guess: str | None = None,
    timeout: float = TIMEOUT,
    keep_order: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Report:
    """Lift the named functions or, given none, every function of the files that has a loop.

    `flags` go to the compiler, and `timeout` is in seconds for each function. `progress` is told
    how many functions are done, and of how many. With `keep_order`, the `c` target changes no bit
    of any result. Bad input raises `InputError`.
    """
    if to != "einsum" and to not in export.TARGETS:
        raise InputError(f"unknown target '{to}': choose from einsum, {', '.join(export.TARGETS)}")
    if strategy not in list(Strategy):
        raise InputError(f"unknown strategy '{strategy}': choose from {', '.join(Strategy)}")
    if to == "c" and (
        len(set(map(Path, files))) != 1 or Path(files[0]).suffix in (*IR_SUFFIXES, *CPP_SUFFIXES)
    ):
        raise InputError("the c target rewrites one C file at a time")
    if keep_order and to != "c":
        raise InputError("keeping the order is an option of the c target")
    start = _parse(guess) if guess is not None else ()
    kernels = _read(files, functions, flags, timeout)
    if strategy != Strategy.NO_GUESS and not start and kernels:
        guesser.prepare()
    lifter = partial(lift_kernel, strategy=Strategy(strategy), guess=start)
    if to == "c":
        rewriter = Rewriter(Path(files[0]), flags, c.Options(keep_order))
        return rewriter.report(kernels, lifter, timeout, progress)
    if to != "einsum":
        export.emit([], to)  # which loads the exporter once, for every worker
    job = partial(_printable, lifter, to)
    lifts = [
        refused(kernel, each.reason) if isinstance(each, Failure) else each
        for kernel, each in zip(
            kernels, map_contained(job, kernels, timeout, progress), strict=True
        )
    ]
    if to == "einsum":
        return Report(tuple(lifts), "\n".join(_einsum(each) for each in lifts if each.einsum))
    lifts = _one_of_each_name(kernels, lifts)
    programs = [each.program for each in lifts if each.program]
    return Report(tuple(lifts), export.emit(programs, to) if programs else "")


def check(
    file: File, function: str, einsum: str, *, flags: Sequence[str] = (), timeout: float = TIMEOUT
) -> Verdict:
    """Is this einsum, written with the function's own names, the function?"""
    lines = _parse(einsum)
    kernel = _read([file], [function], flags, timeout)[0]
    ((_, outcome),) = run_contained([partial(check_einsum, kernel, lines)], timeout, 1)
    if isinstance(outcome, Failure):
        return Verdict(Answer.NOT_SHOWN, (f"{kernel.position}: {outcome.reason}",))
    return outcome


def _parse(einsum: str) -> tuple[Line, ...]:
    from konrul.einsum.parser import parse  # building the parser takes time

    return parse(einsum)


def _read(
    files: Sequence[File], names: Sequence[str], flags: Sequence[str], timeout: float
) -> list[Kernel]:
    if isinstance(names, str) or isinstance(flags, str):
        raise InputError("functions and flags are lists of strings")
    if not timeout > 0:
        raise InputError("the timeout must be a positive number of seconds")
    paths = dict.fromkeys(map(Path, files))
    kernels = choose([k for path in paths for k in read_kernels(path, names, flags)], names)
    smt.prepare()
    return kernels


def _printable(lifter: Callable[[Kernel], Lift], target: str, kernel: Kernel) -> Lift:
    result = lifter(kernel)
    if result.program and target != "einsum":
        try:
            export.emit([result.program], target)
        except Refusal as refusal:
            return withdrawn(kernel, result, refusal.reason)
    return result


def _one_of_each_name(kernels: Sequence[Kernel], lifts: Sequence[Lift]) -> list[Lift]:
    first: dict[str, Lift] = {}
    return [
        refused(
            kernel, f"the output already has a function of this name, from {first[each.name].file}"
        )
        if each.program and first.setdefault(each.name, each) is not each
        else each
        for kernel, each in zip(kernels, lifts, strict=True)
    ]


def _einsum(result: Lift) -> str:
    """Text that `verify` accepts: all but the einsum is a comment."""
    evidence = result.evidence if result.status is Status.LIFTED else f"{result.status}"
    head = f"# {result.name} ({result.file}:{result.line}): {evidence}"
    notes = [f"# where {view}" for view in result.views]
    notes += [f"# requires that {condition}" for condition in result.preconditions]
    return "".join(f"{line}\n" for line in (" ".join(head.splitlines()), *result.einsum, *notes))
