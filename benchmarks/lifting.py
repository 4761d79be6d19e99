"""How many of the kernels lift, how long that takes, and how much memory it needs.

python benchmarks/lifting.py [GROUP]... [--every N]
"""

import argparse
import statistics
import sys
import time
from dataclasses import dataclass

from corpus import kernels
from figures import KONRUL, QUOTED, chart, cold, progress, table

GROUPS = ["core", "beyond", "fields/first", "fields/second"]
# Sections V.A to V.C of Magalhães et al., on their 81 kernels and their machine.
PAPER_LIFTED, PAPER_KERNELS, PAPER_SECONDS, PAPER_CANDIDATES = 79, 81, 23, 11.2


@dataclass(frozen=True)
class Group:
    name: str
    commands: list
    seconds: list
    lifts: list

    @property
    def lifted(self):
        return [lift for lift in self.lifts if lift.status == "lifted"]

    def column(self):
        return [
            f"{len(self.lifted)} of {len(self.lifts)}",
            mean_and_most([command.seconds for command in self.commands]),
            mean_and_most(self.seconds),
            f"{max(command.megabytes for command in self.commands):.0f} MB",
            f"{statistics.mean([lift.candidates for lift in self.lifted] or [0]):.1f}",
            sum(all(step.origin != "behaviour" for step in lift.steps) for lift in self.lifted),
        ]


def mean_and_most(seconds):
    return f"{statistics.mean(seconds):.2f} s, {max(seconds):.2f} s"


def command(kernel):
    done = cold(
        KONRUL, "lift", kernel.path, "-f", kernel.function, "--to=torch", "--", *kernel.flags
    )
    if done.status not in ((0,) if kernel.must_lift else (0, 1)):
        sys.exit(f"{kernel.path}: konrul lift ended with {done.status}\n{done.errors}")
    return done


def warm(kernel):
    start = time.perf_counter()
    lift = kernel.lift(to="torch")
    return time.perf_counter() - start, lift


def draw(groups):
    names = [*(group.name for group in groups), QUOTED]
    counts = [*((len(g.lifted), len(g.lifts)) for g in groups), (PAPER_LIFTED, PAPER_KERNELS)]
    with chart("lifting", "Coverage and lifting time", 2) as (coverage, times):
        shares = [100 * lifted / total for lifted, total in counts]
        bars = coverage.barh(names, shares, color=["C0"] * len(groups) + ["0.7"])
        coverage.bar_label(bars, [f"{lifted} of {total}" for lifted, total in counts], padding=3)
        coverage.set(xlabel="kernels lifted, %", xlim=(0, 120), xticks=range(0, 101, 25))
        coverage.invert_yaxis()
        for at, group in enumerate(groups):
            seconds = [command.seconds for command in group.commands]
            times.plot(seconds, [at] * len(seconds), "C0|", markersize=12, alpha=0.5)
        times.plot(PAPER_SECONDS, len(groups), "o", color="0.6")
        times.set(xscale="log", xlabel="seconds for each command; the paper's mean", yticks=[])
        times.set(xlim=(0.1, 100), ylim=coverage.get_ylim())
        times.xaxis.set_major_formatter("{x:g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("groups", nargs="*", default=GROUPS, metavar="GROUP")
    parser.add_argument("--every", type=int, default=1, help="take every Nth kernel")
    options = parser.parse_args()
    chosen = {g: [k for k in kernels(g) if k.runs_here][:: options.every] for g in options.groups}
    chosen = {name: some for name, some in chosen.items() if some}
    if not chosen:
        parser.error("there are no such kernels")
    # These go first, since a child's memory is counted from its parent's.
    commands = {g: list(map(command, progress(some, f"{g}, cold"))) for g, some in chosen.items()}
    groups = []
    for name, some in chosen.items():
        warm(some[0])
        seconds, lifts = zip(*map(warm, progress(some, f"{name}, warm")), strict=True)
        groups.append(Group(name, commands[name], seconds, lifts))
    labels, paper = zip(
        ("lifted and verified", f"{PAPER_LIFTED} of {PAPER_KERNELS}"),
        ("cold command, mean and most", f"mean {PAPER_SECONDS} s"),
        ("warm, mean and most", ""),
        ("memory, most", ""),
        ("candidates, mean", PAPER_CANDIDATES),
        ("reached by guess and edits alone", PAPER_LIFTED),
        strict=True,
    )
    rows = zip(labels, *(group.column() for group in groups), paper, strict=True)
    table(["", *(f"`{group.name}`" for group in groups), QUOTED], rows)
    draw(groups)


if __name__ == "__main__":
    main()
