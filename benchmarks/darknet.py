"""Unmodified darknet, built by its own Makefile with and without `konrul cc`.

python benchmarks/darknet.py [NETWORK...]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import libraries
import numpy as np

KONRUL = Path(sys.executable).with_name("konrul")
COMPILERS = {"plain": "gcc", "lifted": f"{KONRUL} cc gcc"}
DRIVER = r"""
#include "darknet.h"
int main(int argc, char **argv)
{
    srand(1); /* the weights are the random ones that training would start from */
    network *net = load_network(argv[1], 0, 0);
    set_batch_network(net, 1);
    layer last = net->layers[0];
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        for (int i = 0; l->batch_normalize && i < l->n; i++)
            l->rolling_variance[i] = 1;
        last = l->type == CONVOLUTIONAL ? *l : last;
    }
    float *image = malloc(net->inputs * sizeof *image);
    for (int i = 0; i < net->inputs; i++)
        image[i] = rand_uniform(0, 1);
    float best = 1e9;
    for (int run = 0; run < 5; run++) {
        double start = what_time_is_it_now();
        network_predict(net, image);
        best = fmin(best, what_time_is_it_now() - start);
    }
    fwrite(&best, sizeof best, 1, stdout);
    fwrite(last.output, sizeof(float), last.outputs, stdout);
}
"""


def timed(folder, command):
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def build(folder, compiler):
    """Gives the seconds that `make` takes."""
    timed(folder, ["make", "clean", "obj"])
    seconds = timed(folder, ["make", "-j2", f"CC={compiler}"])
    (folder / "forward.c").write_text(DRIVER)
    link = ["libdarknet.a", "-lm", "-pthread", "-o", "forward"]
    timed(folder, ["gcc", "-w", "-Iinclude", "forward.c", *link])
    return seconds


def forward(folder, network):
    """The best time of five, and the output of the last convolution."""
    command = ["./forward", f"cfg/{network}.cfg"]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True)
    numbers = np.frombuffer(done.stdout, np.float32)
    return numbers[0], numbers[1:]


def overhead(folder, source):
    flags = ["-Iinclude", "-Isrc", "-Ofast", "-c", source, "-o", "timed.o"]
    plain, lifted = ([*compiler.split(), *flags] for compiler in COMPILERS.values())
    return statistics.median(timed(folder, lifted) - timed(folder, plain) for _ in range(11))


def main():
    source = libraries.darknet().files[0].parents[1]
    with tempfile.TemporaryDirectory() as root:
        os.environ["XDG_CACHE_HOME"] = root
        plain, lifted = (shutil.copytree(source, Path(root, name)) for name in COMPILERS)
        builds = [build(plain, "gcc"), *(build(lifted, COMPILERS["lifted"]) for _ in range(2))]
        print("| network | `gcc` | `konrul cc gcc` | speed-up | largest difference |")
        print("|---|--:|--:|--:|--:|")
        for network in sys.argv[1:] or ["darknet19", "yolov3-tiny", "resnet18"]:
            (before, want), (after, got) = forward(plain, network), forward(lifted, network)
            error = abs(got - want).max() / abs(want).max()
            times = f"{before * 1e3:.0f} ms | {after * 1e3:.0f} ms | {before / after:.1f}x"
            print(f"| {network} | {times} | {error:.0e} |")
        print("\n| building | time |\n|---|--:|")
        labels = ["with `gcc`", "with `konrul cc gcc`", "the same again, from the cache"]
        for label, seconds in zip(labels, builds, strict=True):
            print(f"| `make -j2`, {label} | {seconds:.1f} s |")
        for label, file in [
            ("a cached file", "src/gemm.c"),
            ("a file with no loop", "src/layer.c"),
        ]:
            print(f"| added to {label} | {overhead(lifted, file) * 1e3:.0f} ms |")


if __name__ == "__main__":
    main()
