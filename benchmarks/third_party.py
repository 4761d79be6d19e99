"""Lift unmodified libraries, and run each lifted function beside gcc's build of the original.

    python benchmarks/third_party.py [cmsis] [volk] [darknet] [gsl]

A function counts if its library's file defines it, its own body has a loop, and it loads, stores or
computes a floating-point value. Of VOLK, only the generic kernels count.
"""

import argparse
import collections
import re
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from konrul import Status, Strategy, export, guess
from konrul.bench.arguments import Arguments
from konrul.bench.runners import compiled, emitted
from konrul.containment import Failure, cores, run_contained
from konrul.einsum.expr import Storage
from konrul.errors import Refusal
from konrul.frontend.source import choose, read_kernels
from konrul.lifting import lift_kernel
from konrul.project.reasons import kind_of
from konrul.summary.summary import summarise
from konrul.verify.trials import Recipe, Trials
from libraries import LIBRARIES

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


def arguments_of(trial):
    """A trial's input as arrays, unless it reaches before the start of one."""
    machine, arrays = trial.input.machine(), {}
    for array in trial.input.pools:
        used = trial.used[array.name]
        if any(at < 0 for element in used for at in element):
            return None
        axes = range(2 if array.storage is Storage.ROWS else 1)
        shape = [
            2 * (max((element[axis] for element in used), default=0) // 2 + 2) for axis in axes
        ]
        values = [machine.data[array.name].first(element) for element in np.ndindex(*shape)]
        data = np.array(values, array.type.dtype).reshape(shape)
        is_complex = array.storage is Storage.COMPLEX
        arrays[array.name] = data.view(f"complex{2 * array.type.bits}") if is_complex else data
    scalars = {scalar.name: value for scalar, value in trial.input.scalars.items()}
    present = {name: data for name, data in arrays.items() if name not in trial.input.null}
    return Arguments(scalars, present, trial.input.null)


def agree(original, lifted, arguments):
    outcomes = []
    for runner in (original, lifted):
        own = arguments.copy()
        outcomes.append([runner(own)() or 0, *own.arrays.values()])
    pairs = zip(*outcomes, strict=True)
    return all(np.allclose(got, want, rtol=1e-4, atol=1e-5, equal_nan=True) for want, got in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("libraries", nargs="*", default=list(LIBRARIES), metavar="LIBRARY")
    parser.add_argument("--only", default="", help="a regular expression for functions' names")
    options = parser.parse_args()
    guess.prepare()
    reasons, totals = collections.defaultdict(list), np.zeros(5, int)
    print("| library | functions | lifted whole | run beside gcc | calls | disagreements |")
    print("|---|--:|--:|--:|--:|--:|")
    for library in (LIBRARIES[name]() for name in options.libraries):
        kernels = [
            k for file in library.files for k in choose(read_kernels(file, (), library.flags), ())
        ]
        kernels = [
            k
            for k in kernels
            if re.search(options.only, k.name) and (library.name != "VOLK" or "generic" in k.name)
        ]
        row = np.zeros(5, int)
        for number, outcome in run_contained(
            [partial(measure, k, library.flags) for k in kernels], 120, cores()
        ):
            outcome = Outcome(outcome.reason) if isinstance(outcome, Failure) else outcome
            if outcome:
                row += [
                    1,
                    not outcome.reason,
                    outcome.calls > 0,
                    outcome.calls,
                    outcome.disagreements,
                ]
                if outcome.reason or outcome.disagreements:
                    reasons[kind_of(outcome.reason or "DISAGREES")].append(kernels[number].name)
        totals += row
        print(f"| {library.name} | {' | '.join(map(str, row))} |", flush=True)
    print(f"| all | {' | '.join(map(str, totals))} |\n\n{totals[1] / totals[0]:.1%} lifted whole\n")
    for reason, names in sorted(reasons.items(), key=lambda group: -len(group[1])):
        print(f"{len(names):4}  {reason}: {', '.join(sorted(names)[:6])}")
    return int(totals[4] > 0)


if __name__ == "__main__":
    sys.exit(main())
