"""Small projects to scan."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import konrul
from konrul.guess import prepare

KONRUL = [sys.executable, "-c", "import sys; from konrul.cli import main; sys.exit(main())"]
MATVEC = (
    "void matvec(float *y, float *a, float *x, int n) { for (int i = 0; i < n; i++)"
    " for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j]; }\n"
)
FILTER = "void iir(float *y, int n) { for (int i = 1; i < n; i++) y[i] = y[i] / y[i - 1] + 1; }\n"


def each(value, name="f"):
    return f"void {name}(float *y, int n) {{ for (int i = 0; i < n; i++) y[i] = {value}; }}\n"


def write(name, text):
    """The file looks an hour old, as the cache does not vouch for one that was just saved."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    os.utime(name, (time.time() - 3600,) * 2)


def database(*commands):
    """The last word of each command is its file."""
    entries = [{"directory": os.getcwd(), "file": c.split()[-1], "command": c} for c in commands]
    write("compile_commands.json", json.dumps(entries))
    return "compile_commands.json"


def scanned(path="p", **options):
    prepare()  # once, for every test's workers to inherit
    return {function.name: function for function in konrul.scan(path, **options).functions}


def start(*arguments, **options):
    return subprocess.Popen([*KONRUL, "scan", *arguments], stdout=subprocess.PIPE, **options)
