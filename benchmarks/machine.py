"""The machine and the tools that the figures come from: python benchmarks/machine.py"""

import platform
import subprocess
from importlib.metadata import version

from konrul.containment import cores
from konrul.frontend import llvm


def main():
    described = subprocess.check_output(["lscpu"], text=True, env={"LC_ALL": "C"}).splitlines()
    models = (line.partition(":")[2].strip() for line in described if line.startswith("Model name"))
    gcc = subprocess.check_output(["gcc", "-dumpfullversion"], text=True).strip()
    print(f"The figures are from {cores()} cores ({next(models, platform.machine())}),")
    print(f"with LLVM {llvm.version()}, gcc {gcc}, Python {platform.python_version()},", end=" ")
    print(f"NumPy {version('numpy')} and PyTorch {version('torch')}.")


if __name__ == "__main__":
    main()
