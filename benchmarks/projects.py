"""Scan CMSIS-DSP twice, and port two files of darknet to PyTorch and run the generated tests.

python benchmarks/projects.py
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from libraries import cmsis, darknet

KONRUL = [sys.executable, "-c", "import sys; from konrul.cli import main; sys.exit(main())"]
JOBS = 2


def database(files, flags, path):
    entries = [
        {"directory": str(file.parent), "file": str(file), "arguments": ["cc", *flags, str(file)]}
        for file in files
    ]
    path.write_text(json.dumps(entries))
    return path


def timed(command, folder):
    """A process of its own, with a cache that starts empty. Gives its output and its times."""
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, wall, sum(after[:2]) - sum(before[:2])


def scan(path, folder, *options):
    output, *times = timed([*KONRUL, "scan", path, "--json", f"-j{JOBS}", *options], folder)
    return json.loads(output), *times


def row(step, outcome, wall, cpu):
    print(f"| {step} | {outcome} | {wall:.1f} | {cpu:.1f} |", flush=True)


def scan_twice(folder):
    library = cmsis()
    path = database(library.files, library.flags, folder / "cmsis.json")
    first, wall, cpu = scan(path, folder)
    functions = first["functions"]
    lifted = [each for each in functions if each["status"] == "lifted"]
    outcome = (
        f"{len(lifted)} of {len(functions)} functions lifted, "
        f"{sum('follows' in each for each in lifted)} through calls into other files; "
        f"{len(first['unread'])} files not compiled"
    )
    row(f"first scan of CMSIS-DSP's seven folders, {len(library.files)} files", outcome, wall, cpu)
    second, *times = scan(path, folder)
    same = "the same" if second == first else "ANOTHER"
    row("second scan", f"{same} report, in {times[0] / wall:.1%} of the time", *times)
    return second == first


def port(folder):
    library = darknet()
    files = [file for file in library.files if file.name in ("blas.c", "gemm.c")]
    path = database(files, library.flags, folder / "darknet.json")
    report, *times = scan(path, folder, "--to", "torch", "-o", "ported")
    functions = report["functions"]
    ported = sum(each["status"] == "lifted" and "unported" not in each for each in functions)
    outcome = f"{ported} of {len(functions)} functions ported"
    row("port of darknet's `blas.c` and `gemm.c` to PyTorch", outcome, *times)
    subprocess.run(
        [sys.executable, "-c", "import ported.blas, ported.gemm"], cwd=folder, check=True
    )
    _, *times = timed([sys.executable, "-m", "pytest", "ported", "--junitxml=tests.xml"], folder)
    suite = ElementTree.parse(folder / "tests.xml").find("testsuite")
    failed, skipped = (
        int(suite.get("failures")) + int(suite.get("errors")),
        int(suite.get("skipped")),
    )
    passed = int(suite.get("tests")) - failed - skipped
    row("its generated tests", f"{passed} passed, {failed} failed, {skipped} skipped", *times)
    return passed and not failed


def main():
    print("| step | outcome | seconds | CPU seconds |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        return int(not all([scan_twice(Path(folder)), port(Path(folder))]))


if __name__ == "__main__":
    sys.exit(main())
