"""Running many small jobs in containment."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from konrul.containment import Failure, cores, run_contained

_BATCH = 12  # starting a process costs about as much as a job

T = TypeVar("T")
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Runner:
    timeout: float
    progress: Progress | None

    def run(self, jobs: Sequence[Callable[[], T]]) -> list[T | Failure]:
        """Jobs share a process. If it fails, each of them runs again in one of its own."""
        size = min(_BATCH, len(jobs) // (4 * cores()) + 1)
        batches = [range(len(jobs))[at : at + size] for at in range(0, len(jobs), size)]
        done: dict[int, T | Failure] = {}
        while batches:
            work = [partial(_all, [jobs[number] for number in batch]) for batch in batches]
            again: list[range] = []
            for at, outcome in run_contained(work, self.timeout, cores()):
                if not isinstance(outcome, Failure):
                    done.update(zip(batches[at], outcome, strict=True))
                elif len(batches[at]) == 1:
                    done[batches[at].start] = outcome
                else:
                    again += (range(number, number + 1) for number in batches[at])
                if self.progress:
                    self.progress(len(done), len(jobs))
            batches = again
        return [done[number] for number in range(len(jobs))]


def _all(jobs: Sequence[Callable[[], T]]) -> list[T]:
    return [job() for job in jobs]
