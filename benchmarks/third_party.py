"""Lift unmodified libraries, and run each lifted function beside gcc's build of the original.

    python benchmarks/third_party.py [cmsis] [volk] [darknet] [gsl]

A function counts if its library's file defines it, its own body has a loop, and it loads, stores or
computes a floating-point value. Of VOLK, only the generic kernels count.
"""

import argparse
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from figures import progress, table
from konrul import Status, Strategy, export, guess
from konrul.bench.runners import compiled, emitted
from konrul.containment import Failure, cores, run_contained
from konrul.crosscheck.samples import arguments_of
from konrul.errors import Refusal
from konrul.frontend.source import choose, read_kernels
from konrul.lifting import lift_kernel
from konrul.project.reasons import kind_of
from konrul.results import TIMEOUT
from konrul.summary.summary import summarise
from konrul.verify.trials import Recipe, Trials
from libraries import LIBRARIES

COMMONEST = 8  # of the reasons for refusal are listed
RECIPES = [Recipe((1, 2, 3)), Recipe((2, 3, 5)), Recipe((0, 1, 2)), Recipe((1, 4, 9))] * 2


@dataclass(frozen=True)
class Outcome:
    reason: str | None = None
    calls: int = 0
    disagreements: int = 0


def is_floating(kernel):
    try:
        instructions = [instruction for block in kernel.listing.blocks for instruction in block]
    except Refusal:
        return True
    kinds = {getattr(each, "type", None) for i in instructions for each in (i, *i.operands)}
    return bool(kinds & {"float", "double"})


def measure(kernel, flags):
    if not is_floating(kernel):
        return None
    lift = lift_kernel(kernel, Strategy.EDIT)
    if lift.status is not Status.LIFTED:
        return Outcome(lift.reason)
    program = lift.program
    try:
        lifted = emitted(program, export.emit([program], "numpy"), "numpy")
    except Refusal as refusal:
        return Outcome(refusal.reason)
    trials, chance = Trials(kernel, summarise(kernel.listing), program), Random(0)
    draws = (t for case in trials.cases for t in trials.draw(case, RECIPES, chance))
    calls = [call for trial in draws if (call := arguments_of(trial))]
    original = build(kernel, flags)
    return Outcome(None, len(calls), sum(not agree(original, lifted, call) for call in calls))


def build(kernel, flags):
    """Only this function, so that the rest of its library need not be linked."""
    path = Path(kernel.position.file)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "exports")
        script.write_text("{ global: konrul_exported; local: *; };")
        options = ["-O1", "-ffp-contract=off", "-ffunction-sections", f"-iquote{path.parent}"]
        options += ["-Wl,--gc-sections", f"-Wl,--version-script={script}", *flags]
        return compiled(kernel, path.read_bytes(), Path(folder, "original"), options)


def agree(original, lifted, arguments):
    outcomes = []
    for runner in (original, lifted):
        own = arguments.copy()
        outcomes.append([runner(own)() or 0, *own.arrays.values()])
    pairs = zip(*outcomes, strict=True)
    return all(np.allclose(got, want, rtol=1e-4, atol=1e-5, equal_nan=True) for want, got in pairs)


def outcomes_of(library, only, timeout):
    """The name and the outcome of each function that counts."""
    kernels = [
        kernel
        for file in progress(library.files, library.name)
        for kernel in choose(read_kernels(file, (), library.flags), ())
        if re.search(only, kernel.name) and (library.name != "VOLK" or "generic" in kernel.name)
    ]
    jobs = [partial(measure, kernel, library.flags) for kernel in kernels]
    return [
        (kernels[number].name, Outcome(outcome.reason) if isinstance(outcome, Failure) else outcome)
        for number, outcome in run_contained(jobs, timeout, cores())
        if outcome
    ]


def row(name, named):
    outcomes = [outcome for _, outcome in named]
    lifted = sum(not outcome.reason for outcome in outcomes)
    return [
        name,
        len(outcomes),
        f"{lifted} ({lifted / max(len(outcomes), 1):.0%})",
        sum(outcome.calls > 0 for outcome in outcomes),
        f"{sum(outcome.calls for outcome in outcomes):,}",
        sum(outcome.disagreements for outcome in outcomes),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES), metavar="LIBRARY")
    parser.add_argument("--only", default="", help="a regular expression for functions' names")
    parser.add_argument("--timeout", type=float, default=TIMEOUT, help="for each function")
    options = parser.parse_args()
    guess.prepare()
    libraries = (LIBRARIES[name]() for name in options.libraries)
    results = {each.name: outcomes_of(each, options.only, options.timeout) for each in libraries}
    every = sorted((pair for named in results.values() for pair in named), key=lambda pair: pair[0])
    table(
        ["library", "functions", "lifted whole", "run beside gcc", "calls", "disagreements"],
        [*(row(*result) for result in results.items()), row("all", every)],
    )
    if apart := [f"`{name}`" for name, outcome in every if outcome.disagreements]:
        print(f"The disagreements are in {', '.join(apart)}.\n")
    refused = [(kind_of(outcome.reason), name) for name, outcome in every if outcome.reason]
    counts, examples = Counter(kind for kind, _ in refused).most_common(), dict(reversed(refused))
    rows = [[kind.replace("|", "\\|"), f"`{examples[kind]}`", count] for kind, count in counts]
    if rare := counts[COMMONEST:]:
        rows[COMMONEST:] = [[f"{len(rare)} other reasons", "", sum(count for _, count in rare)]]
    if rows:
        table(["reason", "example", "refusals"], rows, left=2)


if __name__ == "__main__":
    main()
