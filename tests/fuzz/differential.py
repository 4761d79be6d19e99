"""Lifting kernels, and running each lift beside gcc's build in every target."""

from contextlib import suppress
from functools import partial
from random import Random

from fuzz.batch import OutOfTime, Tally, kernels_of, last_error, limited
from fuzz.calls import draw_calls, moods_for
from fuzz.native import BuildError, Library, UndefinedError
from fuzz.reference import TOLERANCE, ExcludedError, interpret, keeps_order
from fuzz.targets import TARGETS, PreconditionError, c_runner, python_runner
from konrul.containment import Failure, run_contained
from konrul.errors import Refusal
from konrul.lifting import lift_kernel
from konrul.results import Status, Strategy
from konrul.summary import smt

_LIFTS_A_PROCESS = 10


def lift(kernel):
    return lift_kernel(kernel, Strategy.NO_GUESS)


def compare(sources, targets=TARGETS, calls=12, seconds=20, lifter=lift):
    """`seconds` is the time that one lift may take."""
    tally = Tally()
    tally.counts["kernels"] = len(sources)
    with kernels_of(sources) as (path, kernels):
        smt.prepare()
        lifts, job = {}, partial(_lifted, kernels=kernels, lifter=lifter, seconds=seconds)
        for at in range(0, len(sources), _LIFTS_A_PROCESS):
            for part, found in _contained(sources[at : at + _LIFTS_A_PROCESS], job, seconds):
                tally.add(part)
                lifts |= found
        tally.counts["lifted"] = len(lifts)
        pairs = {source: (kernels[source.name], each.program) for source, each in lifts.items()}
        in_c = _in_c(path, sources, pairs, tally) if "c" in targets else {}
    original = Library(list(lifts))
    for source, each in lifts.items():
        runners = {"c": in_c[source]} if source in in_c else {}
        for target in (t for t in targets if t != "c"):
            try:
                runners[target] = python_runner(each.program, target)
            except Refusal:
                tally.counts[f"refused by {target}"] += 1
            except Exception:
                tally.fault("crash", source.text, f"emitting {target}: {last_error()}")
        _run(source, each, original, runners, calls, tally)
    return tally


def _lifted(sources, kernels, lifter, seconds):
    tally, lifts = Tally(), {}
    for source in sources:
        try:
            with limited(seconds):
                result = lifter(kernels[source.name])
        except OutOfTime:
            tally.counts["out of time"] += 1
        except Exception:
            tally.fault("crash", source.text, f"lifting: {last_error()}")
        else:
            if result.status is Status.LIFTED:
                lifts[source] = result
            elif "in a test" in result.reason and "malloc(" in source.text:
                tally.counts["failed a test with a heap block"] += 1  # which it may never fill
            elif "in a test" in result.reason:  # the summary itself was wrong
                tally.fault("caught by a test", source.text, result.reason)
    return tally, lifts


def _contained(sources, job, seconds):
    """Lifting runs the kernel, which may overrun its own heap. That is a refusal, as in `lift`."""
    ((_, outcome),) = run_contained([partial(job, sources)], 30 + seconds * len(sources), 1)
    if not isinstance(outcome, Failure):
        return [outcome]
    if len(sources) == 1:
        tally = Tally()
        if "alloc(" in sources[0].text and "crashed" in outcome.reason:
            tally.counts["crashed with a heap block"] += 1
        else:
            tally.fault("crash", sources[0].text, f"lifting: {outcome.reason}")
        return [(tally, {})]
    return [each for source in sources for each in _contained([source], job, seconds)]


def _in_c(path, sources, pairs, tally):
    """A runner for each source. A batch that fails is halved, to find the kernel at fault."""
    try:
        return dict.fromkeys(pairs, c_runner(path, sources, list(pairs.values()))) if pairs else {}
    except Exception as error:
        if len(pairs) > 1:
            halves = (dict(list(pairs.items())[at::2]) for at in (0, 1))
            return _in_c(path, sources, next(halves), tally) | _in_c(
                path, sources, next(halves), tally
            )
        if isinstance(error, Refusal):
            tally.counts["refused by c"] += 1
        else:
            detail = str(error)[:500] if isinstance(error, BuildError) else last_error()
            tally.fault("crash", next(iter(pairs)).text, f"emitting c: {detail}")
        return {}


def _run(source, lifted, original, runners, count, tally):
    exact, compared = keeps_order(lifted.program), False
    tolerance = 0 if exact else TOLERANCE
    for call in draw_calls(source, Random(source.text), count, moods_for(source, exact)):
        try:
            expected = original.run(source, call)
        except UndefinedError:
            tally.counts["calls undefined"] += 1
            continue
        for target, run in list(runners.items()):
            try:
                with limited(5):
                    kind, detail = "wrong", run(source, call).difference(expected, tolerance)
            except PreconditionError:
                tally.counts["calls turned down"] += 1
                continue
            except (Exception, OutOfTime):
                kind, detail = "crash", last_error()
            tally.counts["calls compared"] += 1
            compared = True
            if detail:
                del runners[target]
                reference = "cannot say"
                with suppress(ExcludedError):
                    outcome = interpret(lifted.program, source, call, lifted.program.preconditions)
                    reference = outcome.difference(expected, tolerance) or "agrees with the C"
                story = [
                    f"{target}: {detail}",
                    f"interpreter: {reference}",
                    str(call),
                    *lifted.einsum,
                ]
                tally.fault(kind, source.text, "\n    ".join(story))
    tally.counts["lifted and compared"] += compared
