"""The quick mode of mutation testing. `benchmarks/soundness.py` has the long one."""

from fuzz.kernels import batches
from fuzz.mutants import challenge
from fuzz.source import Source
from konrul.verify.proof import prove

GEMV = Source(
    "void f(float *y, float *a, float *b, float alpha, int n, int m) {"
    " for (int i = 0; i < n; i++) { float s = 0;"
    " for (int j = 0; j < m; j++) s += a[i * m + j] * b[j]; y[i] += alpha * s; } }"
)


def test_the_proof_alone_rejects_every_mutant_that_a_run_tells_apart():
    """It also reads each lift back from its text, and proves that."""
    (sources,) = batches(1000, 30)
    tally = challenge([GEMV, *sources], seconds=1)
    assert not tally.faults, "\n\n".join(map(str, tally.faults))
    assert tally.counts["distinguishable"] >= 40


def test_a_proof_that_accepts_anything_is_caught():
    honest, lax = (challenge([GEMV], each=8, prover=p).counts for p in (prove, lambda *_: ()))
    assert honest["falsely accepted"] == 0
    assert lax["falsely accepted"] >= honest["distinguishable"] - 2 >= 6
