"""How long lifting takes, how much memory it needs, and how both grow with a file's length.

python benchmarks/lifting.py [core] [beyond] [growth]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus import kernels

KONRUL = Path(sys.executable).with_name("konrul")


def cold(*arguments):
    """The seconds and the megabytes of a whole command. Memory is that of its largest process."""
    start = time.perf_counter()
    child = subprocess.Popen([KONRUL, "lift", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"konrul lift {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def group(name):
    cases = kernels(name)
    runs = [cold(k.path, "-f", k.function, "--to", "torch", "--", *k.flags) for k in cases]
    seconds, memory = zip(*runs, strict=True)

    import konrul  # only now, since a child's memory is counted from its parent's

    def warm(kernel):
        start = time.perf_counter()
        report = konrul.lift(
            kernel.path, functions=[kernel.function], flags=kernel.flags, to="torch"
        )
        return time.perf_counter() - start, report.functions[0]

    warm(cases[0])
    times, lifts = zip(*map(warm, cases), strict=True)
    print(f"{name}: {sum(lift.evidence == 'proved' for lift in lifts)} of {len(cases)} proved")
    print(f"  cold command  mean {statistics.mean(seconds):.2f} s, most {max(seconds):.2f} s")
    print(f"  warm API      mean {statistics.mean(times):.2f} s, most {max(times):.2f} s")
    print(f"  memory        most {max(memory):.0f} MB")
    print(f"  candidates    mean {statistics.mean(lift.candidates for lift in lifts):.1f}")
    searched = sum(all(step.origin != "behaviour" for step in lift.steps) for lift in lifts)
    print(f"  reached by guess and edits alone: {searched}")


def growth():
    body = (
        "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) y[i] += {0} * a[i * n + j] * x[j];"
    )
    function = (
        "void f{0}(int m, int n, const float *a, const float *x, float *y) {{ " + body + " }}\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        for count in (50, 500):
            path = Path(folder, f"{count}.c")
            path.write_text("".join(map(function.format, range(2, count + 2))))
            seconds, memory = cold(path, "--to", "numpy")
            print(f"{count} functions: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["growth", "core", "beyond"]:
        growth() if part == "growth" else group(part)
