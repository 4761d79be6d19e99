"""How fast the lifted kernels run, beside gcc -O3 -march=native.

    python benchmarks/speed.py [GROUP]... [--to c --to polly ...] [--every N]

A kernel is timed on the call that its `//! large:` line gives. `polly` is the original under
clang -O3 -mllvm -polly, and `plain` is a translation to `torch.einsum` and operators; those two run
on `core` only. The exit status is 1 if any result disagrees with gcc's.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
from calls import arguments_of, needs_of
from corpus import kernels
from figures import QUOTED, chart, progress, table
from konrul import export
from konrul.bench import compare
from konrul.bench.runners import ORIGINAL, REWRITTEN, compiled, emitted
from konrul.containment import cores
from konrul.frontend import llvm
from konrul.rewriting import Rewriter

CONTENDERS = ["c", "torch", "numpy", "polly", "plain"]
BASELINES = {"polly", "plain"}
TEAMS = [("c", "polly"), ("torch", "plain"), ("numpy",)]  # no team has two pools of threads
PAPER = 4.07  # section V.E of Magalhães et al.: their kernels in PyTorch, on 36 cores


@dataclass(frozen=True)
class Result:
    group: str
    kernel: str
    contender: str
    gcc: float
    seconds: float
    agrees: bool
    bytes: int
    flops: float

    @property
    def speedup(self):
        return self.gcc / self.seconds


def runner(contender, kernel, program, stem):
    read, source = kernel.read(), kernel.path.read_bytes()
    match contender:
        case "gcc":
            return compiled(read, source, stem, [*kernel.flags, *ORIGINAL])
        case "c":
            source = Rewriter(kernel.path, kernel.flags).rewrite([(read, program)]).encode()
            return compiled(read, source, stem, [*kernel.flags, *REWRITTEN])
        case "polly":
            options = [*kernel.flags, *ORIGINAL, "-mllvm", "-polly"]
            return compiled(read, source, stem, options, str(llvm.tool("clang")))
        case "plain":
            import plain_torch

            return plain_torch.runner(program)
    return emitted(program, export.emit([program], contender), contender)


def measure(lifted, team):
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for kernel, program in progress(lifted, " and ".join(team)):
            group, name = kernel.path.parent.name, kernel.path.stem
            runners = {
                contender: runner(contender, kernel, program, Path(folder, f"{name}_{contender}"))
                for contender in ("gcc", *team)
                if group == "core" or contender not in BASELINES
            }
            arguments = arguments_of(large_call(kernel), program)
            if "plain" in runners and not is_translated(runners["plain"], arguments):
                del runners["plain"]
            gcc, *timings = compare(runners.pop("gcc"), runners, arguments)
            needs = needs_of(program, arguments)
            size = sum(data.nbytes for data in arguments.arrays.values())
            flops = 2 * needs.points * max(array.type.size for array in needs.shapes) / 4
            results += (
                Result(group, name, t.name, gcc.best, t.best, t.agrees, size, flops)
                for t in timings
            )
    return results


def is_translated(plain, arguments):
    """The plain translation knows only products and arithmetic."""
    try:
        plain(arguments.copy())()
    except (AssertionError, AttributeError, KeyError, RuntimeError):
        return False
    return True


def large_call(kernel):
    return next((call for call in kernel.calls if call.kind == "large"), None)


def apart(job, *arguments, system_blas=False):
    """Run it in a new process, so that no other's threads are spinning."""
    # These settings are for the system's OpenBLAS. NumPy's own knows the processor better.
    own = {k: v for k, v in os.environ.items() if system_blas or not k.startswith("OPENBLAS_")}
    with patch.dict(os.environ, own, clear=True), ProcessPoolExecutor(1, get_context("spawn")) as p:
        return p.submit(job, *arguments).result()


def peaks():
    """Bytes a second that all cores copy between arrays of 64 MB, and float flops in a gemm."""

    def best(run):
        times = []
        for _ in range(10):
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        return min(times)

    source, target = np.ones((2, cores(), (1 << 24) // cores()), np.float32)
    with ThreadPoolExecutor(cores()) as pool:
        copying = best(lambda: list(pool.map(np.copyto, target, source)))
    square = np.ones((1536, 1536), np.float32)
    return 2 * source.nbytes / copying, 2 * 1536**3 / best(lambda: square @ square)


def grouped(results, key):
    groups = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def cells(results, contenders, summary):
    speedups = ([r.speedup for r in results if r.contender == name] for name in contenders)
    return [f"{summary(some):.2f}\N{MULTIPLICATION SIGN}" if some else "" for some in speedups]


def show_means(results, contenders):
    rows = []
    for group, some in grouped(results, lambda result: result.group).items():
        label = f"`{group}` ({len({result.kernel for result in some})})"
        rows.append([f"{label}, mean", *cells(some, contenders, statistics.geometric_mean)])
        rows.append([f"`{group}`, slowest", *cells(some, contenders, min)])
    quoted = f"{PAPER}\N{MULTIPLICATION SIGN}"
    rows.append([QUOTED, *(quoted * (name == "torch") for name in contenders)])
    table(["kernels", *(f"`{name}`" for name in contenders)], rows)


def show_kernels(results, contenders):
    bandwidth, rate = apart(peaks)
    rows = []
    for kernel, some in grouped(results, lambda result: result.kernel).items():
        best = min(some, key=lambda result: result.seconds)
        share = max(best.bytes / bandwidth, best.flops / rate) / best.seconds
        rows.append(
            [kernel, f"{best.gcc * 1e3:.1f}", *cells(some, contenders, min), f"{share:.0%}"]
        )
    print("<details><summary>Each kernel</summary>\n")
    print(f"The peaks are {bandwidth / 1e9:.0f} GB/s and {rate / 1e9:.0f} GFLOP/s in sgemm.\n")
    table(["kernel", "gcc, ms", *(f"`{name}`" for name in contenders), "share of peak"], rows)
    print("</details>")


def draw(results, contenders):
    groups = grouped(results, lambda result: result.group)
    ends = min(r.speedup for r in results) / 1.5, max(r.speedup for r in results) * 1.5
    with chart("speed", "Each kernel's speed-up, and the geometric means", len(groups)) as panels:
        for axes, (group, some) in zip(np.atleast_1d(panels), groups.items(), strict=True):
            axes.axvline(1, color="0.8")
            for name, own in grouped(some, lambda result: result.contender).items():
                speedups, at = [result.speedup for result in own], contenders.index(name)
                colour = "0.5" if name in BASELINES else "C0"
                axes.plot(speedups, [at] * len(own), "|", color=colour, markersize=12, alpha=0.6)
                axes.plot(statistics.geometric_mean(speedups), at, "C3o")
            axes.set(title=group, xscale="log", xlim=ends, ylim=(len(contenders) - 0.5, -0.5))
            axes.set_xlabel("speed-up over gcc; a dot is the mean")
            axes.set_yticks(range(len(contenders)), contenders)
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("groups", nargs="*", default=["core", "beyond"], metavar="GROUP")
    parser.add_argument("--to", action="append", choices=CONTENDERS, help="default: all")
    parser.add_argument("--every", type=int, default=1, help="take every Nth kernel")
    options = parser.parse_args()
    contenders = [name for name in CONTENDERS if name in (options.to or CONTENDERS)]
    chosen = [
        k for group in options.groups for k in kernels(group) if large_call(k) and k.runs_here
    ]
    if not chosen:
        parser.error("there are no such kernels")
    lifted = [(k, k.lift().program) for k in progress(chosen[:: options.every], "lifting")]
    if refused := [kernel.path.stem for kernel, program in lifted if not program]:
        sys.exit(f"not lifted: {', '.join(refused)}")
    results = []
    for whole in TEAMS:
        if team := [name for name in whole if name in contenders]:
            results += apart(measure, lifted, team, system_blas="c" in team)
    if wrong := [
        f"{result.kernel} in {result.contender}" for result in results if not result.agrees
    ]:
        sys.exit(f"these disagree with gcc: {', '.join(wrong)}")
    show_means(results, contenders)
    draw(results, contenders)
    show_kernels(results, contenders)


if __name__ == "__main__":
    main()
