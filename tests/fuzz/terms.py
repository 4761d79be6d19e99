"""Random subscripts, values and conditions, over the parameters that every kernel may have."""

REALS = ("float", "double")
INTEGERS = ("i8", "u8", "i16", "u16", "int", "int", "unsigned", "long", "size_t")
EXTENTS = {"i": "n", "j": "m", "p": "k"}


class Terms:
    def __init__(self, chance):
        self.chance = chance
        self.real = chance.random() < 0.55
        self.family = REALS if self.real else INTEGERS
        self.main = self.pick(*self.family)
        mixed = self.maybe(0.4)
        names = ("y", "z", "a", "b", "opt", "alpha")
        self.types = {name: self.pick(*self.family) if mixed else self.main for name in names}
        if mixed and self.maybe(0.3):
            self.types[self.pick("a", "y")] = self.pick(*REALS, *INTEGERS)
        self.size = self.pick(*["int"] * 7, "long", "size_t", "size_t", "unsigned", "i16")
        self.rows = {name for name in "ya" if self.maybe(0.04)}
        self.layouts = {}

    def pick(self, *options):
        return self.chance.choice(options)

    def maybe(self, probability):
        return self.chance.random() < probability

    def local_type(self):
        return self.main if self.maybe(0.7) else self.pick(*self.family)

    def element(self, array, indices):
        """An array mostly keeps one layout, so that its accesses meet."""
        if array in self.rows:
            row, column = self.chance.sample([*indices, "0", "1"][: max(2, len(indices))], 2)
            return f"{array}[{row}][{column}]"
        usual = self.layouts.setdefault((array, indices), self.subscript(indices))
        return f"{array}[{usual if self.maybe(0.8) else self.subscript(indices)}]"

    def subscript(self, indices):
        if not indices:
            return self.pick("0", "0", "1")
        if len(indices) > 1 and self.maybe(0.75):
            i, j = self.chance.sample(indices, 2)
            dense = f"{i} * {EXTENTS[j]} + {j}"
            return self.pick(
                *[dense] * 5,
                *[f"{i} * ld + {j}"] * 2,
                *(f"{i} + {j}", f"{i} * {EXTENTS[i]} + {j}", f"{i} * 4 + {j}", f"{dense} + 1"),
            )
        i = self.pick(*indices)
        n = EXTENTS[i]
        if self.maybe(0.65):
            return i
        return self.pick(
            *(f"{i} + 1", f"{i} + 1", f"{i} + off", f"{n} - 1 - {i}", f"{n} + {i}", "0"),
            *(f"2 * {i}", f"2 * {i} + 1", f"{i} * inc", f"{i} * inc", f"idx[{i}]"),
            *(f"{i} / 2", f"{i} % 3", f"({i} + 1) % {n}", f"(u8)({i} + 250)", f"{i} & 3"),
            f"{i} > 0 ? {i} - 1 : 0",
            i if self.real else self.pick(f"(size_t)b[{i}] % 7", f"b[{i}] & 7"),
        )

    def constant(self):
        if self.real:
            return self.pick("0", "1", "2", "0.5f", "0.5", "3.0f", "-1.0f")
        return self.pick("0", "1", "2", "3", "-1", "7", "100", "255", "3u", "20000")

    def leaf(self, indices, extra=()):
        if extra and self.maybe(0.4):
            return self.pick(*extra)
        if self.maybe(0.72):
            return self.element(self.pick(*"aaaabbbyz"), indices)
        return self.pick(self.constant(), self.constant(), "alpha", "alpha", *indices, "n")

    def value(self, indices, extra=(), depth=2):
        if not depth or self.maybe(0.3):
            return self.leaf(indices, extra)
        left, right = (self.value(indices, extra, depth - 1) for _ in range(2))
        if self.maybe(0.62):
            return f"({left} {self.pick(*'++-**')} {right})"
        either = [
            f"({self.condition(indices, extra)} ? {left} : {right})",
            f"({left} {self.pick('<', '>', '>=')} {right} ? {left} : {right})",
            f"({self.pick(*self.family)}){left}",
            f"(-({left}))",
            f"({left} / {self.pick('2', '4', '-2')})",
        ]
        f = self.pick("", "f")
        reals = [f"fabs{f}({left})", f"{self.pick('fmax', 'fmin')}{f}({left}, {right})"]
        reals += [f"floor{f}({left})", f"({self.condition(indices, extra)})"]
        integers = [f"({left} {self.pick('>>', '<<')} {self.pick(1, 3, 7)})", f"abs({left})"]
        integers += [f"({left} {self.pick(*'&|^/%')} {right})", f"({left} % 3)", f"(~{left})"]
        return self.pick(*either, *(reals if self.real else integers))

    def condition(self, indices, extra=()):
        relation = self.pick("<", "<=", ">", ">=", "==", "!=")
        if self.maybe(0.12):
            sides = (self.condition(indices, extra) for _ in range(2))
            return f"({next(sides)} {self.pick('&&', '||')} {next(sides)})"
        if self.maybe(0.55):
            other = self.pick(self.constant(), self.leaf(indices, extra))
            test = f"{self.leaf(indices, extra)} {relation} {other}"
            return f"!({test})" if self.maybe(0.15) else test
        i = self.pick(*indices, *indices, "n")
        return self.pick(
            f"{i} {relation} {self.pick(0, 1, 2, 5, 'm', 'n - 1', 'n / 2', *indices)}",
            f"{i} {relation} {self.pick(1, 16, 128, 256)}",
            *(f"{i} % 2 == 0", f"(unsigned)({i} - 2) < 3", f"(i8){i} {relation} 0"),
            *("flag", "flag == 2", f"(m > 0 && {i} / m > 0 && m > 2)"),
        )
