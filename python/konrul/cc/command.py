"""A command line of gcc or clang, taken apart."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from konrul.files import with_responses

Option = tuple[str, ...]  # a flag with its value, or an input file

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
_WITH_VALUE = frozenset(
    """-o -x -D -U -I -L -l -B -T -u -e -z -A -MF -MT -MQ -MJ -include -imacros -isystem -iquote
    -idirafter -iprefix -iwithprefix -iwithprefixbefore -isysroot -imultilib -include-pch -Xclang
    -Xlinker -Xassembler -Xpreprocessor -mllvm -target --sysroot --param -aux-info -dumpbase
    -dumpdir -specs --serialize-diagnostics""".split()  # noqa: SIM905
)
_NO_OBJECT = ("-E", "-S", "-M", "-MM", "-fsyntax-only", "-###", "-emit-llvm", "--analyze", "-")
# Such code is not ordinary C in an ordinary object, or goes with other files that are written.
_SPECIAL = (
    *("--coverage", "-fprofile-", "-ftest-coverage", "-fcoverage", "-gsplit-dwarf"),
    *("-fsanitize=", "-ffreestanding", "-nostdinc", "-fwhole-program", "-frounding-math"),
)
_SIDE_FILES = (
    *("-M", "-Wp,-M", "-Wa,-a", "-save-temps", "-fstack-usage", "-fdump-", "-fopt-info"),
    *("-fcallgraph-info", "-aux-info", "--serialize"),
)
_PREPROCESSING = ("-D", "-U", "-I", "-i", "-A", "-Wp,", "-Xpreprocessor", "-pedantic", "-Xclang -i")
_FOR_FAST_PATHS = (
    *("-m", "-fno-builtin", "-fno-strict-aliasing", "-fcf-protection"),
    *("-fdebug-prefix-map", "-ffile-prefix-map"),
)


@dataclass(frozen=True)
class Command:
    compiler: tuple[str, ...]
    options: tuple[Option, ...]

    @staticmethod
    def parse(words: Sequence[str]) -> Command:
        count = 2 if os.path.basename(words[0]) in _LAUNCHERS else 1
        rest = list(with_responses(words[count:], Path()))
        # Of a response file that only the compiler can make out, nothing is known.
        options = () if any(word.startswith("@") for word in rest) else tuple(_options(iter(rest)))
        return Command(tuple(words[:count]), options)

    def has(self, *flags: str) -> bool:
        return any(option[0] in flags for option in self.options)

    @property
    def output(self) -> str | None:
        return next((option[1] for option in self.options[::-1] if option[0] == "-o"), None)

    @property
    def sources(self) -> list[str]:
        """The C files that it makes machine code of."""
        languages = {option[1] for option in self.options if option[0] == "-x"}
        is_c = languages <= {"c"} and "++" not in os.path.basename(self.compiler[-1])
        wanted = is_c and not self.has(*_NO_OBJECT) and self.output not in ("-", os.devnull)
        inputs = (word for word, *_ in self.options if not word.startswith("-"))
        return [word for word in inputs if word.endswith(".c")] if wanted else []

    @property
    def special_flag(self) -> str | None:
        return next((word for word, *_ in self.options if word.startswith(_SPECIAL)), None)

    def object_of(self, source: str) -> Path:
        return Path(self.output or Path(source).with_suffix(".o").name)

    @property
    def flags(self) -> list[str]:
        """Those that say how to compile, not what to read or write."""
        return self._without("-c", "-o", "-x", "-l", "-v")

    @property
    def flags_after_preprocessing(self) -> list[str]:
        return self._without("-c", "-o", "-x", "-l", "-v", starts=_PREPROCESSING)

    @property
    def flags_for_fast_paths(self) -> list[str]:
        """They may go to gcc, though the rest goes to clang."""
        plain = [option[0] for option in self.options if len(option) == 1]
        debugs = [flag for flag in plain if flag.startswith("-g")][-1:] not in ([], ["-g0"])
        return [flag for flag in plain if flag.startswith(_FOR_FAST_PATHS)] + ["-g"] * debugs

    def with_objects(self, objects: Sequence[tuple[str, Path]]) -> list[str]:
        """The same link again, in silence, with these objects in place of their sources."""
        others: dict[Option, Option] = {
            (source,): ("-x", "none", str(path)) for source, path in objects
        }
        kept = (o for o in self.options if not o[0].startswith(_SIDE_FILES))
        return [*self.compiler, *(word for o in kept for word in others.get(o, o)), "-w"]

    def _without(self, *flags: str, starts: tuple[str, ...] = ()) -> list[str]:
        kept = (
            option
            for option in self.options
            if option[0].startswith("-")
            and option[0] not in flags
            and not " ".join(option).startswith((*_SIDE_FILES, *starts))
        )
        return [word for option in kept for word in option]


def _options(words: Iterator[str]) -> Iterator[Option]:
    for word in words:
        if word not in _WITH_VALUE:
            yield (word[:2], word[2:]) if word.startswith(("-o", "-x", "-l")) else (word,)
        elif (value := next(words, "")).startswith("-include") and word == "-Xclang":
            yield word, value, *islice(words, 2)
        else:
            yield word, value
