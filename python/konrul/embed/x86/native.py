"""Runs blocks on the processor, in a child process that a faulting block may take with it."""

from __future__ import annotations

import ctypes
import faulthandler
import mmap
import multiprocessing
import platform
import resource
import signal
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from konrul.embed.space import Floats
from konrul.embed.x86.block import Block
from konrul.embed.x86.harness import ORIGIN, SLOT_BYTES, assemble
from konrul.errors import InputError

_BATCH = 256
_FAULTS = {-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL}
_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)


def run(blocks: Sequence[Block], points: Floats) -> Iterator[Floats | None]:
    """Each block's outputs, a row for each point, or None if it faults."""
    check_processor()
    if not len(points) or any(block.input_count > points.shape[1] for block in blocks):
        raise ValueError("the points do not cover the blocks' inputs")
    for start in range(0, len(blocks), _BATCH):
        yield from _run_batch(blocks[start : start + _BATCH], points)


def check_processor() -> None:
    if (machine := platform.machine()).lower() not in ("x86_64", "amd64"):
        raise InputError(f"x86 blocks run natively, and this processor is {machine}, not x86-64")
    if not _has_avx():
        raise InputError("x86 blocks run natively, and this processor lacks AVX")


@cache
def _has_avx() -> bool:
    """The harness uses AVX, so without it even an empty block faults."""
    return _run_batch([Block.of([])], np.zeros((1, 1)))[0] is not None


def _run_batch(blocks: Sequence[Block], points: Floats) -> list[Floats | None]:
    codes = [assemble(block) for block in blocks]
    outputs = [_shared((len(points), b.output_count), f"f{b.lane_bytes}") for b in blocks]
    finished = _shared((1,), "i8")
    faulted = set()
    while finished[0] < len(blocks):
        child = multiprocessing.get_context("fork").Process(
            target=_child, args=(codes, points, outputs, finished)
        )
        child.start()
        child.join()
        if child.exitcode in _FAULTS:
            faulted.add(int(finished[0]))
            finished[0] += 1
        elif child.exitcode:
            raise InputError(f"the process that runs x86 blocks ended with {child.exitcode}")
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN.
        return [None if k in faulted else v.astype(np.float64) for k, v in enumerate(outputs)]


def _child(
    codes: Sequence[bytes], points: Floats, outputs: Sequence[NDArray[Any]], finished: NDArray[Any]
) -> None:
    # A fault is routine, and no handler can run while a block owns the stack pointer.
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    memory = mmap.mmap(-1, ORIGIN + max(map(len, codes)), mmap.MAP_PRIVATE, access)
    entry = _Entry(ctypes.addressof(ctypes.c_char.from_buffer(memory, ORIGIN)))
    padded = np.pad(points, [(0, 0), (0, SLOT_BYTES // 4)])  # Filling a slot reads past the row.
    by_lane = {size: np.ascontiguousarray(padded, f"f{size}") for size in (4, 8)}
    for k in range(int(finished[0]), len(codes)):
        memory[ORIGIN : ORIGIN + len(codes[k])] = codes[k]
        inputs = by_lane[outputs[k].itemsize]
        entry(inputs.ctypes.data, outputs[k].ctypes.data, len(inputs), inputs[0].nbytes)
        finished[0] += 1


def _shared(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Zeros that a child process can overwrite."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(size, 1)))
