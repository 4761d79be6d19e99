"""The manual's examples give what it shows, and its links lead somewhere."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from konrul.frontend import llvm

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
OPTIONS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] in ("console", "pycon")]


def run_commands(text):
    version = llvm.version().partition(".")[0]
    for entry in re.split(r"(?m)^\$ ", text.replace("\\\n", ""))[1:]:
        command, _, shown = entry.partition("\n")
        command = re.sub(r"\b(clang|opt)-19\b", rf"\1-{version}", command)
        done = subprocess.run(
            command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert doctest.OutputChecker().check_output(shown, done.stdout, OPTIONS), done.stdout
        assert done.returncode == 0 or (done.returncode == 1 and command.startswith("konrul"))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    for inherited in ("MAKEFLAGS", "MAKELEVEL"):
        monkeypatch.delenv(inherited, raising=False)
    names = {}
    for language, text in examples(page):
        if language == "console":
            run_commands(text)
            continue
        session = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
        assert not doctest.DocTestRunner(optionflags=OPTIONS).run(session, clear_globs=False).failed
        names = session.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"`[^`\n]*`", "code", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
