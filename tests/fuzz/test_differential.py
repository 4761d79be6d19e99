"""The quick mode of differential testing. `benchmarks/soundness.py` has the long one."""

from dataclasses import replace
from random import Random

import pytest
from fuzz.calls import draw_calls
from fuzz.differential import compare, lift
from fuzz.kernels import batches, kernel
from fuzz.native import Library, UndefinedError
from fuzz.source import Source
from fuzz.targets import TARGETS
from konrul.einsum.bind import bind
from konrul.einsum.parser import parse
from konrul.subject import Subject


@pytest.mark.parametrize("first", [0, 50])
def test_every_lift_agrees_with_gcc(first):
    (sources,) = batches(first, 40)
    tally = compare(sources, seconds=1)
    assert not tally.faults, "\n\n".join(map(str, tally.faults))
    assert tally.counts["lifted and compared"] >= 20
    assert tally.counts["calls compared"] >= 5 * tally.counts["calls turned down"]


def test_a_seed_gives_one_kernel():
    assert kernel(7) == kernel(7) != kernel(8).named("f7")


_EACH = "for (int i = 0; i < n; i++)"
PLANTED = {
    "nan": (
        f"float *y, float *a, int n) {{ {_EACH} y[i] = a[i] > y[i] ? a[i] : y[i]; }}",
        "y[i] = fmax(a[i], y[i])",
    ),
    "order": (
        f"float *y, float *a, int n) {{ {_EACH} y[i] = y[i] + a[i] - a[i]; }}",
        "y[i] = y[i] + (a[i] - a[i])",
    ),
    "wrap": (
        f"u8 *y, u8 *a, int n) {{ {_EACH} y[i] = (u8)(a[i] + y[i]) / 2; }}",
        "y[i] = (a[i] + y[i]) / 2",
    ),
    "large": (f"int *y, int *a, int n) {{ {_EACH} y[i] = i < 100 ? a[i] : 0; }}", "y[i] = a[i]"),
    "empty": (f"int *y, int n) {{ y[0] = 1; {_EACH} y[i] = 1; }}", "y[i] = 1  for 0 <= i < n"),
}


@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_wrong_lift_is_caught_in_every_target(name):
    text, einsum = PLANTED[name]

    def planted(kernel):
        program = bind(parse(einsum), Subject(kernel).scope)
        honest = lift(kernel)
        return replace(honest, program=replace(program, preconditions=honest.program.preconditions))

    # The c target leaves a call with nothing to do to the original loops.
    targets = [target for target in TARGETS if (name, target) != ("empty", "c")]
    tally = compare([Source(f"void f({text}")], targets, calls=24, lifter=planted)
    assert sorted((f.kind, f.detail.partition(":")[0]) for f in tally.faults) == [
        ("wrong", target) for target in sorted(targets)
    ]


def test_a_missing_overlap_check_is_caught():
    def planted(kernel):
        honest = lift(kernel)
        return replace(honest, program=replace(honest.program, preconditions=()))

    source = Source(f"void f(int *y, int *a, int n) {{ {_EACH} y[i + 1] = a[i] + 1; }}")
    assert compare([source], ["numpy"], lifter=planted).counts["wrong"] == 1


def test_undefined_calls_are_not_compared():
    bodies = [
        "y[0] = 2147483647 + n;",
        "y[0] = 1 / (n - n);",
        "y[-1] = 0;",
        "y[4096] = 0;",
        "y[0] = 1e20 * n;",
        "for (;;) y[0] = 0;",
        "int *t = malloc(4); y[0] = t[0];",
        "int *t = malloc(4); t[1] = 0;",
    ]
    sources = [Source(f"void f{at}(int *y, int n) {{ {body} }}") for at, body in enumerate(bodies)]
    library = Library(sources)
    for source in sources:
        with pytest.raises(UndefinedError):
            library.run(source, next(draw_calls(source, Random(0), 1, ())))
