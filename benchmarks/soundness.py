"""The long mode of differential and mutation testing. The quick mode is `pytest tests/fuzz`.

    python benchmarks/soundness.py differential --kernels 5000
    python benchmarks/soundness.py mutation --kernels 1200

Kernel number N is the same in every run. The exit status is 1 if any fault was found.
"""

import argparse
import itertools
import os
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # a trapped call cannot be left from inside a thread pool
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fuzz.batch import Tally
from fuzz.differential import compare
from fuzz.kernels import batches
from fuzz.mutants import challenge

HEADLINES = {
    "differential": ("kernels", "lifted", "calls compared", "wrong", "crash"),
    "mutation": ("verified pairs", "mutants", "distinguishable", "falsely accepted", "crash"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("mode", choices=HEADLINES)
    parser.add_argument("--kernels", type=int, default=5000, help="how many to generate")
    parser.add_argument("--first", type=int, default=0, help="the first kernel's seed")
    parser.add_argument("--seconds", type=float, default=2, help="processor time for one proof")
    options = parser.parse_args()
    run = compare if options.mode == "differential" else challenge
    total, start = Tally(), time.monotonic()
    for sources in batches(options.first, options.kernels):
        tally = run(sources, seconds=options.seconds)
        total.add(tally)
        for fault in tally.faults:
            print(fault, end="\n\n", flush=True)
        print(f"{time.monotonic() - start:.0f} s: {dict(total.counts)}", file=sys.stderr)
    for name in dict.fromkeys(itertools.chain(HEADLINES[options.mode], sorted(total.counts))):
        print(f"{name:24}{total.counts[name]:8}")
    return 1 if total.faults else 0


if __name__ == "__main__":
    sys.exit(main())
