"""The paper's experiments on lifting, for each strategy.

    python benchmarks/strategies.py [GROUP] [--strategy edit ...] [--every N]

A kernel's category is the first word of its file's name. One counts as `by behaviour` if the search
did not reach some statement of it, which was then taken from the loop summary.
"""

import argparse
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from corpus import Kernel, kernels
from figures import QUOTED, chart, progress, table
from konrul import guess
from konrul.einsum.parser import parse
from konrul.einsum.syntax import Equation, Tensor, subterms
from konrul.results import Lift, Status, Strategy
from konrul.subject import Subject

BUDGETS = (1, 2, 5, 10, 50, 1000)
# Section V.B of Magalhães et al.: how many of their 81 kernels need at most this many candidates.
PAPER_KERNELS, PAPER_FOUND = 81, {5: 30, 11: 50, 39: 78, 93: 79}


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


def guess_milliseconds(source: Kernel) -> float:
    """Processor time for one guess, with the model loaded."""
    kernel = source.read()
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
    cells = ([label, *map(cell, results.values())] for label, cell in rows)
    table([title, *(f"`{name}`" for name in results)], cells)


def draw(results: Results) -> None:
    with chart("candidates", "Kernels found by search, by the candidates explored") as axes:
        for (name, runs), style in zip(results.items(), ["-", "--", ":", "-."], strict=False):
            spent = [run.lift.candidates for run in runs if run.searched]
            budgets = sorted({1, *spent, BUDGETS[-1]})
            shares = [100 * sum(n <= budget for n in spent) / len(runs) for budget in budgets]
            axes.step(budgets, shares, style, where="post", label=name)
        shares = [100 * found / PAPER_KERNELS for found in PAPER_FOUND.values()]
        axes.plot(list(PAPER_FOUND), shares, "o", color="0.6", label=QUOTED)
        axes.set(xscale="log", xlabel="candidates, at most", ylabel="kernels found by search, %")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("group", nargs="?", default="core")
    parser.add_argument("--every", type=int, default=1, help="take every Nth kernel")
    parser.add_argument("--strategy", action="append", choices=list(map(str, Strategy)))
    options = parser.parse_args()
    chosen = kernels(options.group)[:: options.every]
    if not chosen:
        parser.error("there are no such kernels")
    results = {
        name: [Run(k.path, k.lift(strategy=name)) for k in progress(chosen, name)]
        for name in options.strategy or map(str, Strategy)
    }
    every = [run for runs in results.values() for run in runs]
    categories = {run.path: run.category for run in every}
    ranks = {run.path: run.rank for run in every if run.lifted}
    searched = count(lambda run: run.searched)
    show(f"{len(chosen)} kernels", summary(), results)
    draw(results)
    show("found by search, by category", by_group(categories, searched), results)
    show("found by search, by rank", by_group(ranks, searched), results)
    show("found by search, by candidates", by_budget(), results)
    show("explored / tested, by category", by_group(categories, effort), results)
    times = [guess_milliseconds(kernel) for kernel in chosen if kernel.path in ranks]
    print(
        f"A guess takes {mean(times, 1)} ms on average, and {max(times, default=0):.0f} ms at most."
    )


if __name__ == "__main__":
    main()
