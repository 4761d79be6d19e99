"""Building an object file that has the user's code, and fast paths in it."""

from __future__ import annotations

import ctypes.util
import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from konrul.cc.command import Command
from konrul.cc.preprocessed import Preprocessed
from konrul.cc.settings import Settings
from konrul.cc.swap import Swap
from konrul.errors import InputError
from konrul.export import c
from konrul.export.c.syntax import string
from konrul.files import replace_file
from konrul.frontend.clang import complaint
from konrul.frontend.source import Kernel, read_kernels
from konrul.lifting import lift_kernel
from konrul.results import Strategy
from konrul.rewriting import Outcome, Rewriter
from konrul.summary import smt

# The user's flags that apply to the fast paths too.
_INHERITED = ("-m", "-g", "-fcf-protection", "-fdebug-prefix-map", "-ffile-prefix-map")
_FOR_LIBRARY = ("-O3", "-std=gnu11", "-fPIC", "-fno-math-errno", "-fno-trapping-math")


def build(command: Command, source: str, text: Preprocessed, settings: Settings) -> Swap:
    """Raises `InputError` if the file cannot be read or compiled."""
    if _is_excluded(source, settings):
        return Swap()
    if reason := _obstacle(command, text):
        raise InputError(reason)
    blas = settings.blas and not settings.keep_order and _find_blas(settings.blas)
    options = c.Options(settings.keep_order, bool(blas), loads_blas=True, check=settings.check)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        outcomes = _lift(command, text, folder / "source.c", settings, options)
        patches = [patch for outcome in outcomes for patch in outcome.patches if patch.path]
        notices = [f"{o.lift.reason} [{o.lift.name}: not lifted]" for o in outcomes if o.failed]
        contents = None
        if patches:
            unit = hashlib.sha256(repr((text.text, command.flags)).encode()).hexdigest()[:16]
            macros = [f"-DKONRUL_UNIT=u{unit}", f"-DKONRUL_BLAS={string(blas or '')}"]
            macros += [f"-DKONRUL_EXACT={settings.keep_order:d}"]
            macros += ["-ffp-contract=off"] * settings.keep_order
            contents = _compile(command, text, c.in_parts(text.text, patches), macros, folder)
    return Swap(contents, tuple(notices), tuple(_details(outcomes)))


def relink(command: Command, objects: Mapping[str, bytes], added: Sequence[str]) -> None:
    output = Path(command.output or "a.out")
    with tempfile.TemporaryDirectory() as folder:
        paths = [(source, Path(folder, f"{at}.o")) for at, source in enumerate(objects)]
        for source, path in paths:
            path.write_bytes(objects[source])
        _run(*command.with_objects(paths), *added, "-o", linked := Path(folder, output.name))
        replace_file(output, linked.read_bytes())


def _obstacle(command: Command, text: Preprocessed) -> str | None:
    if flag := command.special_flag:
        return f"it is built with {flag}"
    if not text.text:
        return "the compiler cannot preprocess it alone"
    target = _run(command.compiler[-1], *command.flags, "-dumpmachine").decode().strip()
    if not target.startswith(platform.machine()) or "linux" not in target:
        return f"it is built for {target}, and is proved only for this machine"
    return None


def _find_blas(name: str) -> str | None:
    """As the loader will know it. The default may be missing; a library that was asked for not."""
    found = os.path.abspath(name) if "/" in name else ctypes.util.find_library(name)
    if name != Settings.blas and not (found and ("/" not in found or os.path.isfile(found))):
        raise InputError(f"the BLAS {name} is not found")
    return found


def _is_excluded(name: str, settings: Settings) -> bool:
    """A file may be named by any end of its path."""
    path = os.path.abspath(name)
    return any(
        fnmatchcase(path, pattern) or fnmatchcase(path, f"*/{os.path.normpath(pattern)}")
        for pattern in settings.excluded_files
    )


def _lift(
    command: Command, text: Preprocessed, path: Path, settings: Settings, options: c.Options
) -> list[Outcome]:
    flags = command.flags_after_preprocessing
    contents, more = text.for_clang(any(flag.startswith("-fopenmp") for flag in flags))
    path.write_bytes(contents)

    def is_wanted(kernel: Kernel) -> bool:
        named = any(fnmatchcase(kernel.name, pattern) for pattern in settings.excluded)
        return kernel.has_loop and not named and not _is_excluded(kernel.position.file, settings)

    kernels = list(filter(is_wanted, read_kernels(path, (), [*flags, *more])))
    smt.prepare()
    lifter = partial(lift_kernel, strategy=Strategy.NO_GUESS, or_nests=False)
    return Rewriter(path, [*flags, *more], options).outcomes(kernels, lifter, settings.timeout)


def _compile(
    command: Command, text: Preprocessed, parts: c.Parts, ours: Sequence[str], folder: Path
) -> bytes:
    """The fast paths have flags of their own, so the user's idle OpenMP pragmas stay idle."""
    compiler, flags = command.compiler[-1], command.flags_after_preprocessing
    (folder / "library.c").write_bytes(os.fsencode(parts.library))
    (folder / "declarations.c").write_bytes(os.fsencode(parts.declarations))
    prelude = _run(compiler, *ours, "-E", "-P", folder / "declarations.c")
    (folder / "source.i").write_bytes(Preprocessed(parts.source).with_prelude(prelude))

    # The library speaks gcc's OpenMP. Without gcc, only the BLAS has threads.
    gcc = compiler if text.is_from_gcc else shutil.which("gcc")
    inherited = (f for f in flags if f.startswith(_INHERITED) and f != "-mllvm")
    library = [gcc or compiler, *inherited, *_FOR_LIBRARY, "-fopenmp" if gcc else "-fopenmp-simd"]
    common = ["-w", "-fno-lto", f"-fdebug-prefix-map={folder}=konrul", "-c", "-o"]
    commands: list[list[str | Path]] = [
        [compiler, *flags, *common, folder / "source.o", folder / "source.i"],
        [*library, *ours, *common, folder / "library.o", folder / "library.c"],
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda words: _run(*words), commands))
    _run("ld", "-r", folder / "source.o", folder / "library.o", "-o", folder / "both.o")
    return (folder / "both.o").read_bytes()


def _details(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        lift, count = outcome.lift, sum(bool(patch.path) for patch in outcome.patches)
        if count:
            whole = lift.program and count == 1
            what = "a fast path" if whole else f"fast paths in {count} of its loop nests"
            yield f"{lift.file}:{lift.line}: {lift.name} has {what}"
        else:
            cause = lift.reason or f"{lift.file}:{lift.line}: its own loops are as good"
            yield f"{cause} [{lift.name}: unchanged]"


def _run(*words: str | Path) -> bytes:
    done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
    if error := complaint(done):
        raise InputError(error)
    return done.stdout
