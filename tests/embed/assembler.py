"""Blocks for the tests, assembled by LLVM from Intel syntax."""

import platform
import random

import llvmlite.binding as llvm
import pytest
from konrul.embed.x86.block import Block
from konrul.embed.x86.decode import decode

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="blocks run natively")


def assemble(text):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    module = llvm.parse_assembly(f'module asm ".intel_syntax noprefix; {text}"')
    machine = llvm.Target.from_default_triple().create_target_machine()
    sections = llvm.ObjectFileRef.from_data(machine.emit_object(module)).sections()
    return next(section.data() for section in sections if section.is_text())


def block(text, loads_are_inputs=False):
    return Block.of(decode(assemble(text)), loads_are_inputs)


def random_codes(count, seed):
    rng = random.Random(seed)

    def line():
        operator = rng.choice(["add", "sub", "mul", "mul", "max"])
        file = rng.choice(["xmm", "ymm"])
        a, b, c = (f"{file}{rng.randrange(4)}" for _ in range(3))
        return f"v{operator}ps {a}, {b}, {rng.choice([c, c, '[rax]'])}"

    return [assemble("; ".join(line() for _ in range(rng.randint(1, 4)))) for _ in range(count)]
