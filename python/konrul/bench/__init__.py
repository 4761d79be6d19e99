"""Timing lifted code beside the original, on the same data."""

from __future__ import annotations

import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from konrul import api, export
from konrul.bench.arguments import choose
from konrul.bench.runners import ORIGINAL, REWRITTEN, Runner, compiled, emitted
from konrul.crosscheck.calling import Arguments
from konrul.einsum.types import Number
from konrul.errors import InputError, Refusal
from konrul.export.plan.traverse import require_plain_memory
from konrul.frontend.source import choose as choose_kernels
from konrul.frontend.source import read_kernels
from konrul.rewriting import Rewriter

TARGETS = ("c", "numpy", "torch")
PATIENCE = 0.2  # seconds of runs, after which three are enough
REST = 0.1  # seconds, for the last contender's threads to stop spinning


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: tuple[float, ...]
    agrees: bool = True

    @property
    def best(self) -> float:
        return min(self.seconds)

    @property
    def spread(self) -> float:
        """How far the median run is above the best, as a fraction of it."""
        return statistics.median(self.seconds) / self.best - 1


@dataclass(frozen=True)
class Comparison:
    settings: Mapping[str, Number]
    original: Timing
    targets: tuple[Timing, ...]


def bench(
    file: api.File,
    function: str,
    *,
    targets: Sequence[str] = TARGETS,
    settings: Mapping[str, Number] | None = None,
    flags: Sequence[str] = (),
) -> Comparison:
    """`settings` gives values to scalar arguments. Sizes that it leaves out are chosen large.

    Raises `Refusal` if the function does not lift, and `InputError` on bad input.
    """
    if unknown := set(targets) - set(TARGETS):
        raise InputError(f"cannot time {unknown.pop()}: choose from {', '.join(TARGETS)}")
    path, lift = Path(file), api.lift(file, functions=[function], flags=flags).functions[0]
    if (program := lift.program) is None:
        raise Refusal(lift.reason or "it does not lift")
    try:
        require_plain_memory(program)
    except Refusal as refusal:
        raise InputError(f"cannot time {function}: {refusal.reason}") from None
    kernel = choose_kernels(read_kernels(path, [function], flags), [function])[0]
    arguments = choose(program, settings or {})
    runners = {"numpy": emitted(program, export.emit([program], "numpy"), "numpy")}
    try:  # C would not notice if the arguments were unfit, but this does
        runners["numpy"](arguments.copy())()
    except ValueError as error:
        raise InputError(f"with {arguments}, {error}: give other values with --set") from None
    if "torch" in targets:
        runners["torch"] = emitted(program, export.emit([program], "torch"), "torch")
    with tempfile.TemporaryDirectory() as folder:
        source, options = path.read_bytes(), [f"-iquote{path.parent}", *flags]
        original = compiled(kernel, source, Path(folder, "original"), [*options, *ORIGINAL])
        if "c" in targets:
            source = (
                Rewriter(path, flags).rewrite([(kernel, program)]).encode(errors="surrogateescape")
            )
            runners["c"] = compiled(kernel, source, Path(folder, "lifted"), [*options, *REWRITTEN])
    baseline, *timings = compare(original, {name: runners[name] for name in targets}, arguments)
    return Comparison(arguments.scalars, baseline, tuple(timings))


def compare(original: Runner, others: Mapping[str, Runner], arguments: Arguments) -> list[Timing]:
    """The original's timing, and then each other's."""
    timings, expected = [], None
    for name, runner in {"original": original, **others}.items():
        own, seconds = arguments.copy(), list[float]()
        run = runner(own)
        time.sleep(REST)
        while len(seconds) < 3 or (len(seconds) < 15 and sum(seconds) < PATIENCE):
            own.restore(arguments)
            start = time.perf_counter()
            result = run()
            seconds.append(time.perf_counter() - start)
        outcome = [np.asarray(result or 0), *own.arrays.values()]
        expected = expected or outcome
        timings.append(Timing(name, tuple(seconds), all(map(_agree, expected, outcome))))
    return timings


def _agree(want: np.ndarray, got: np.ndarray) -> bool:
    """The margin is wide because a long sum, added one term at a time, drifts a long way."""
    if want.dtype.kind != "f":
        return np.array_equal(want, got)
    finite = np.abs(want[np.isfinite(want)])
    typical = float(finite.mean()) if finite.size else 0
    return np.allclose(got, want, rtol=2e-2, atol=2e-2 * typical, equal_nan=True)
