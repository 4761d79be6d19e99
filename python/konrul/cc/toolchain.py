"""Running the compiler and binutils, for an object that links wherever the original would."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from konrul.cc.command import Command
from konrul.cc.preprocessed import Preprocessed
from konrul.errors import InputError
from konrul.export.c import Parts
from konrul.files import replace_file
from konrul.frontend.clang import complaint

# Nothing fuses: the user's compiler and flags may forbid that, and their code may rely on it.
_FOR_LIBRARY = (
    *("-O3", "-std=gnu11", "-fPIC"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
)


def compile_parts(
    command: Command, text: Preprocessed, parts: Parts, macros: Sequence[str], folder: Path
) -> bytes:
    """The fast paths have flags of their own, so the user's idle OpenMP pragmas stay idle."""
    compiler, flags = command.compiler[-1], command.flags_after_preprocessing
    (folder / "library.c").write_bytes(os.fsencode(parts.library))
    (folder / "declarations.c").write_bytes(os.fsencode(parts.declarations))
    prelude = run(compiler, "-E", "-P", folder / "declarations.c")
    (folder / "source.i").write_bytes(Preprocessed(parts.source).with_prelude(prelude))

    # The library speaks gcc's OpenMP. Without gcc, only the BLAS has threads.
    gcc = compiler if text.is_from_gcc else shutil.which("gcc")
    ours = [gcc or compiler, *command.flags_for_fast_paths, *_FOR_LIBRARY, *macros]
    threads = "-fopenmp" if gcc else "-fopenmp-simd"
    common = ["-w", "-fno-lto", f"-fdebug-prefix-map={folder}=konrul", "-c", "-o"]
    source, library, needs, whole = (folder / f"{name}.o" for name in range(4))
    with ThreadPoolExecutor() as pool:
        users = pool.submit(run, compiler, *flags, *common, source, folder / "source.i")
        run(*ours, threads, *common, library, folder / "library.c")
        (folder / "needs.c").write_text(_weaken(library))
        run(*ours, *common, needs, folder / "needs.c")
        users.result()
    run("ld", "-r", source, library, needs, "-o", whole)
    run("objcopy", "--wildcard", "--localize-symbol=konrul_*", whole)
    return whole.read_bytes()


def _weaken(library: Path) -> str:
    """Lets it link without the functions that it calls. Gives C that tells if they are there."""
    rows = (row.split() for row in run("nm", "-P", library).decode().splitlines())
    # Names with a leading underscore are the compiler's own support, which every link has.
    names = [
        name for name, kind, *_ in rows if kind == "U" and not name.startswith(("_", "konrul"))
    ]
    run("objcopy", *(f"--weaken-symbol={name}" for name in names), library)
    declarations = (
        f'extern char has_{name} __asm__("{name}") __attribute__((weak));' for name in names
    )
    test = " && ".join([*(f"&has_{name}" for name in names), "1"])
    return "\n".join([*declarations, f"int konrul_is_linked(void) {{ return {test}; }}\n"])


def relink(command: Command, objects: Mapping[str, bytes]) -> None:
    output = Path(command.output or "a.out")
    with tempfile.TemporaryDirectory() as folder:
        paths = [(source, Path(folder, f"{at}.o")) for at, source in enumerate(objects)]
        for source, path in paths:
            path.write_bytes(objects[source])
        run(*command.with_objects(paths), "-o", linked := Path(folder, "linked"))
        replace_file(output, linked.read_bytes())


def run(*words: str | Path) -> bytes:
    done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
    if error := complaint(done):
        raise InputError(error)
    return done.stdout
