"""What the benchmarks share: Markdown tables, charts, progress, and timing a whole command."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KONRUL = Path(sys.executable).with_name("konrul")
CHARTS = Path(os.environ.get("KONRUL_CHARTS", ROOT / "build" / "charts"))
QUOTED = "the paper (quoted)"


def table(header, rows, left=1):
    """Print it. All but the first `left` columns are figures, which stand at the right."""
    rule = ["---" if at < left else "--:" for at in range(len(header))]
    first, *rest = (f"| {' | '.join(map(str, row))} |" for row in (header, *rows))
    print(first, f"|{'|'.join(rule)}|", *rest, "", sep="\n")


@contextmanager
def chart(name, title, panels=1):
    """Gives the axes, and then writes the chart and prints its link."""
    import matplotlib
    from matplotlib.figure import Figure

    style = {"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 9, "legend.frameon": False}
    with matplotlib.rc_context(style | {"axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(8, 3), layout="constrained")
        yield figure.subplots(ncols=panels)
        CHARTS.mkdir(parents=True, exist_ok=True)
        figure.savefig(CHARTS / f"{name}.svg", metadata={"Date": None})
    print(f"![{title}]({name}.svg)\n")


def progress(items, title):
    """It starts no thread, as one would disturb a timing and would not survive a fork."""
    from rich.console import Console
    from rich.progress import track

    return track(items, title, console=Console(stderr=True), auto_refresh=False)


@dataclass(frozen=True)
class Finished:
    status: int
    output: bytes
    errors: str
    seconds: float
    megabytes: float  # of its largest process


def cold(*command, **environment):
    """Run a command whose bytecode has been compiled, as an installed package's has."""
    _compile_package()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        for stream in (output, errors):
            stream.seek(0)
        return Finished(
            child.returncode, output.read(), errors.read().decode(), seconds, usage.ru_maxrss / 1024
        )


@cache
def _compile_package():
    compileall.compile_dir(Path(find_spec("konrul").origin).parent, quiet=1)
