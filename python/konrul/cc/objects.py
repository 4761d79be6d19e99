"""Lifting one preprocessed file, for an object that has fast paths in it."""

from __future__ import annotations

import ctypes.util
import os
import platform
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from konrul.cc.command import Command
from konrul.cc.preprocessed import Preprocessed
from konrul.cc.settings import Settings
from konrul.cc.swap import Swap
from konrul.cc.toolchain import compile_parts, run
from konrul.errors import InputError
from konrul.export import c
from konrul.export.c.syntax import string
from konrul.frontend.source import Kernel, read_kernels
from konrul.lifting import lift_kernel
from konrul.results import Strategy
from konrul.rewriting import Outcome, Rewriter
from konrul.summary import smt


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
            macros = [
                f"-DKONRUL_BLAS={string(blas or '')}",
                f"-DKONRUL_EXACT={settings.keep_order:d}",
            ]
            contents = compile_parts(command, text, c.in_parts(text.text, patches), macros, folder)
    return Swap(contents, tuple(notices), tuple(_details(outcomes)))


def _obstacle(command: Command, text: Preprocessed) -> str | None:
    if flag := command.special_flag:
        return f"it is built with {flag}"
    if word := text.foreign_word:
        return f"it uses {word}"
    if not text.text:
        return "the compiler cannot preprocess it alone"
    target = run(command.compiler[-1], *command.flags, "-dumpmachine").decode().strip()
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
