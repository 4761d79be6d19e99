"""Doing something to each of many functions: under limits, on all the workers, and only once."""

from __future__ import annotations

import hashlib
import os
import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from konrul.cache import entry_for
from konrul.containment import Failure, run_contained
from konrul.frontend.source import Kernel
from konrul.project.sources import Source, unpack
from konrul.project.workers import Progress, Workers, prepare

Action = Callable[[Kernel], object]

_COSTLY = 0.1  # of the time limit
_SHARES = 16  # of one file, for each worker. Each share costs a copy of the file's IR


@dataclass(frozen=True)
class Job:
    """The action is pickled, and its result depends on nothing but itself and the kernel."""

    source: Source
    symbol: str
    action: Action


class _Costly(Failure):
    """It computed for long, and is not tried again under the same limit.

    Any other failure is cheap to repeat, or came from a machine that gave it no time.
    """


@dataclass(frozen=True)
class Runner:
    workers: Workers
    timeout: float
    progress: Progress

    def run(self, jobs: Sequence[Job]) -> list[bytes | Failure]:
        """The pickled results."""
        keys = [(job.source.digest, job.symbol, _digest(job.action)) for job in jobs]
        results = {at: known for at, key in enumerate(keys) if (known := self._recall(key))}
        shares = self._shares(jobs, [at for at in range(len(jobs)) if at not in results])
        tasks = (
            partial(
                _run_share,
                jobs[share[0]].source.packed,
                [(jobs[at].symbol, jobs[at].action) for at in share],
                self.timeout,
            )
            for share in shares
        )
        for number, outcomes in self.workers.run(tasks):
            for place, at in enumerate(shares[number]):
                results[at] = outcomes if isinstance(outcomes, Failure) else outcomes[place]
                self._remember(keys[at], results[at])
            self.progress(len(results), len(jobs))
        return [results[at] for at in range(len(jobs))]

    def _recall(self, key: object) -> bytes | Failure | None:
        if (entry := entry_for(key)) and (result := entry.read()):
            return result
        if (entry := entry_for(key, self.timeout)) and (reason := entry.read()):
            return Failure(reason.decode())
        return None

    def _remember(self, key: object, result: bytes | Failure) -> None:
        if isinstance(result, bytes) and (entry := entry_for(key)):
            entry.write(result)
        elif isinstance(result, _Costly) and (entry := entry_for(key, self.timeout)):
            entry.write(result.reason.encode(errors="replace"))

    def _shares(self, jobs: Sequence[Job], wanted: Sequence[int]) -> list[list[int]]:
        """The longest functions come first, so that none is left to run alone at the end."""
        by_source = defaultdict(list)
        for at in wanted:
            by_source[jobs[at].source].append(at)
        most = _SHARES * self.workers.count
        shares = (
            numbers[first::most]
            for numbers in by_source.values()
            for first in range(min(most, len(numbers)))
        )
        return sorted(shares, key=lambda share: -sum(_lines(jobs[at]) for at in share))


def _lines(job: Job) -> int:
    return job.source.symbols[job.symbol].last_line - job.source.functions[job.symbol].position.line


def _digest(action: Action) -> bytes:
    return hashlib.sha256(pickle.dumps(action)).digest()


def _run_share(
    packed: bytes, work: Sequence[tuple[str, Action]], timeout: float
) -> list[bytes | Failure]:
    prepare()
    kernels = unpack(packed)
    return [_contained(partial(_pickled, action, kernels[s]), timeout) for s, action in work]


def _contained(job: Callable[[], bytes], timeout: float) -> bytes | Failure:
    before = os.times().children_user
    ((_, outcome),) = run_contained([job], timeout, 1)
    is_costly = os.times().children_user - before > timeout * _COSTLY
    return _Costly(outcome.reason) if is_costly and isinstance(outcome, Failure) else outcome


def _pickled(action: Action, kernel: Kernel) -> bytes:
    """Here, where the stack may grow deep enough for any program."""
    return pickle.dumps(action(kernel))
