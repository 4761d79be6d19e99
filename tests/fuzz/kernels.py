"""Random C kernels, from shapes that real code has. Many are near misses of a liftable one."""

import re
from random import Random

from fuzz.loops import loop
from fuzz.mutations import mutate_c
from fuzz.native import compiling
from fuzz.programs import block
from fuzz.source import Source
from fuzz.terms import EXTENTS, Terms


def kernel(seed):
    """It may not compile, and many calls of it may be undefined."""
    chance = Random(seed)
    source = _Kernel(chance).source(f"f{seed}")
    return mutate_c(source, chance) if chance.random() < 0.2 else source


def batches(first, count, size=50):
    """`count` kernels that compile, from this seed on."""
    while count:
        batch = compiling([kernel(seed) for seed in range(first, first + size)])[:count]
        first, count = first + size, count - len(batch)
        yield batch


class _Kernel(Terms):
    def source(self, name):
        self.locals, self.result = {}, None
        shapes = [self.map, self.map, self.updates, self.reduce, self.reduce, self.extremum]
        rarer = [self.carry, self.scratch, self.cells, self.walk, self.steps, self.partial_sums]
        rarer += [self.search, self.search, self.states, self.scatter, self.pivot]
        count = self.pick(1, 1, 1, 2)
        if self.maybe(0.15):
            body = block(self)
        else:
            body = " ".join(self.pick(*shapes, *rarer, self.variants)() for _ in range(count))
        declared = "".join(f"{kind} {local} = 0; " for local, kind in self.locals.items())
        returns, end = "void", ""
        if self.result:
            returns, end = self.locals[self.result], f" return {self.result};"
        used = set(re.findall(r"\w+", body)) | {"n"}
        parameters = [
            f"{self.types[p]} {'**' if p in self.rows else '*'}{p}" for p in ("y", "z", "a", "b")
        ]
        parameters += [f"{self.types['opt']} *opt", "int *idx", f"{self.types['alpha']} alpha"]
        parameters += [f"{self.size} {p}" for p in ("n", "m", "k", "ld", "inc", "off")]
        listed = ", ".join(p for p in [*parameters, "int flag"] if re.split(r"\W", p)[-1] in used)
        return Source(f"{returns} {name}({listed}) {{ {declared}{body}{end} }}")

    def local(self, name, kind=None):
        self.locals.setdefault(name, kind or self.local_type())
        return name

    def nest(self, indices, body, outer=()):
        for at, index in reversed(list(enumerate(indices))):
            around = (*outer, *indices[:at])
            extent = EXTENTS[index]
            if around and self.maybe(0.15):
                extent = self.pick(around[-1], f"({around[-1]} + 1)", f"(n - {around[-1]})")
            elif self.maybe(0.08):
                extent = self.pick("3", "4", f"({extent} / 2)", f"({extent} - 1)")
            body = loop(self.chance, index, extent, body, self.pick("int", self.size, self.size))
        return body

    def indices(self):
        return self.pick(("i",), ("i",), ("i",), ("i", "j"), ("j", "i"))

    def guarded(self, statement, indices, extra=(), probability=0.2):
        if not self.maybe(probability):
            return statement
        return f"if ({self.condition(indices, extra)}) {{ {statement} }}"

    def store(self, indices, extra=(), array=None, depth=2):
        target = self.element(array or self.pick(*"yyyz"), indices)
        symbol = self.pick("=", "=", "=", "=", "+=", "+=", "-=", "*=")
        return f"{target} {symbol} {self.value(indices, extra, depth)};"

    def map(self):
        indices = self.indices()
        body = self.guarded(self.store(indices), indices)
        if self.maybe(0.08):
            body = f"if ({self.condition(indices)}) {self.pick('continue', 'break')}; {body}"
        return self.nest(indices, body)

    def updates(self):
        """Statements that read and write the same few elements, under conditions that recur."""
        indices = self.indices()
        test, shared = self.condition(indices), [self.value(indices, depth=1)]
        shared += [self.element(array, indices) for array in "yz"]
        heads = ["", "", f"if ({test}) ", f"if ({test}) ", f"if (!({test})) "]
        lines = [
            self.pick(*heads) + self.store(indices, shared * 2, depth=self.pick(0, 1))
            for _ in range(self.pick(2, 2, 3))
        ]
        if self.maybe(0.4):
            return " ".join(self.nest(indices, line) for line in lines)
        return self.nest(indices, " ".join(lines))

    def finish(self, outer, before, inner, body, name):
        """Run a reduction for each outer index, and store or return its result."""
        text = f"{before} {self.nest(inner, body, outer)}"
        if not outer and self.maybe(0.7):
            self.result = name
            return text
        after = self.pick(name, name, f"{name} * alpha", self.value(outer, [name] * 3, 1))
        store = f"{self.element(self.pick(*'yyz'), outer)} {self.pick('=', '=', '+=')} {after};"
        return self.nest(outer, f"{text} {store}")

    def split(self):
        return self.pick(
            *[((), ("i",))] * 4,
            *[(("j",), ("i",))] * 3,
            *((("i",), ("j",)), (("i", "j"), ("p",)), ((), ("i", "j"))),
        )

    def reduce(self):
        outer, inner = self.split()
        s = self.local("s") if self.maybe(0.7) else self.element("y", outer)
        term = self.value(outer + inner)
        # A product of zeros and ones cannot overflow, whatever its order.
        factor = self.pick(f"({term} > 0 ? 1 : -1)", f"({term} != 2)") if self.real else term
        body = self.pick(
            *[f"{s} += {term};"] * 4,
            *(f"{s} -= {term};", f"{s} *= {factor};", f"{s} = {term} - {s};", f"{s} = {term};"),
            f"{s} = {s} + {term} - {self.leaf(outer + inner)};",
        )
        body = self.guarded(body, outer + inner, [s] * self.maybe(0.2))
        before = self.pick(f"{s} = 0;", f"{s} = 0;", f"{s} = {self.leaf(outer)};", "")
        if s == "s":
            return self.finish(outer, before, inner, body, s)
        if self.maybe(0.3):
            return f"{self.nest(outer, before)} {self.nest(inner + outer, body)}"
        return self.nest(outer, f"{before} {self.nest(inner, body, outer)}")

    def partial_sums(self):
        s, r = self.local("s"), self.local("r", self.locals["s"])
        term = self.value(("i",), depth=1)
        second = re.sub(r"\bi\b", "(i + 1)", term)
        self.result = s
        return (
            f"{{ {self.size} i = 0; for (; i + 1 < n; i += 2) "
            f"{{ {s} += {term}; {r} += {second}; }} "
            f"{self.pick('if (i < n)', 'if (n & 1)', 'if (n % 2)', 'for (; i < n; i++)')} "
            f"{s} += {term}; {s} += {r}; }}"
        )

    def extremum(self):
        outer, inner = self.split()
        x = self.element("a", outer + inner) if self.maybe(0.7) else self.value(outer + inner)
        first = re.sub(rf"\b({'|'.join(inner)})\b", "0", x)
        best = self.local("best") if self.maybe(0.85) else self.element("z", outer)
        at = self.local("at", self.pick("int", "int", "long", "u8"))
        relation, i = self.pick("<", ">", "<=", ">="), inner[-1]
        recorded = re.sub(rf"\b{i}\b", at, x)
        body = self.pick(
            f"if ({x} {relation} {best}) {best} = {x};",
            f"if (!({x} {relation} {best})) {best} = {x};",
            f"{best} = {best} {relation} {x} ? {best} : {x};",
            f"{best} = {x} {relation} {best} ? {x} : {best};",
            f"{best} = {self.pick('fmax', 'fminf')}({best}, {x});",
            *[f"if ({x} {relation} {best}) {{ {best} = {x}; {at} = {i}; }}"] * 3,
            f"if ({x} {relation} {recorded}) {at} = {i};",
            f"if ({x} {relation} alpha) {at} = {i};",
        )
        before = f"{best} = {self.pick(first, first, '0', '-100', 'alpha')}; "
        before += f"{at} = {self.pick(0, 0, -1)};"
        wanted = at if f"{at} =" in body else best
        body = self.guarded(body, outer + inner, probability=0.15)
        return self.finish(outer, before, inner, body, wanted if wanted in self.locals else at)

    def carry(self):
        """Scans, delays, swaps and counters of the kernel's own."""
        indices, s = self.indices(), self.local("s")
        term, target = self.value(indices, depth=1), self.element("y", indices)
        other, c = self.element(self.pick(*"yz"), indices), self.pick("int", "u8", "i8", "unsigned")
        lines = self.pick(
            [f"{s} += {term};", f"{target} = {s};"],
            [f"if ({term} > {s}) {s} = {term};", f"{target} = {s};"],
            [f"{s} = {term};", self.store(indices, [s] * 3, depth=1)],
            [f"{s} = {target};", f"{target} = {other};", f"{other} = {s};"],
            [f"c += {self.pick(1, 2, 3, 'inc', 'i')};", f"z[c] = {term};"],
            [f"c += {self.pick(1, 100, 'alpha')};", self.store(indices, ["c"] * 3, depth=1)],
        )
        if self.maybe(0.4):
            self.chance.shuffle(lines)
        self.result = self.pick(None, self.result, s, self.local("c", c))
        return self.nest(indices, " ".join(lines))

    def search(self):
        """A loop that the data may end, with work before and after the test."""
        outer, inner = self.split()
        indices, s, at = outer + inner, self.local("s"), self.local("at", "int")
        x = self.element(self.pick(*"aaaby"), indices)
        test = f"{x} {self.pick('<', '>', '==', '!=')} {self.leaf(indices, [s] * self.maybe(0.1))}"
        if self.maybe(0.3):
            test = f"{test} {self.pick('&&', '||')} {self.condition(indices)}"
        self.result = self.pick(s, at)
        leave = self.pick("break;", "break;", f"return {self.leaf(indices, [s, at])};")
        found = self.pick("", f"{at} = {inner[-1]};", f"{s} = {x};", self.store(indices, depth=1))
        lines = [f"if ({test}) {{ {found} {leave} }}"]
        work = [f"{s} += {self.value(indices, depth=1)};", self.store(indices, depth=1), f"{at}++;"]
        work.append(f"if ({self.condition(indices)}) return {self.constant()};")
        lines += self.chance.sample(work, self.pick(0, 0, 1, 1, 2))
        self.chance.shuffle(lines)
        if not outer:
            return self.nest(inner, " ".join(lines))
        after = f"{self.element('z', outer)} = {self.pick(s, at)};"
        before = f"{s} = 0; {at} = -1;"
        return self.nest(outer, f"{before} {self.nest(inner, ' '.join(lines), outer)} {after}")

    def states(self):
        """Bits, flags, signs and hashes."""
        outer, inner = self.split()
        indices, s = outer + inner, self.local("s")
        term, test = self.value(indices, depth=1), self.condition(indices)
        changes = [f"{s} = -{s};", f"{s} = !{s};", f"{s} = 1 - {s};", f"{s} = {s} != ({test});"]
        changes += [f"{s} = {s} {self.pick('&&', '||')} {test};", f"{s} = alpha - {s};"]
        if not self.real:
            changes += [f"{s} {symbol}= {each};" for symbol in "&|^" for each in (term, test)]
            changes.append(f"{s} = {s} * {self.pick(3, 31, 'alpha')} + {term};")
            changes.append(f"{s} = {s} << {self.pick(1, 3, 8)} {self.pick(*'|^+&')} {term};")
        body = self.guarded(self.pick(*changes), indices, probability=0.3)
        if self.maybe(0.3):
            body += self.store(indices, [s] * 3, depth=1)
        before = f"{s} = {self.pick(0, 1, 1, -1, 'alpha')};"
        return self.finish(outer, before, inner, body, s)

    def scatter(self):
        indices = self.indices()
        i, j = indices[0], indices[-1]
        places = [f"idx[{i}]", f"idx[{j}]", f"idx[{i}] * m + {j}", f"{i} * 8 + idx[{j}]"]
        places += [f"2 * idx[{i}]", f"2 * idx[{i}] + 1", f"idx[{i} + {j}]"]
        array = self.pick(*(name for name in "yz" if name not in self.rows))
        lines = [
            self.guarded(
                f"{array}[{self.pick(*places)}] = {self.value(indices, depth=1)};", indices
            )
            for _ in range(self.pick(1, 1, 2))
        ]
        return self.nest(indices, " ".join(lines))

    def pivot(self):
        """Each iteration reads an element, or a row, that one of them overwrites."""
        if self.maybe(0.5):
            fixed = [f"z[{self.pick(0, 2, 'k', 'n - 1')}]" for _ in range(self.pick(1, 1, 2))]
            line = f"z[i] {self.pick('=', '+=', '*=')} {self.value(('i',), fixed * 3, 1)};"
            return self.nest(("i",), self.guarded(line, ("i",), fixed))
        own, path = "z[i * n + j]", f"z[i * n + p] {self.pick(*'+-')} z[p * n + j]"
        line = self.pick(f"if ({path} < {own}) {own} = {path};", f"{own} = {path};")
        return (
            "for (int p = 0; p < n && p < 2; p++) for (int i = 0; i < n; i++) "
            f"for (int j = 0; j < n; j++) {line}"
        )

    def scratch(self):
        kind, outer = self.local_type(), self.pick((), (), ("j",))
        size = f"sizeof({kind})"
        start, end = self.pick(
            (f"{kind} *t = malloc(n * {size});", "free(t);"),
            (f"{kind} *t = calloc(n + 1, {size});", "free(t);"),
            (f"{kind} t[16] = {{0}};", ""),
        )
        indices = (*outer, "i")
        symbol = "=" if "malloc" in start else self.pick("=", "+=")
        fill = f"t[i] {symbol} {self.value(indices, depth=1)};"
        reads = ["t[i]", "t[i]", self.pick("t[i]", "t[n - 1 - i]", "t[0]", "t[i / 2]")]
        use = self.nest(("i",), self.store(indices, reads * 2, depth=1))
        if (
            kind == self.types["y"] and "y" not in self.rows and end
        ):  # an overread of t[16] goes unseen
            use = self.pick(use, use, f"memmove(y + {self.pick(0, 1, *outer)}, t, n * {size});")
        return f"{{ {start} {self.nest(outer, self.nest(('i',), fill) + ' ' + use)} {end} }}"

    def cells(self):
        """A number behind a pointer is written, and then steers a loop."""
        cell = self.element(self.pick(*"yz"), ())
        change = f"{cell} {self.pick('=', '+=', '+=', '-=')} {self.value((), depth=1)};"
        test = f"{cell} {self.pick('<', '>', '==')} {self.constant()}"
        body = self.store(("i",), [cell])
        use = self.pick(
            f"if ({test}) {{ {self.nest(('i',), body)} }}",
            self.nest(("i",), f"if ({test}) {body}"),
            self.nest(("i",), f"{change} {body}"),
            f"for (int i = 0; i < n && i < {cell}; i++) {body}",
        )
        return f"{self.guarded(change, ())} {use}"

    def walk(self):
        if self.rows:
            return self.map()
        y, a = self.types["y"], self.types["a"]
        start = self.pick("a", "a", "a + 1", "a + n", "a + (inc < 0 ? (1 - n) * inc : 0)")
        if a == y and self.maybe(0.3):
            start = self.pick("y", "y + 1", "y + off")
        step = self.pick("q++", "q++", "q += inc", "q += 2", "q--")
        body = f"*w++ {self.pick('=', '+=')} {self.value((), ['*q', '*q', 'q[1]'], 1)}; {step};"
        head = self.pick("while (w < y + n)", "while (w != y + n)", "for (int i = n; i > 0; i--)")
        library = self.pick("", "", f"memset(y + {self.pick(0, 1)}, 0, m * sizeof({y})); ")
        return f"{{ {library}{y} *w = y; {a} *q = {start}; {head} {{ {body} }} }}"

    def steps(self):
        """A loop that has to run in order, around loops that need not."""
        s, outer = self.local("s"), self.pick((), (), ("p",))
        there = self.store(("i",), [self.element("y", ("i",)), s, *outer], "z", 1)
        back = self.store(("i",), [self.element("z", ("i",))] * 2, "y", 1)
        lines = [self.nest(("i",), there), self.nest(("i",), back)]
        scalar = self.pick("", f"{s} = {self.element('y', ())};", f"{s} += 1;")
        lines.insert(self.pick(0, 1, 2), scalar)
        self.result = self.pick(self.result, s)
        if self.types["y"] == self.types["z"] and not self.rows and self.maybe(0.25):
            lines = [lines[0], lines[1], f"{self.types['y']} *w = y; y = z; z = w;"]
        # Few steps, so that reals stay small enough to be exact.
        text = f"for (int p = 0; p < k && p < 3; p++) {{ {' '.join(lines)} }}"
        return f"{text} {self.map()}" if self.maybe(0.2) else text

    def variants(self):
        return self.pick(
            lambda: f"if ({self.condition(())}) {{ {self.map()} }} else {{ {self.map()} }}",
            lambda: f"if ({self.condition(())}) {{ {self.reduce()} }}",
            lambda: f"if (n < {self.pick(0, 1, 2)}) abort(); {self.map()}",
            lambda: self.nest(("i",), self.store(("i",), ["(opt ? opt[i] : 1)"] * 3)),
            lambda: self.nest(
                ("i",), f"{self.store(('i',))} if (opt) opt[i] = {self.leaf(('i',))};"
            ),
        )()
