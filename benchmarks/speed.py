"""How fast the lifted kernels run, beside gcc -O3 -march=native.

    python benchmarks/speed.py benchmarks/kernels/core [--to c --to polly ...]

A kernel is timed on the call that its `//! large:` line gives. `polly` is the original under
clang -O3 -mllvm -polly, and `plain` is a translation to `torch.einsum` and operators. The last
column is the fastest target's share of the measured bandwidth or gemm rate, whichever is larger.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import konrul
import numpy as np
from konrul import export
from konrul.bench import compare
from konrul.bench.arguments import Arguments, demand
from konrul.bench.runners import ORIGINAL, REWRITTEN, compiled, emitted
from konrul.einsum.types import Type
from konrul.frontend import llvm
from konrul.frontend.source import choose, read_kernels
from konrul.rewriting import Rewriter

CONTENDERS = ["c", "numpy", "torch", "polly", "plain"]


@dataclass
class Rows:
    data: np.ndarray


class Maker:
    """What `f32` and the other type names mean in an `args:` line."""

    def __init__(self, kind, rng):
        self.kind, self.rng = kind, rng

    def __call__(self, value=None):
        return self.kind.convert(self.buf(1)[0].item() if value is None else value)

    def buf(self, *shape, lo=None, hi=None):
        size, dtype = int(np.prod(shape)), self.kind.dtype
        count = min(size, 1_000_003)  # and then repeated, which is quicker than drawing them all
        low, high = (lo, hi) if lo is not None else (0.5, 2) if self.kind.is_float else (1, 9)
        data = self.rng.uniform(low, high + (not self.kind.is_float), count)
        if lo is None and self.kind.is_signed:
            data *= self.rng.choice([-1, 1], count)
        return np.resize(data.astype(dtype), size)

    def of(self, values):
        return np.array(values, self.kind.dtype)

    def rows(self, *shape, **limits):
        return Rows(self.buf(*shape, **limits).reshape(shape))


def header(path):
    """The `//!` lines in force at the first large call, if there is one."""
    lines = {}
    for key, value in re.findall(r"(?m)^//! *(\w+): *(.*)$", path.read_text()):
        lines[key] = value
        if key == "large":
            return lines
    return None


def arguments_of(lines, parameters):
    rng = np.random.default_rng(1)
    names = {kind.value: Maker(kind, rng) for kind in Type if kind[1:].isdigit()}
    names |= {"struct": dict, "ref": lambda struct: struct, "null": None}
    names |= eval(f"dict({lines['large']})", names)
    waiting = list(zip(parameters, eval(f"[{lines['args']}]", names), strict=True))
    scalars, arrays, null = {}, {}, set()
    for path, value in waiting:
        if isinstance(value, dict):
            waiting += [(f"{path}.{field}", member) for field, member in value.items()]
        elif value is None:
            null.add(path)
        elif isinstance(value, Rows | np.ndarray):
            arrays[path] = value.data if isinstance(value, Rows) else value
        else:
            scalars[path] = value
    return Arguments(scalars, arrays, frozenset(null))


def measure(path, lift, contender, folder):
    lines, program = header(path), lift.program
    flags = shlex.split(lines.get("flags", ""))
    kernel = choose(read_kernels(path, [lift.name], flags), [lift.name])[0]
    source, stem = path.read_bytes(), folder / path.stem
    original = compiled(kernel, source, stem, [*flags, *ORIGINAL])
    if contender == "c":
        source = Rewriter(path, flags).rewrite([(kernel, program)]).encode()
        runner = compiled(kernel, source, Path(f"{stem}_c"), [*flags, *REWRITTEN])
    elif contender == "polly":
        options, clang = [*flags, *ORIGINAL, "-mllvm", "-polly"], str(llvm.tool("clang"))
        runner = compiled(kernel, source, Path(f"{stem}_polly"), options, clang)
    elif contender == "plain":
        import plain_torch

        runner = plain_torch.runner(program)
    else:
        runner = emitted(program, export.emit([program], contender), contender)
    arguments = arguments_of(lines, program.signature.parameters)
    baseline, timing = compare(original, {contender: runner}, arguments)
    memory = {name: Elements(data) for name, data in arguments.arrays.items()}
    needs = demand(program, arguments.scalars, memory)
    return {
        "gcc": baseline.best,
        "seconds": timing.best,
        "agrees": timing.agrees,
        "bytes": sum(data.nbytes for data in arguments.arrays.values()),
        "flops": 2 * needs.points * max(array.type.size for array in needs.shapes) / 4,
    }


@dataclass
class Elements:
    data: np.ndarray

    def __getitem__(self, at):
        return self.data.item(*at)


def work(paths, contender):
    """Each contender has a process of its own, so that no other's threads are spinning."""
    lifts = {}
    for path in paths:  # first, because lifting forks, and that is unsafe once there are threads
        lines = header(path)
        name = (lines.get("lift") or lines["either"]).split()[0]
        report = konrul.lift(path, functions=[name], flags=shlex.split(lines.get("flags", "")))
        lifts[path] = report.functions[0]
    with tempfile.TemporaryDirectory() as folder:
        for path, lift in lifts.items():
            try:
                row = measure(path, lift, contender, Path(folder)) if lift.program else None
            except (AssertionError, AttributeError, KeyError, RuntimeError):
                if contender != "plain":  # which translates only products and arithmetic
                    raise
                row = None
            print(json.dumps(row), flush=True)


def peaks():
    """Bytes a second that all cores copy between arrays of 64 MB, and float flops in a gemm."""

    def best(run):
        times = []
        for _ in range(10):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        return min(times)

    cores = len(os.sched_getaffinity(0))
    source, target = np.ones((2, cores, (1 << 24) // cores), np.float32)
    with ThreadPoolExecutor(cores) as pool:
        copying = best(lambda: list(pool.map(np.copyto, target, source)))
    square = np.ones((1536, 1536), np.float32)
    return 2 * source.nbytes / copying, 2 * 1536**3 / best(lambda: square @ square)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, help="kernels, or folders of them")
    parser.add_argument("--to", action="append", choices=CONTENDERS, help="default: all")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    paths = [f for p in options.paths for f in (sorted(p.glob("*.c")) if p.is_dir() else [p])]
    paths = [path for path in paths if header(path)]
    if options.worker == "peaks":
        return print(json.dumps(peaks()))
    if options.worker:
        return work(paths, options.worker)

    def run(worker):
        # These settings are for the system's OpenBLAS. NumPy's own knows the processor better.
        own = {
            k: v for k, v in os.environ.items() if worker == "c" or not k.startswith("OPENBLAS_")
        }
        command = [sys.executable, __file__, "--worker", worker, *paths]
        done = subprocess.run(command, env=own, stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(f"the {worker} worker failed")
        return [json.loads(line) for line in done.stdout.splitlines()]

    results = {contender: run(contender) for contender in options.to or CONTENDERS}
    ((bandwidth, rate),) = run("peaks")
    print(f"bandwidth {bandwidth / 1e9:.0f} GB/s, sgemm {rate / 1e9:.0f} GFLOP/s\n")
    print(f"{'':30}{'gcc ms':>8}" + "".join(f"{name:>9}" for name in (*results, "share")))
    for path, rows in zip(paths, zip(*results.values(), strict=True), strict=True):
        if timed := [row for row in rows if row]:
            best = min(timed, key=lambda row: row["seconds"])
            share = max(best["bytes"] / bandwidth, best["flops"] / rate) / best["seconds"]
            cells = "".join(f"{cell(row):>9}" for row in rows)
            print(f"{path.stem:30}{best['gcc'] * 1e3:8.1f}{cells}{share:9.0%}")
        else:
            print(f"{path.stem:30} not lifted")
    speedups = [[r["gcc"] / r["seconds"] for r in rows if r] or [1] for rows in results.values()]
    for name, summary in (("geometric mean", statistics.geometric_mean), ("least", min)):
        print(f"{name:38}" + "".join(f"{summary(each):8.2f}x" for each in speedups))
    print(f"{'kernels':38}" + "".join(f"{len(each):9}" for each in speedups))
    return int(any(row and not row["agrees"] for rows in results.values() for row in rows))


def cell(row):
    return "-" if not row else f"{row['gcc'] / row['seconds']:.2f}x" if row["agrees"] else "WRONG"


if __name__ == "__main__":
    sys.exit(main())
