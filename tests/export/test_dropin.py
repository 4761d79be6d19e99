"""Drop-in NumPy and PyTorch functions against the interpreter."""

import os

import pytest
from export.fuzz import Generator
from export.kernels import KERNELS, calls
from export.oracle import arguments, check

TARGETS = ["numpy", "torch"]
SEEDS = int(os.environ.get("KONRUL_FUZZ", 300))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, target):
    program = KERNELS[name]
    ran = [check(program, target, arguments(program, given)) for given in calls()]
    assert ran[0]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_program(seed, target):
    generator = Generator(seed)
    program = generator.program()
    for _ in range(4):
        check(program, target, generator.arguments(program))
