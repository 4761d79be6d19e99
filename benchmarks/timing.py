"""The time that each feature takes, on a small and a large generated input.

    python benchmarks/timing.py [--only PATTERN]

A time is that of the whole command, with an empty cache unless it says `again`. One under two
seconds is the best of three.
"""

import argparse
import itertools
import json
import platform
import re
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from random import Random

import konrul
from figures import KONRUL, ROOT, cold, progress, table
from konrul import export
from konrul.frontend import llvm

LIMIT = 40  # seconds, for one command
FEW, MANY = 1, 100  # functions


def function(seed, statements=1, operands=0, depth=0):
    """Nests of sums and products. A statement may read what the one before it wrote."""
    chance = Random(seed)
    depth, kind = depth or chance.randint(1, 3), chance.choice(["float", "double"])
    arrays, lines = {}, []

    def element(name, axes):
        first, *rest = arrays.setdefault(name, axes)
        subscript = f"i{first}"
        for axis in rest:
            subscript = f"({subscript}) * n{axis} + i{axis}"
        return f"{name}[{subscript}]"

    def value(terms):
        if len(terms) == 1:
            return terms[0]
        cut = chance.randint(1, len(terms) - 1)
        return f"({value(terms[:cut])} {chance.choice('+-**')} {value(terms[cut:])})"

    for at in range(statements):
        every = list(range(depth))
        terms = [element(f"x{at}_0", every), *([element(f"y{at - 1}", None)] if at else [])]
        for number in range(len(terms), operands or chance.randint(2, 5)):
            axes = chance.sample(every, chance.randint(1, min(depth, 2)))
            terms.append(element(f"x{at}_{number}", axes))
        kept = every[: -1 if depth > 1 and chance.random() < 0.5 else None]
        loops = "".join(f"for (long i{axis} = 0; i{axis} < n{axis}; i{axis}++) " for axis in every)
        store = "=" if kept == every else "+="
        lines.append(f"    {loops}{element(f'y{at}', kept)} {store} {value(terms)};\n")
    parameters = [*(f"long n{axis}" for axis in range(depth)), *(f"{kind} *{a}" for a in arrays)]
    return f"void f{seed}({', '.join(parameters)})\n{{\n{''.join(lines)}}}\n"


def source(functions=1, first=0, folder=".", **shape):
    words = ["f", functions, first, *itertools.chain(*shape.items())]
    path = Path(folder, f"{'_'.join(map(str, words))}.c")
    path.write_text("\n".join(function(first + at, **shape) for at in range(functions)))
    return path


def project(functions):
    folder = Path(f"project{functions}")
    folder.mkdir(exist_ok=True)
    for first in range(0, functions, 5):
        source(min(functions, 5), first, folder)
    return folder


def blocks(count):
    sys.path.insert(0, str(ROOT / "tests"))
    from embed.assembler import random_codes

    path = Path(f"blocks{count}.csv")
    if not path.exists():
        path.write_text("".join(f"{code.hex()},1\n" for code in random_codes(count, count)))
    return path


def best(run):
    """Seconds, or else the word that `run` gives."""
    first = run()
    if isinstance(first, str) or first >= 2:
        return first
    return min(first, *(later for later in (run(), run()) if not isinstance(later, str)))


def timed(*command, again=False):
    def run(cache):
        done = cold("timeout", LIMIT, *command, XDG_CACHE_HOME=cache)
        words = {0: done.seconds, 1: "refused", 124: f"over {LIMIT} s"}
        if done.status not in words or (done.status == 1 and command[1] not in ("lift", "verify")):
            sys.exit(f"{' '.join(map(str, command))} ended with {done.status}\n{done.errors}")
        return words[done.status]

    with tempfile.TemporaryDirectory() as folder:
        if again:
            run(folder)
        return best(lambda: run(folder if again else tempfile.mkdtemp(dir=folder)))


def lift(target="numpy", **shape):
    return timed(KONRUL, "lift", source(**shape), "--to", target)


def verify(statements):
    path = source(statements=statements)
    (lifted,) = json.loads(cold(KONRUL, "lift", path, "--json").output)["functions"]
    return timed(KONRUL, "verify", path, "-f", "f0", "\n".join(lifted["einsum"]))


def bench(size):
    settings = (f"--set=n{axis}={size}" for axis in range(2))
    return timed(KONRUL, "bench", source(depth=2), "-f", "f0", *settings)


def compiling(functions, *command, **options):
    return timed(*command, "-O2", "-c", source(functions), "-o", "f.o", **options)


def printer(functions):
    path = source(functions)
    cold(llvm.tool("clang"), "-g", "-Oz", "-S", "-emit-llvm", path, "-o", "f.ll")
    passes = "-load-pass-plugin", konrul.plugin(), "-passes=print<konrul>", "-disable-output"
    return timed(llvm.tool("opt"), *passes, "f.ll")


def api(functions):
    def run(path):
        start = time.perf_counter()
        complete = konrul.lift(path).complete
        return time.perf_counter() - start if complete else "refused"

    run(source())
    return best(partial(run, source(functions)))


def features():
    """What is timed, the unit of its size, the two sizes, and how to time it at a size."""
    clang, sizes = llvm.tool("clang"), ("functions", FEW, MANY)
    for target in ("einsum", *export.TARGETS):
        yield f"`lift --to {target}`", *sizes, lambda n, to=target: lift(to, functions=n)
    yield "`konrul.lift`, warm", *sizes, api
    yield "`verify`", "statements", 1, 10, verify
    yield "`bench`", "rows and columns", 100, 3000, bench
    yield "`scan`", *sizes, lambda n: timed(KONRUL, "scan", project(n))
    yield "`scan`, again", *sizes, lambda n: timed(KONRUL, "scan", project(n), again=True)
    yield "`gcc -O2 -c`, to compare", *sizes, lambda n: compiling(n, "gcc")
    yield "`cc gcc -O2 -c`", *sizes, lambda n: compiling(n, KONRUL, "cc", "gcc")
    yield "`cc`, again", *sizes, lambda n: compiling(n, KONRUL, "cc", "gcc", again=True)
    yield "`clang -O2 -c`, to compare", *sizes, lambda n: compiling(n, clang)
    remarks = f"-fpass-plugin={konrul.plugin()}", "-Rpass=konrul"
    yield "the plugin under clang", *sizes, lambda n: compiling(n, clang, *remarks)
    yield "the plugin under `opt`", *sizes, printer
    yield "`similar`", "functions", 10, MANY, lambda n: timed(KONRUL, "similar", project(n))
    if platform.machine() == "x86_64":
        embed, sizes = partial(timed, KONRUL, "embed"), ("blocks", 100, 1000)
        yield "`embed evaluate`", *sizes, lambda n: embed("evaluate", blocks(n))
        training = "--steps=20", "-o", "model"
        yield "`embed train`, 20 steps", *sizes, lambda n: embed("train", blocks(n), *training)
    for name, *sizes in [
        ("functions", "functions in a file", 30, 300),
        ("statements", "statements in a function", 5, 50),
        ("operands", "operands in a statement", 8, 80),
        ("depth", "loops in a nest", 2, 16),  # which is the limit
    ]:
        yield "`lift --to numpy`", *sizes, lambda n, k=name: lift(**{k: n})


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="a regular expression for features and units")
    only, rows = parser.parse_args().only, []
    chosen = [feature for feature in features() if re.search(only, " ".join(feature[:2]))]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, unit, small, large, run in progress(chosen, "timing"):
            times = (t if isinstance(t, str) else f"{t:.2f} s" for t in map(run, (small, large)))
            rows.append([name, f"{small:,} and {large:,} {unit}", *times])
    table(["feature", "inputs", "small", "large"], rows, left=2)


if __name__ == "__main__":
    main()
