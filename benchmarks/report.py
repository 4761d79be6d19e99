"""Regenerate the figures and charts in docs/: all of them, or those that are named.

    python benchmarks/report.py [NAME]...

A page marks a block with `<!-- figures: NAME ARGUMENTS -->` and `<!-- end -->`, and what
`benchmarks/NAME.py ARGUMENTS` prints goes between them. If the script fails, its block and its
charts stay as they were, and the exit status is 1.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import ROOT
from konrul.files import replace_file

BLOCK = re.compile(
    r"^<!-- figures: (?P<command>(?P<name>\w+)[^\n]*?) -->\n"
    r"(?P<body>(?:(?!<!-- figures:).)*?)^<!-- end -->$",
    re.MULTILINE | re.DOTALL,
)


def regenerate(page, command, scripts):
    """Says whether it could."""
    name, *arguments = shlex.split(command)
    with tempfile.TemporaryDirectory() as charts:
        done = subprocess.run(
            [sys.executable, scripts / f"{name}.py", *arguments],
            cwd=scripts.parent,
            env=os.environ | {"KONRUL_CHARTS": charts},
            stdout=subprocess.PIPE,
            text=True,
        )
        if done.returncode or not done.stdout.strip():
            sys.stderr.write(done.stdout)
            return False
        for chart in Path(charts).iterdir():
            replace_file(page.with_name(chart.name), chart.read_text())

    def filled(block):
        new = f"<!-- figures: {command} -->\n\n{done.stdout.strip()}\n\n<!-- end -->"
        return new if block["command"] == command else block[0]

    replace_file(page, BLOCK.sub(filled, page.read_text()))  # which may have been edited meanwhile
    return True


def main(arguments=None, root=ROOT):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    names, blocks = parser.parse_args(arguments).names, []
    for page in sorted(root.glob("docs/*.md")):
        found = list(BLOCK.finditer(text := page.read_text()))
        if len(found) != text.count("\n<!-- figures:"):
            parser.error(f"{page} has a block with no end")
        blocks += [(page, block) for block in found]
    known = sorted({block["name"] for _, block in blocks})
    if unknown := set(names) - set(known):
        parser.error(f"no page has figures called {unknown.pop()}: choose from {', '.join(known)}")
    failures = 0
    for page, block in blocks:
        if block["name"] in (names or known):
            start = time.monotonic()
            done = regenerate(page, block["command"], root / "benchmarks")
            failures += not done
            outcome = f"{'written' if done else 'FAILED'} after {time.monotonic() - start:.0f} s"
            print(f"{page.name}: {block['command']}: {outcome}", file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
