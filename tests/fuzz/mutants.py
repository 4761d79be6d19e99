"""Mutation testing of the proof alone: it must reject whatever a concrete run tells apart."""

from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from random import Random

from fuzz.batch import OutOfTime, Tally, kernels_of, last_error, limited
from fuzz.calls import draw_calls, moods_for
from fuzz.mutations import mutate_c, mutate_einsum
from fuzz.native import Library, UndefinedError, compiling
from fuzz.reference import TOLERANCE, ExcludedError, interpret, keeps_order
from fuzz.source import Source
from konrul.einsum.bind import bind
from konrul.einsum.parser import parse
from konrul.einsum.program import Program
from konrul.einsum.text import show
from konrul.errors import InputError, Refusal
from konrul.subject import Subject
from konrul.summary.summary import summarise
from konrul.verify.moves import factors_inward
from konrul.verify.proof import prove

_CALLS = 18


@dataclass(frozen=True)
class Pair:
    source: Source
    einsum: str
    program: Program
    conditions: tuple = ()  # under which the pair that it came from was proved


def challenge(sources, each=3, seconds=20, prover=prove):
    """Try `each` mutants of the C, and as many of the einsum, for every source that lifts."""
    tally, trees, mutants = Tally(), {}, []
    with kernels_of(sources) as (_, kernels):
        for source in sources:
            with _watched(tally, source.text, seconds):
                subject = Subject(kernels[source.name])
                trees[source] = subject.verifier.summary.tree
                if pair := _verified(source, subject, trees[source], tally):
                    mutants += _einsum_mutants(pair, subject.scope, each)
                    mutants += _c_mutants(pair, each)
    valid = compiling(list(dict.fromkeys(mutant.source for mutant in mutants)))
    library = Library(valid)
    with kernels_of(valid) as (_, kernels):
        for mutant in (mutant for mutant in mutants if mutant.source in valid):
            with _watched(tally, f"{mutant.source.text}\n{mutant.einsum}", seconds):
                tree = trees.get(mutant.source)
                with suppress(Refusal):
                    tree = tree or summarise(kernels[mutant.source.name].listing).tree
                _judge(mutant, tree, library, prover, tally)
    return tally


@contextmanager
def _watched(tally, subject, seconds):
    try:
        with limited(seconds):
            yield
    except Refusal:
        pass
    except OutOfTime:
        tally.counts["out of time"] += 1
    except Exception:
        tally.fault("crash", subject, last_error())


def _verified(source, subject, tree, tally):
    """The lift, read back from its printed text, which must prove as the lift itself does."""
    if not subject.outline.body:
        return None
    prove(tree, subject.outline)
    einsum = "\n".join(show(subject.outline, subject.scope))
    try:
        program = bind(parse(einsum), subject.scope)
        conditions = prove(tree, program)
    except (InputError, Refusal) as error:
        tally.fault("not read back", f"{source.text}\n{einsum}", str(error))
        return None
    tally.counts["verified pairs"] += 1
    return Pair(source, einsum, program, conditions)


def _einsum_mutants(pair, scope, count):
    chance = Random(pair.source.text)
    for text in dict.fromkeys(mutate_einsum(pair.einsum, chance) for _ in range(count)):
        with suppress(InputError):
            if (program := bind(parse(text), scope)) != pair.program:
                yield replace(pair, einsum=text, program=program)


def _c_mutants(pair, count):
    chance = Random(pair.source.text)
    changed = dict.fromkeys(mutate_c(pair.source, chance) for _ in range(count))
    for number, source in enumerate(each for each in changed if each != pair.source):
        yield replace(pair, source=source.named(f"{source.name}_{number}"))


def _judge(mutant, tree, library, prover, tally):
    proofs = {}
    for rewrite in (None, factors_inward) if tree else ():
        with suppress(Refusal):
            proofs[rewrite] = prover(tree, mutant.program, rewrite)
    # An accepted mutant is held to its own proof's preconditions, and gets many more calls.
    if proofs:
        rewrite, conditions = next(iter(proofs.items()))
        story = _tell_apart(mutant, conditions, library, 4 * _CALLS, finite=rewrite is not None)
    else:
        story = _tell_apart(mutant, mutant.conditions, library, _CALLS, finite=False)
    tally.counts.update(mutants=1, accepted=bool(proofs), distinguishable=bool(story))
    if story and proofs:
        tally.fault("falsely accepted", f"{mutant.source.text}\n{mutant.einsum}", story)


def _tell_apart(mutant, conditions, library, count, finite):
    source, exact = mutant.source, keeps_order(mutant.program)
    moods = ("plain",) if finite else moods_for(source, exact)
    for call in draw_calls(source, Random(source.text), count, moods, overlap=False):
        with suppress(UndefinedError, ExcludedError):
            expected = library.run(source, call)
            found = interpret(mutant.program, source, call, conditions)
            if difference := found.difference(expected, 0 if exact else TOLERANCE):
                return f"{difference}\n    {call}"
    return None
