"""The paper's experiments on lifting, for each strategy.

    python benchmarks/strategies.py benchmarks/kernels/core [--strategy edit ...]

A kernel is the function that its file's `//! lift:` line names, and its category is the first word
of the file's name. One counts as `by behaviour` if the search did not reach some statement of it,
which was then taken from the loop summary.
"""

import argparse
import shlex
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import konrul
from konrul import guess
from konrul.einsum.parser import parse
from konrul.einsum.syntax import Equation, Tensor, subterms
from konrul.frontend.source import choose, read_kernels
from konrul.results import Lift, Status, Strategy
from konrul.subject import Subject
from rich.console import Console
from rich.progress import track

KEYS = ("//! lift", "//! either", "//! flags")
BUDGETS = (1, 2, 5, 10, 50, 1000)


@dataclass(frozen=True)
class Run:
    path: Path
    lift: Lift

    @property
    def category(self) -> str:
        return self.path.stem.partition("_")[0]

    @property
    def lifted(self) -> bool:
        return self.lift.status is Status.LIFTED

    @property
    def searched(self) -> bool:
        return self.lifted and all(step.origin != "behaviour" for step in self.lift.steps)

    @property
    def tested(self) -> int:
        return sum(step.accepted is not None for step in self.lift.steps)

    @property
    def rank(self) -> int:
        """That of its largest tensor."""
        lines = (line for line in parse("\n".join(self.lift.einsum)) if isinstance(line, Equation))
        terms = (t for line in lines for side in (line.target, line.value) for t in subterms(side))
        return max((len(t.subscripts) for t in terms if isinstance(t, Tensor)), default=0)


Results = Mapping[str, Sequence[Run]]
Row = tuple[str, Callable[[Sequence[Run]], object]]


def name_and_flags(path: Path) -> tuple[str, list[str]]:
    lines = (line.partition(":") for line in path.read_text().splitlines())
    header = {key[4:]: shlex.split(rest) for key, _, rest in lines if key in KEYS}
    return (header.get("lift") or header["either"])[0], header.get("flags", [])


def lift(path: Path, strategy: str) -> Run:
    name, flags = name_and_flags(path)
    return Run(
        path, konrul.lift(path, functions=[name], flags=flags, strategy=strategy).functions[0]
    )


def guess_milliseconds(path: Path) -> float:
    """Processor time for one guess, with the model loaded."""
    name, flags = name_and_flags(path)
    kernel = choose(read_kernels(path, [name], flags), [name])[0]
    scope = Subject(kernel).scope
    guess.prepare()
    return 1e3 * timeit.timeit(
        lambda: guess.guess(kernel, scope), timer=time.process_time, number=1
    )


def mean(values: Iterable[float], digits: int = 2) -> str:
    values = list(values)
    return f"{statistics.fmean(values):.{digits}f}" if values else "-"


def count(test: Callable[[Run], bool]) -> Callable[[Sequence[Run]], int]:
    return lambda runs: sum(map(test, runs))


def over_lifted(measure: Callable[[Run], float], digits: int = 2) -> Callable[[Sequence[Run]], str]:
    return lambda runs: mean((measure(run) for run in runs if run.lifted), digits)


def perfect_scores(runs: Sequence[Run]) -> str:
    steps = [step for run in runs for step in run.lift.steps if step.similarity == (1, 1, 1)]
    return f"{sum(bool(step.accepted) for step in steps)} of {len(steps)}" if steps else "-"


def summary() -> list[Row]:
    def search_seconds(run: Run) -> float:
        return run.lift.seconds - run.lift.test_seconds - run.lift.proof_seconds

    return [
        ("lifted", count(lambda run: run.lifted)),
        ("of those, by behaviour", count(lambda run: run.lifted and not run.searched)),
        ("candidates explored, mean", over_lifted(lambda run: run.lift.candidates)),
        ("candidates tested, mean", over_lifted(lambda run: run.tested)),
        ("scores of 1 that were right", perfect_scores),
        ("analysis and search, mean ms", over_lifted(lambda run: 1e3 * search_seconds(run), 0)),
        ("testing, mean ms", over_lifted(lambda run: 1e3 * run.lift.test_seconds, 0)),
        ("verification, mean ms", over_lifted(lambda run: 1e3 * run.lift.proof_seconds, 0)),
    ]


def by_budget() -> list[Row]:
    def row(budget: int) -> Row:
        return f"at most {budget}", count(lambda r: r.searched and r.lift.candidates <= budget)

    return list(map(row, BUDGETS))


def by_group(groups: Mapping[Path, object], cell: Callable[[Sequence[Run]], object]) -> list[Row]:
    def row(group: object) -> Row:
        paths = [path for path in groups if groups[path] == group]
        return f"{group} ({len(paths)})", lambda runs: cell([r for r in runs if r.path in paths])

    return list(map(row, sorted(set(groups.values()), key=str)))


def effort(runs: Sequence[Run]) -> str:
    explored, tested = (
        over_lifted(lambda r: r.lift.candidates, 1),
        over_lifted(lambda r: r.tested, 1),
    )
    return f"{explored(runs)} / {tested(runs)}"


def show(title: str, rows: Sequence[Row], results: Results) -> None:
    print(f"| {title} | {' | '.join(f'`{name}`' for name in results)} |")
    print("|---" + "|--:" * len(results) + "|")
    for label, cell in rows:
        print(f"| {label} | {' | '.join(str(cell(runs)) for runs in results.values())} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--strategy", action="append", choices=list(map(str, Strategy)))
    options = parser.parse_args()
    paths, errors = sorted(options.folder.glob("*.c")), Console(stderr=True)
    if not paths:
        parser.error(f"{options.folder} has no C files")
    results = {
        name: [lift(path, name) for path in track(paths, name, console=errors, transient=True)]
        for name in options.strategy or map(str, Strategy)
    }
    every = [run for runs in results.values() for run in runs]
    categories = {run.path: run.category for run in every}
    ranks = {run.path: run.rank for run in every if run.lifted}
    searched = count(lambda run: run.searched)
    show(f"{len(paths)} kernels", summary(), results)
    show("found by search, by category", by_group(categories, searched), results)
    show("found by search, by rank", by_group(ranks, searched), results)
    show("found by search, by candidates", by_budget(), results)
    show("explored / tested, by category", by_group(categories, effort), results)
    times = [guess_milliseconds(path) for path in ranks]
    print(
        f"A guess takes {mean(times, 1)} ms on average, and {max(times, default=0):.0f} ms at most."
    )


if __name__ == "__main__":
    main()
