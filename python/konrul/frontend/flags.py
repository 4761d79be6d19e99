"""The user's compiler flags, less those that would change what the source means."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence

# Flags that choose an output, instrument the code, or relax floating point.
_DROPPED_WITH_VALUE = frozenset(
    [
        "-o",
        "-MF",
        "-MT",
        "-MQ",
        "-MJ",
        "-dumpbase",
        "-dumpdir",
        "-dumpbase-ext",
        "-mllvm",
        "--param",
    ]
)
_DROPPED = frozenset({"-c", "-S", "-E", "-w", "-p", "-pg", "--coverage", "-fsyntax-only"})
_DROPPED_PREFIXES = (
    *("-O", "-g", "-M", "-W", "-pedantic", "-save-temps", "-fdiagnostics", "-fcolor"),
    *("-flto", "-fsanitize", "-fprofile", "-fcoverage", "-finstrument", "-fstack-protector"),
    *("-fopenmp", "-ffast-math", "-funsafe-math", "-ffinite-math", "-fassociative-math"),
    *("-freciprocal-math", "-fno-signed-zeros", "-fno-honor", "-fapprox-func", "-ffp-"),
    *("-fcx-", "-fdenormal", "-frounding-math", "-ftrapping-math", "-fbuiltin"),
    *("-fdebug-", "-ffile-prefix-map", "-ftrivial-auto-var-init", "-mtune=", "--param="),
)
# Those of gcc's own switches that change what C means.
_MEANINGFUL = (
    *("-fsso-struct", "-fplan9", "-fcond-mismatch", "-fplugin", "-fgnu-tm", "-fopenacc"),
    *("-fwide-exec-charset", "-fexec-charset", "-finput-charset", "-fdirectives-only"),
    *("-mabi", "-mpc", "-mlong-double", "-mbig-endian", "-mdaz-ftz", "-m96bit", "-mcall-"),
)
_KEPT_WITH_VALUE = frozenset({"-D", "-U", "-I", "-include", "-isystem", "-iquote", "-Xclang"})

_FINITE = ("-U__FINITE_MATH_ONLY__", "-D__FINITE_MATH_ONLY__=1")
_FAST = ("-D__FAST_MATH__=1", *_FINITE)
_REPLACED = {
    "-Ofast": _FAST,
    "-ffast-math": _FAST,
    "-ffinite-math-only": _FINITE,
    "-fopenmp": ("-D_OPENMP=201511",),
    "-Os": ("-D__OPTIMIZE_SIZE__=1",),
    "-Oz": ("-D__OPTIMIZE_SIZE__=1",),
    "-fsingle-precision-constant": ("-cl-single-precision-constant",),
}


def is_tuning(flag: str) -> bool:
    """Of a flag that clang lacks: whether it is gcc's, and the source means the same without it."""
    if not flag.startswith(("-f", "-m")) or flag.startswith(_MEANINGFUL) or not shutil.which("gcc"):
        return False
    probe = ["gcc", flag, "-E", "-x", "c", os.devnull]
    return subprocess.run(probe, capture_output=True).returncode == 0


def faithful(flags: Sequence[str]) -> list[str]:
    """Flags under which C has its standard meaning, and the preprocessor sees what it saw."""
    kept = ["-U__OPTIMIZE_SIZE__"]
    levels = [flag for flag in flags if flag.startswith("-O")]
    if levels[-1:] in ([], ["-O0"]):
        kept.append("-U__OPTIMIZE__")
    words = iter(flags)
    for flag in words:
        if flag in _DROPPED_WITH_VALUE:
            next(words, None)
        elif flag in _KEPT_WITH_VALUE:
            kept += [flag, next(words, "")]
        elif flag.startswith("-O") and flag != levels[-1]:
            continue
        elif flag in _REPLACED or flag.startswith("-fopenmp="):
            kept += _REPLACED[flag.partition("=")[0]]
        elif flag.startswith("-Wp,-D") or not (
            flag in _DROPPED or flag.startswith(_DROPPED_PREFIXES)
        ):
            kept.append(flag)
    return kept
