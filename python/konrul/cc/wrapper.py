"""`konrul cc`: run the user's command as it is, and then swap better objects in.

So the diagnostics, the dependency files and the exit status are the compiler's own, and whatever
fails on our side leaves the original in place.
"""

from __future__ import annotations

import pickle
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from konrul import cache
from konrul.cc.command import Command
from konrul.cc.preprocessed import Preprocessed
from konrul.cc.settings import Settings
from konrul.cc.swap import Swap
from konrul.errors import InputError
from konrul.files import replace_file


def wrap(words: Sequence[str], settings: Settings, verbose: bool = False) -> int:
    """Gives the compiler's exit status."""
    command = Command.parse(words)
    if not (compiler := shutil.which(command.compiler[-1])) or not shutil.which(words[0]):
        raise InputError(f"cannot run {' '.join(command.compiler)}: not found")
    # The jobserver's descriptors stay open, for gcc's -flto=jobserver.
    with subprocess.Popen(words, close_fds=False) as original:
        texts = {source: _preprocess(command, source) for source in command.sources}
    if status := original.returncode:
        return status if status > 0 else 128 - status
    objects = {}
    for source, text in texts.items():
        swap = _swap(command, compiler, source, text, settings)
        for line in (*swap.notices, *swap.details * verbose):
            print(f"konrul: {line}", file=sys.stderr)
        if swap.contents:
            objects[source] = swap.contents
    try:
        _install(command, objects)
    except (OSError, InputError) as error:
        print(f"konrul: compiled unchanged: {error}", file=sys.stderr)
    return 0


def _preprocess(command: Command, source: str) -> Preprocessed:
    words = [command.compiler[-1], *command.flags, "-E", source]
    done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
    return Preprocessed(b"" if done.returncode else done.stdout)


def _swap(
    command: Command, compiler: str, source: str, text: Preprocessed, settings: Settings
) -> Swap:
    if text.text and not text.may_loop:
        return Swap()
    flags = command.flags_after_preprocessing
    machine = _machine(any(flag.endswith("=native") for flag in flags))
    inputs = flags, text.text, settings
    entry = cache.entry_for(cache.stamp(compiler), machine, *inputs)
    if entry and (known := entry.read()):
        swap: Swap = pickle.loads(known)
        return swap
    try:
        from konrul.cc.objects import build

        swap = build(command, source, text, settings)
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"internal error: {error!r}"
        return Swap(notices=(f"{source} is compiled unchanged: {cause}",))
    if entry and not text.includes_unseen_files:
        entry.write(pickle.dumps(swap))
    return swap


def _machine(with_processor: bool) -> list[object]:
    """Its shared libraries, LLVM and the BLAS among them. Machines may share a home folder."""
    found: list[object] = []
    with suppress(OSError):
        found.append(cache.stamp("/etc/ld.so.cache"))
    if with_processor:
        with open("/proc/cpuinfo") as lines:
            found.append(next((it for it in lines if it.startswith(("flags", "Features"))), ""))
    return found


def _install(command: Command, objects: dict[str, bytes]) -> None:
    if command.has("-c"):
        for source, contents in objects.items():
            replace_file(command.object_of(source), contents)
    elif objects:
        from konrul.cc.toolchain import relink

        relink(command, objects)
