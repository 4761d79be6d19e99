"""The files of a ported project."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from os import PathLike
from pathlib import Path

from konrul import export
from konrul.containment import Failure, map_contained
from konrul.errors import InputError
from konrul.export.names import Names
from konrul.project.port import suite
from konrul.project.port.folder import write_folder
from konrul.project.port.names import module_names
from konrul.project.results import Finding, Scan, Translation
from konrul.results import TIMEOUT

_CONFTEST = "import {}  # noqa: F401 (before the package, which may have the same name)\n"
_PYTEST = "[pytest]\ntestpaths = tests\npythonpath = tests\n"


@dataclass(frozen=True)
class Package:
    """Numbers of functions."""

    ported: int
    tested: int
    left: int


@dataclass(frozen=True)
class _Module:
    file: str
    path: Path
    functions: Sequence[Finding]

    @property
    def ported(self) -> list[Finding]:
        return [each for each in self.functions if each.code]


def write_package(scan: Scan, folder: str | PathLike[str]) -> Package:
    """From a scan with `port`. If one of the user's files is in the way, nothing is written."""
    if not (target := scan.target):
        raise InputError("the scan has no target")
    by_file = defaultdict(list)
    for function in scan.functions:
        by_file[function.file].append(function)
    names = module_names(by_file)
    modules = [
        _Module(file, Path(*names[file]).with_suffix(".py"), _one_of_each_name(functions))
        for file, functions in sorted(by_file.items())
    ]
    texts = {Path("__init__.py"): f'"""Ported from C to {target} by KONRUL."""\n'}
    for number, code in enumerate(map_contained(partial(_code, target), modules, TIMEOUT)):
        module = modules[number]
        if isinstance(code, Failure):
            failed = [_unported(each, code.reason) for each in module.functions]
            modules[number] = module = replace(module, functions=failed)
            code = _code(target, module)
        texts |= {parent / "__init__.py": "" for parent in module.path.parents[:-1]}
        texts[module.path] = code
    taken = Names()
    for module in (module for module in modules if module.ported):
        name = taken.fresh("_".join(module.path.with_suffix("").parts))
        texts[Path("tests", f"test_{name}.py")] = suite.test_file(name, module.ported)
        texts[Path("tests", "cases", f"{name}.json")] = suite.cases(
            module.path, target, module.ported, Path(folder, "tests")
        )
    texts[Path("tests/calling.py")] = (files("konrul.crosscheck") / "calling.py").read_text()
    harness = (files(__package__) / "harness.py").read_text()
    texts[Path("tests/harness.py")] = harness.replace("\nfrom konrul.crosscheck.", "from ")
    texts[Path("tests/conftest.py")] = _CONFTEST.format(target)
    texts[Path("pytest.ini")] = _PYTEST
    texts[Path("TODO.md")] = "".join(f"{line}\n" for line in _todo(modules, scan))
    write_folder(Path(folder), texts)
    ported = [each.translation for module in modules for each in module.ported]
    tested = sum(bool(each and each.check) for each in ported)
    return Package(len(ported), tested, len(scan.functions) - len(ported))


def _one_of_each_name(functions: Sequence[Finding]) -> list[Finding]:
    """C++ has overloads, and a build may compile one file in two ways."""
    first: dict[str, Finding] = {}
    return [
        _unported(each, "the module already has a function of this name")
        if each.code and first.setdefault(each.name, each) is not each
        else each
        for each in functions
    ]


def _unported(function: Finding, reason: str) -> Finding:
    return replace(function, translation=function.translation and Translation(None, problem=reason))


def _code(target: str, module: _Module) -> str:
    programs = [each.program for each in module.ported if each.program]
    if not programs:
        return '"""Nothing in this file could be ported: see TODO.md."""\n'
    return export.emit(programs, target)


def _todo(modules: Sequence[_Module], scan: Scan) -> Iterator[str]:
    yield "# Left to port by hand"
    for module in modules:
        if left := [each for each in module.functions if each.reason or each.problem]:
            yield f"\n## {_literal(module.file)}, into {_literal(str(module.path))}\n"
        for each in left:
            what = "is ported, but has no test: " if each.code else ""
            reason = _literal(each.reason or each.problem or "")
            yield f"- [ ] {_literal(each.name)} (line {each.line}) {what}{reason}"
            yield from (f"  - a call is not followed: {_literal(why)}" for why in each.unfollowed)
            if each.reason and each.einsum:
                yield "  - the loop nests that lift:"
                yield from (f"    - {_literal(line)}" for line in each.einsum)
    if scan.unread:
        yield "\n## Files that do not compile\n"
        yield from (f"- [ ] {_literal(each.file)}: {_literal(each.reason)}" for each in scan.unread)
    if not scan.unread and not any(e.reason or e.problem for m in modules for e in m.functions):
        yield "\nNothing."


def _literal(text: str) -> str:
    """A Markdown code span, which no text can end early."""
    fence = "`"
    while fence in text:
        fence += "`"
    padding = " " * (len(fence) > 1)
    return padding.join([fence, " ".join(text.splitlines()), fence])
