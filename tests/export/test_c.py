"""The fast paths of emitted C against the interpreter."""

import os
from dataclasses import replace
from functools import partial

import pytest
from export import compiled
from export.fuzz import Generator
from export.kernels import KERNELS, calls
from export.oracle import arguments, check_overlap

SEEDS = int(os.environ.get("KONRUL_FUZZ", 100))
LEFT_ALONE = {
    "rows_triangle",
    "prefix",
    "suffix_maximum",
    "overlap_add",
    "sparse_scatter",
    "histogram",
}


def named(program, name):
    return replace(program, signature=replace(program.signature, name=name))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    programs = [named(program, f"k_{name}") for name, program in KERNELS.items()]
    return compiled.library(programs, tmp_path_factory.mktemp("kernels"))


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(kernels, name):
    program = named(KERNELS[name], f"k_{name}")
    taken = [compiled.check(kernels, program, arguments(program, given)) for given in calls()]
    assert taken[0] != (name in LEFT_ALONE)


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_random_programs(first, tmp_path):
    generators = {seed: Generator(seed) for seed in range(first, first + 100)}
    programs = {seed: named(g.program(), f"p{seed}") for seed, g in generators.items()}
    built = compiled.library(programs.values(), tmp_path, "-O1")
    taken = 0
    for seed, program in programs.items():
        print("seed", seed)
        calls = (generators[seed].arguments(program) for _ in range(8))
        taken += any([compiled.check(built, program, values) for values in calls])  # noqa: C419
    assert taken > 30
    for seed, program in programs.items():
        run = partial(compiled.taken, built, program)
        check_overlap(program, generators[seed].arguments(program), seed, run)
