"""Lifting every function of a project."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from konrul.containment import Failure, cores
from konrul.errors import InputError
from konrul.project import actions, workers
from konrul.project.calls import Definition, Links, find_links
from konrul.project.jobs import Job, Runner
from konrul.project.results import TARGETS, Callee, Finding, Scan, Translation
from konrul.project.sources import read_sources
from konrul.project.units import find_units
from konrul.results import TIMEOUT, Status


def scan(
    path: str | PathLike[str],
    *,
    flags: Sequence[str] = (),
    to: str | None = None,
    port: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    timeout: float = TIMEOUT,
    progress: workers.Progress | None = None,
) -> Scan:
    """Lift each function with a loop, in a folder or a `compile_commands.json`.

    `flags` are added to every file's own. With `to`, each lifted function gets its code in that
    target. With `port` too, it gets a test, and functions without a loop are included. `cluster`
    is the address of a Dask scheduler. `progress` is told how many jobs of the current step are
    done, and of how many. A file that does not compile is listed, and the scan goes on.
    """
    if isinstance(flags, str):
        raise InputError("flags are a list of strings")
    if (jobs is not None and jobs < 1) or not timeout > 0:
        raise InputError("the number of jobs and the timeout must be positive")
    if (to or port) and to not in TARGETS:
        raise InputError(f"a project's target is one of {', '.join(TARGETS)}")
    units = find_units(Path(path), flags)
    with workers.cluster(cluster, jobs) if cluster else workers.local(jobs or cores()) as pool:
        runner = Runner(pool, timeout, progress or (lambda done, total: None))
        sources, unread = read_sources(units, pool, runner.progress)
        chosen = [
            Definition(source, function.symbol)
            for source in sources
            for function in source.functions.values()
            if function.in_main_file and (function.has_loop or port)
        ]
        work = list(zip(chosen, find_links(sources, chosen, runner), strict=True))
        results = runner.run(
            [
                Job(own.source, own.symbol, partial(actions.lift, links.pieces))
                for own, links in work
            ]
        )
        findings = [_finding(*each, result) for each, result in zip(work, results, strict=True)]
        if to:
            wanted = {
                at: Job(
                    own.source, own.symbol, partial(actions.translate, pieces, result, to, port)
                )
                for at, ((own, links), result) in enumerate(zip(work, results, strict=True))
                if isinstance(result, bytes) and findings[at].status is Status.LIFTED
                for pieces in [links.pieces if findings[at].follows else ()]
            }
            for at, result in zip(wanted, runner.run(list(wanted.values())), strict=True):
                findings[at] = replace(findings[at], translation=_translation(result))
    # A build may compile one file several times, to the same effect.
    distinct = {(f.file, f.line, f.name, f.einsum, f.preconditions, f.reason): f for f in findings}
    return Scan(tuple(distinct.values()), tuple(unread), to)


def _finding(own: Definition, links: Links, result: bytes | Failure) -> Finding:
    if isinstance(result, Failure):
        at = own.function.position
        reason = f"{at}: {result.reason}"
        finding = Finding(own.function.name, at.file, at.line, Status.REFUSED, reason)
    else:
        finding = pickle.loads(result)
    callees = () if finding.unfollowed else links.callees
    functions = (each.function for each in callees)
    return replace(
        finding,
        last_line=own.source.symbols[own.symbol].last_line,
        follows=tuple(Callee(f.name, f.position.file, f.position.line) for f in functions),
        unfollowed=(*finding.unfollowed, *links.doubts),
        units=tuple(dict.fromkeys(each.source.unit for each in (own, *callees))),
    )


def _translation(result: bytes | Failure) -> Translation:
    if isinstance(result, Failure):
        return Translation(None, problem=result.reason)
    translation: Translation = pickle.loads(result)
    return translation
