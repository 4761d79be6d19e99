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
from konrul.project.calls import Definition, Links, find_links, own_mathematics
from konrul.project.jobs import Runner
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
        if plain := [f"-fno-builtin-{name}" for name in own_mathematics(sources)]:
            units = [replace(unit, flags=(*unit.flags, *plain)) for unit in units]
            sources, unread = read_sources(units, pool, runner.progress)
        chosen = [
            Definition(source, function.symbol)
            for source in sources
            for function in source.functions.values()
            if function.in_main_file and (function.has_loop or port)
        ]
        findings = _examine(chosen, find_links(sources, chosen, runner), runner, to, port)
    # A build may compile one file several times, to the same effect.
    distinct = {(f.file, f.line, f.name, f.einsum, f.preconditions, f.reason): f for f in findings}
    return Scan(tuple(distinct.values()), tuple(unread), to)


def _examine(
    chosen: Sequence[Definition], links: Sequence[Links], runner: Runner, to: str | None, port: bool
) -> list[Finding]:
    """Translating is a step of its own, so that another target finds the lifts in the cache."""
    lifts = (partial(actions.lift, each.pieces) for each in links)
    results = runner.run(list(map(Definition.job, chosen, lifts)))
    findings = list(map(_finding, chosen, links, results))
    wanted = {}
    for at, (finding, result) in enumerate(zip(findings, results, strict=True)):
        if to and finding.status is Status.LIFTED and isinstance(result, bytes):
            pieces = links[at].pieces if finding.follows else ()
            wanted[at] = chosen[at].job(partial(actions.translate, pieces, result, to, port))
    for at, result in zip(wanted, runner.run(list(wanted.values())), strict=True):
        findings[at] = replace(findings[at], translation=_translation(result))
    return findings


def _finding(own: Definition, links: Links, result: bytes | Failure) -> Finding:
    finding = _refused(own, result.reason) if isinstance(result, Failure) else pickle.loads(result)
    callees = () if finding.unfollowed else links.callees
    if lost := set(links.essential) - {each.symbol for each in callees}:
        reason = f"it may call the project's own {min(lost)}, which cannot be followed"
        finding = replace(_refused(own, reason), unfollowed=finding.unfollowed)
    functions = (each.function for each in callees)
    return replace(
        finding,
        last_line=own.source.symbols[own.symbol].last_line,
        follows=tuple(Callee(f.name, f.position.file, f.position.line) for f in functions),
        unfollowed=(*finding.unfollowed, *links.doubts),
        units=tuple(dict.fromkeys(each.source.unit for each in (own, *callees))),
    )


def _refused(own: Definition, reason: str) -> Finding:
    at = own.function.position
    return Finding(own.function.name, at.file, at.line, Status.REFUSED, f"{at}: {reason}")


def _translation(result: bytes | Failure) -> Translation:
    if isinstance(result, Failure):
        return Translation(None, problem=result.reason)
    translation: Translation = pickle.loads(result)
    return translation
