"""Drop-in NumPy and PyTorch functions against the interpreter."""

import os

import pytest
from export.fuzz import Generator
from export.kernels import KERNELS, calls
from export.oracle import arguments, check, check_overlap, run

TARGETS = ["numpy", "torch"]
SEEDS = int(os.environ.get("KONRUL_FUZZ", 150))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, target):
    program = KERNELS[name]
    ran = [check(program, target, arguments(program, given)) for given in calls()]
    assert ran[0]
    for given in calls():
        check(program, target, arguments(program, given), block=3)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program(seed, target):
    generator = Generator(seed)
    program = generator.program()
    for block in (None, None, 1, 2):
        check(program, target, generator.arguments(program), block)

    def attempt(values):
        try:
            run(program, target, values, block=2)
        except ValueError as error:
            assert "precondition" in str(error)
            return False
        return True

    check_overlap(program, generator.arguments(program), seed, attempt)
