"""`konrul similar` on generated kernels whose answer is known, and on real libraries.

    python benchmarks/similar.py [--functions 1000] [--seed 0] [--keep FOLDER]
    python benchmarks/similar.py --libraries

Each random einsum is written in two to five styles, with other names, parameter orders and operand
orders, and then once or twice with a small change. Two functions are an equivalent pair if they
were written from the same einsum. A group may also join two einsums that are equal by chance, so
each such claim is tested on the code that gcc compiles, and is false if they differ.
"""

import argparse
import ctypes
import itertools
import json
import math
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random

import libraries
import numpy as np
from figures import KONRUL, cold, table
from konrul.containment import run_contained
from konrul.einsum.syntax import (
    RETURN,
    Number,
    Operation,
    Tensor,
    children,
    subterms,
    with_children,
)
from konrul.einsum.types import Type
from konrul.guess.training.einsums import draw
from konrul.guess.training.loops import Layout
from konrul.guess.training.writer import PRELUDE, _c_type, _Writer

PER_FILE = 10
LARGE = 1000  # near this size, and nowhere else, one kind of near miss returns early
OTHER_OPERATOR = {"+": "-", "-": "+", "*": "+", "/": "*", "<": "<=", ">": ">=", "&": "|", "^": "|"}
OTHER_TYPE = {Type.F32: Type.F64, Type.F64: Type.F32}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    stars: int  # 0 for a scalar, 1 for an array and 2 for a table of rows
    is_size: bool


@dataclass(frozen=True)
class Kernel:
    name: str
    family: int
    change: str  # empty for the einsum itself
    text: str
    parameters: tuple[Parameter, ...]
    returns: Type | None
    trap: str | None  # the size on which it returns early

    @property
    def label(self):
        return self.family, self.change


class Restyler(_Writer):
    """Keeps the sizes and memory layout of `model`: another layout is another function."""

    def __init__(self, einsum, chance, model):
        self.model = model
        super().__init__(einsum, chance)

    def _extents(self, tensors):
        return self.model.extents

    def _array(self, tensor):
        layout = self.model.arrays[tensor.name].layout
        if layout in (Layout.FLAT, Layout.NESTED):
            layout = self.chance.choice((Layout.FLAT, Layout.FLAT, Layout.NESTED))
        return replace(super()._array(tensor), layout=layout)


def write(einsum, model, chance, name, family, change=""):
    value = commuted(einsum.equation.value, chance)
    einsum = replace(einsum, equation=replace(einsum.equation, value=value))
    writer = Restyler(einsum, chance, model)
    writer.statement()
    returns = einsum.element if einsum.equation.target == RETURN else None
    declarations = writer.parameters()
    chance.shuffle(declarations)
    declarations.sort(key=lambda text: "[" in text)  # after the sizes that they use
    olds = [re.search(r" \**(\w+)", text)[1] for text in declarations]
    names = dict(zip(olds, (f"v{n}" for n in chance.sample(range(60), len(olds))), strict=True))
    sizes = [old for old in olds if old in writer.extents.values()]
    parameters = tuple(
        Parameter(names[old], Type.I64 if text.startswith("long") else Type.I32, 0, True)
        if old in sizes or old.startswith("ld_")
        else Parameter(names[old], einsum.element, text.count("*") + ("[" in text), False)
        for old, text in zip(olds, declarations, strict=True)
    )
    lines, trap = writer.top, sizes[0] if change == "one large size" else None
    if trap:
        lines = [f"if ({trap} == {LARGE + family}) return{' 1' * bool(returns)};", *lines]
    head = f"{_c_type(returns) if returns else 'void'} {name}({', '.join(declarations)}) {{"
    text = re.sub(r"\w+", lambda word: names.get(word[0], word[0]), "\n  ".join([head, *lines]))
    return Kernel(name, family, change, f"{text}\n}}\n\n", parameters, returns, names.get(trap))


def commuted(term, chance):
    parts = [commuted(child, chance) for child in children(term)]
    if isinstance(term, Operation) and term.symbol in ("+", "*") and chance.random() < 0.3:
        parts.reverse()
    return with_children(term, parts)


def changes(einsum, model, chance):
    """One near miss of each kind that the einsum allows."""
    value, found = einsum.equation.value, {}

    def put(kind, old, new):
        def visit(term):
            return new if term is old else with_children(term, list(map(visit, children(term))))

        found[kind] = replace(einsum, equation=replace(einsum.equation, value=visit(value)))

    terms = list(subterms(value))
    for term in chance.sample(terms, len(terms)):
        match term:
            case Operation(symbol, (_, _) as operands) if symbol in OTHER_OPERATOR:
                put("operator", term, Operation(OTHER_OPERATOR[symbol], operands))
            case Number(text) if "." in text:
                put("constant", term, Number(repr(float(text) * 1.01)))
            case Tensor(name, (a, b, *rest)) if a != b:
                put("transposition", term, Tensor(name, (b, a, *rest)))
    if einsum.element.bits >= 32:
        other = OTHER_TYPE.get(einsum.element) or einsum.element.with_sign(False)
        if other is not einsum.element:
            found["type"] = replace(einsum, element=other)
    if not all(extent.isdigit() for extent in model.extents.values()):
        found["one large size"] = einsum
    return list(found.items())


def generate(count, seed):
    chance, kernels = Random(seed), []
    for family in itertools.count():
        if len(kernels) >= count:
            break
        einsum = draw(chance)
        model = _Writer(einsum, chance)
        misses = changes(einsum, model, chance)
        variants = [("", einsum)] * chance.randint(2, 5)
        variants += chance.sample(misses, min(len(misses), chance.randint(1, 2)))
        for change, variant in variants:
            kernels.append(write(variant, model, chance, f"f{len(kernels)}", family, change))
    return chance.sample(kernels[:count], count)


def call(library, kernel, arguments, seed, large):
    """Every array after a call, and the result, under the names of the group's first function."""
    memory, values = {}, []
    for parameter in kernel.parameters:
        shared = arguments.get(parameter.name, "")
        chance = np.random.default_rng([seed, *shared.encode()])
        data = chance.integers(1, 60, 1 << 20) / (8 if parameter.type.is_float else 1)
        data = (data % 4 + 2 if parameter.is_size else data).astype(parameter.type.dtype)
        if not parameter.stars:
            values.append(np.ctypeslib.as_ctypes_type(data.dtype)(large.get(shared, data[0])))
            continue
        memory[shared] = data
        rows = (data.ctypes.data + np.arange(2 * LARGE) * 16 * data.itemsize).ctypes
        values.append(rows if parameter.stars == 2 else ctypes.c_void_p(data.ctypes.data))
    function = ctypes.CDLL(library)[kernel.name]
    function.restype = kernel.returns and np.ctypeslib.as_ctypes_type(kernel.returns.dtype)
    result = function(*values)
    if kernel.returns:
        memory[arguments["return"]] = np.array([result])
    return memory


def agree(library, sides, seed, large):
    """Whether two compiled functions give the same, with their arguments paired as claimed."""
    these, those = (call(library, *side, seed, large) for side in sides)
    for name in these.keys() & those.keys() - {""}:
        length = min(len(these[name]), len(those[name]))
        if not np.allclose(these[name][:length], those[name][:length], 1e-4, 1e-4, True):
            return False
    return True


def judge(members, folder):
    """A group that joins several einsums. `members` has a kernel and its arguments for each."""
    first, *others = members
    library = str(folder / f"{first[0].name}.so")
    text = PRELUDE + "".join(kernel.text for kernel, _ in members)
    command = ["gcc", "-shared", "-fPIC", "-fwrapv", "-xc", "-", "-o", library, "-lm"]
    subprocess.run(command, input=text.encode(), check=True)
    traps = [{arguments.get(k.trap, ""): LARGE + k.family} for k, arguments in members if k.trap]
    jobs = [
        partial(agree, library, (first, other), seed, large)
        for other, seed, large in itertools.product(others, range(6), [{}, *traps])
    ]
    # A division by zero is undefined in C, so it says nothing. Any other crash counts against.
    outcomes = (outcome for _, outcome in run_contained(jobs, 60, 1))
    defined = [each for each in outcomes if signal.strsignal(signal.SIGFPE) not in str(each)]
    if not defined:
        return "dividing by zero on every input tried"
    return "equal by chance" if all(each is True for each in defined) else "false"


def similar(paths, flags=()):
    """The report, and the seconds that it took."""
    done = cold(KONRUL, "similar", *paths, "--json", "--", *flags)
    if done.status:
        sys.exit(f"konrul similar ended with {done.status}\n{done.errors}")
    return json.loads(done.output), done.seconds


def on_generated(count, seed, folder):
    drawn = generate(count, seed)
    for at in range(0, count, PER_FILE):
        text = PRELUDE + "".join(kernel.text for kernel in drawn[at : at + PER_FILE])
        (folder / f"part{at // PER_FILE:03}.c").write_text(text)
    (report, seconds), kernels = similar([folder]), {kernel.name: kernel for kernel in drawn}
    leaders = {m["name"]: group[0]["name"] for group in report["groups"] for m in group}
    styles = defaultdict(list)
    for kernel in drawn:
        styles[kernel.label].append(leaders.get(kernel.name, kernel.name))
    pairs = sum(math.comb(len(each), 2) for each in styles.values())
    found = sum(math.comb(n, 2) for each in styles.values() for n in Counter(each).values())
    for each in styles.values():
        if len(set(each)) > 1:
            print("  apart:", *sorted(set(each)), file=sys.stderr)

    verdicts = Counter(false=0)
    for group in report["groups"]:
        members = {kernels[m["name"]].label: (kernels[m["name"]], m["arguments"]) for m in group}
        if len(members) > 1:
            verdicts[verdict := judge(list(members.values()), folder)] += 1
            print(
                f"  {verdict}:", *(kernel.name for kernel, _ in members.values()), file=sys.stderr
            )
    rows = [
        ["equivalent pairs found", f"{found:,} of {pairs:,} ({found / pairs:.1%})"],
        ["false groups", f"{verdicts['false']} of {len(report['groups'])}"],
        ["time", f"{seconds:.0f} s"],
    ]
    table([f"{count:,} functions", ""], rows)

    near = {frozenset((m["first"]["name"], m["second"]["name"])) for m in report["near_misses"]}
    listed = defaultdict(list)
    for (family, change), (name, *_) in styles.items():
        if change and name not in styles[family, ""]:
            listed[change].append(any({name, other} in near for other in styles[family, ""]))
    rows = ([change, f"{sum(hits)} of {len(hits)}"] for change, hits in sorted(listed.items()))
    table(["change", "listed as a near miss of its original"], rows)


def on_libraries():
    both = [libraries.cmsis(), libraries.volk()]
    files = [file for library in both for file in library.files if "dot_prod" in file.name]
    report, _ = similar(files, [flag for library in both for flag in library.flags])
    for group in report["groups"]:
        print(" ", *(member["name"] for member in group))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--functions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="write the kernels into this new folder")
    parser.add_argument(
        "--libraries", action="store_true", help="the dot products of CMSIS-DSP and VOLK"
    )
    options = parser.parse_args()
    if options.libraries:
        on_libraries()
    elif options.keep:
        options.keep.mkdir()
        on_generated(options.functions, options.seed, options.keep)
    else:
        with tempfile.TemporaryDirectory() as folder:
            on_generated(options.functions, options.seed, Path(folder))


if __name__ == "__main__":
    main()
