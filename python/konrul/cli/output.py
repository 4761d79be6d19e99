"""Files and terminals, for every command."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from konrul.errors import InputError


def check_destination(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse before the work is done, rather than after."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder")
    if not path.resolve().parent.is_dir():
        raise InputError(f"{path}: its folder does not exist")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path}: the output would overwrite an input")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None] | None]:
    """A callback for `(done, total)`, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    # It draws only when it is told to: a thread of its own would not survive a fork.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
