"""A build script that lifts each source through the Python API, and compiles the result.

python build.py FOLDER
"""

import subprocess
import sys
from pathlib import Path

import konrul

project, out = Path(__file__).parent, Path(sys.argv[1])
out.mkdir(parents=True, exist_ok=True)
flags = ["-O3", f"-I{project / 'include'}"]

sources = []
for source in sorted(project.glob("src/*.c")):
    report = konrul.lift(source, to="c", flags=flags)
    for function in report.functions:
        print(f"{function.name}: {function.status}")
    if report.code:
        source = out / source.name
        source.write_text(report.code)
    sources.append(source)

libraries = ["-fopenmp", "-lopenblas", "-lm"]
subprocess.run(["gcc", *flags, *sources, "-o", out / "network", *libraries], check=True)
