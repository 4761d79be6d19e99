"""The kernels in `kernels/`. Their `//!` lines name the function, its flags and some calls."""

import shlex
from dataclasses import dataclass
from pathlib import Path

KERNELS = Path(__file__).resolve().parent / "kernels"


@dataclass(frozen=True)
class Kernel:
    path: Path
    function: str
    flags: tuple[str, ...]
    must_lift: bool

    @property
    def source(self):
        lines = self.path.read_text().splitlines()
        return "\n".join(line for line in lines if not line.startswith("//!")).strip()


def kernels(group="*"):
    found = []
    for path in sorted(KERNELS.glob(f"{group}/*.c")):
        lines = (
            line[3:].partition(":")
            for line in path.read_text().splitlines()
            if line.startswith("//!")
        )
        header = {key.strip(): value.strip() for key, _, value in lines}
        function = (header.get("lift") or header["either"]).split()[0]
        found.append(
            Kernel(path, function, tuple(shlex.split(header.get("flags", ""))), "lift" in header)
        )
    return found
