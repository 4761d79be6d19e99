"""What a tiny call costs once it is lifted: the time that the checks add.

python benchmarks/guards.py
"""

import subprocess
import tempfile
import timeit
from pathlib import Path

import konrul
import numpy as np
from figures import table

SOURCE = """
float dot(const float *x, const float *y, int n)
{ float s = 0; for (int i = 0; i < n; i++) s += x[i] * y[i]; return s; }
void add(const float *x, const float *y, float *z, int n)
{ for (int i = 0; i < n; i++) z[i] = x[i] + y[i]; }
void gemm(const float *x, const float *y, float *z, int n, int ld)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                z[i * ld + j] += x[i * ld + k] * y[k * ld + j];
}
"""
DRIVER = """
#include <stdio.h>
#include <time.h>
float x[16], y[16], z[16], dot();
void add(), gemm();
int main(void)
{
    double best = 1e9;
    for (int round = 0; round < 30; round++) {
        const clock_t start = clock();
        for (int call = 0; call < 200000; call++)
            CALL;
        const double taken = (clock() - start) * 1e9 / CLOCKS_PER_SEC / 200000;
        best = taken < best ? taken : best;
    }
    printf("%f", best);
}
"""
CALLS = {  # the call, and the bare NumPy that it comes down to
    "dot(x, y, 16)": "float(x @ y)",
    "add(x, y, z, 16)": "np.add(x, y, out=z)",
    "gemm(x, y, z, 4, 4)": "np.add(c, a @ b, out=c)",
}


def nanoseconds(folder, source, call):
    (folder / "timed.c").write_text(source)
    (folder / "driver.c").write_text(DRIVER)
    command = ["gcc", "-O3", "-march=native", "-fopenmp", f"-DCALL={call}", "driver.c", "timed.c"]
    subprocess.run([*command, "-lopenblas"], cwd=folder, check=True)
    return float(subprocess.run(["./a.out"], cwd=folder, capture_output=True, check=True).stdout)


def microseconds(statement, names):
    return min(timeit.repeat(statement, globals=names, number=1000, repeat=30)) * 1e3


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernels.c").write_text(SOURCE)
        rewritten, python = (konrul.lift(folder / "kernels.c", to=to).code for to in ("c", "numpy"))
        data = np.zeros((3, 16), np.float32)
        names = dict(zip("xyzabc", [*data, *data.reshape(3, 4, 4)], strict=True))
        exec(python, names)
        rows = []
        for call, bare in CALLS.items():
            in_c = nanoseconds(folder, rewritten, call) - nanoseconds(folder, SOURCE, call)
            in_numpy = microseconds(call, names) - microseconds(bare, names)
            rows.append([f"`{call}`", f"{in_c:+.1f} ns", f"{in_numpy:+.1f} µs"])
    table(["call", "added in `c`", "added in `numpy`"], rows)


if __name__ == "__main__":
    main()
