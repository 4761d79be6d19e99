"""From files to groups and near misses. Each step that could crash or hang is contained."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from konrul.errors import InputError
from konrul.similar.behaviour import sobol
from konrul.similar.groups import find_groups
from konrul.similar.near import find_near_misses
from konrul.similar.profile import Profile, profile
from konrul.similar.results import Similarities, Skipped
from konrul.similar.runner import Progress, Runner
from konrul.similar.sameness import as_leader
from konrul.similar.sources import read_sources
from konrul.summary import smt

WITHIN = 0.25
TIMEOUT = 30.0


def find_similar(
    *paths: str | PathLike[str],
    flags: Sequence[str] = (),
    within: float = WITHIN,
    timeout: float = TIMEOUT,
    progress: Progress | None = None,
) -> Similarities:
    """Compare every function with a loop in these files and folders.

    `within` is the largest distance of a near miss, and `timeout` is in seconds for each function
    and each comparison. `progress` is told how many jobs of the current step are done, and of how
    many. Bad input raises `InputError`.
    """
    if isinstance(flags, str):
        raise InputError("flags are a list of strings")
    if not timeout > 0:
        raise InputError("the timeout must be a positive number of seconds")
    if not 0 <= within <= 1:
        raise InputError("the distance of a near miss must be from 0 to 1")
    kernels, skipped = read_sources(list(map(Path, paths)), flags)
    smt.prepare()
    sobol()  # the workers inherit both
    runner, profiles = Runner(timeout, progress), []
    outcomes = runner.run([partial(profile, kernel) for kernel in kernels])
    for kernel, outcome in zip(kernels, outcomes, strict=True):
        if isinstance(outcome, Profile):
            profiles.append(outcome)
        elif isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            where = kernel.position
            skipped.append(Skipped(where.file, kernel.name, f"{where}: {outcome.reason}"))
    groups, unfinished = find_groups(profiles, runner)
    return Similarities(
        len(profiles),
        tuple((as_leader(group.leader), *group.others) for group in groups if group.others),
        tuple(find_near_misses([group.leader for group in groups], within, runner)),
        (*skipped, *unfinished),
    )
