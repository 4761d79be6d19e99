"""Finding the LLVM that the pass was built against."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from konrul.errors import InputError

if TYPE_CHECKING:
    from konrul._native import Module


def _location() -> tuple[str, Path, Path]:
    try:
        from konrul import _native
    except ImportError as error:
        raise InputError(f"cannot load LLVM ({error}): install it, or reinstall konrul") from None
    return _native.LLVM_VERSION, Path(_native.LLVM_TOOLS), Path(_native.__file__).parent


def version() -> str:
    return _location()[0]


def tool(name: str) -> Path:
    """A program of that same LLVM: IR and plugins do not carry over to another version."""
    release, tools, _ = _location()
    if not (tools / name).exists():
        major = release.partition(".")[0]
        package = "clang" if name.startswith("clang") else "llvm"
        raise InputError(f"{tools / name} is missing: apt-get install {package}-{major}")
    return tools / name


def plugin() -> Path:
    """The pass plugin, for `opt -load-pass-plugin`."""
    return _location()[2] / "libKonrulPlugin.so"


def parse(code: bytes, origin: str) -> Module:
    release = version()
    from konrul._native import Module

    try:
        return Module(code)
    except ValueError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{origin}: LLVM {release} cannot read this IR: {cause}") from None
