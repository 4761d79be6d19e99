"""The generated C computes its label, and the splits share no einsum."""

import ctypes
import itertools
import operator
import subprocess

import numpy as np
import pytest
from konrul.einsum.parser import parse
from konrul.einsum.syntax import RETURN, Function, Name, Number, Operation, Reduction, Tensor
from konrul.einsum.types import Type, promote
from konrul.frontend import llvm
from konrul.guess.training.einsums import OUTPUT, Einsum
from konrul.guess.training.loops import Layout
from konrul.guess.training.pairs import Split, compiled, examples, pair
from konrul.guess.training.writer import PRELUDE

SAMPLE = [pair(Split.TRAINING, number) for number in range(300)]
LEADING = 13  # more than any extent
OPERATORS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "%": np.fmod,
    "&": np.bitwise_and,
    "|": np.bitwise_or,
    "^": np.bitwise_xor,
    "<<": np.left_shift,
    ">>": np.right_shift,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def value(term, data, axes, element):
    """The term in NumPy, with C's arithmetic. `axes` has a broadcastable range for each index."""

    def promoted(x):
        return np.asarray(x).astype(np.promote_types(np.asarray(x).dtype, promote(element).dtype))

    match term:
        case Number(text):
            return np.array(float(text)).astype(promote(element).dtype)
        case Name(name):
            return axes[name] if name in axes else promoted(data[name])
        case Tensor(name, subscripts):
            return promoted(
                data[name][tuple(axes.get(getattr(s, "name", 0), 0) for s in subscripts)]
            )
        case Reduction(_, binders, body):
            summed = [axes[binder.name] for binder in binders]
            terms, *_ = np.broadcast_arrays(value(body, data, axes, element), *summed)
            return terms.sum(tuple(np.argmax(a.shape) for a in summed), terms.dtype, keepdims=True)
    operands = [value(operand, data, axes, element) for operand in term.operands]
    match term, operands:
        case Function(name), [x] if name in list(Type):
            return promoted(x.astype(Type(name).dtype))
        case Function(name), _:
            return getattr(np, name.removesuffix("f"))(*operands)
        case Operation("/" | "%"), [_, y] if not y.all():
            raise ZeroDivisionError
        case Operation("/"), [x, y]:
            return x / y if element.is_float else (x - np.fmod(x, y)) // y
        case Operation(symbol), [x, y]:
            return OPERATORS[symbol](x, y)
    return np.where(*operands) if len(operands) == 3 else -operands[0]


def run(each, kernel, library, chance):
    """What the C gives and what the label gives, on the same random data."""
    source, (element, equation) = each.source, (each.einsum.element, each.einsum.equation)
    sizes = {
        n: int(n) if n.isdigit() else int(chance.integers(2, 5)) for n in source.extents.values()
    }
    data, arguments, alive = {}, [], []
    for parameter in kernel.listing.parameters:
        name, array = parameter.name, source.arrays.get(parameter.name)
        if name in sizes or name.startswith("ld_"):
            arguments.append(ctypes.c_long(sizes.get(name, LEADING)))
        elif parameter.type.number:
            data[name] = np.array(chance.integers(1, 50), element.dtype)
            arguments.append(np.ctypeslib.as_ctypes_type(element.dtype)(data[name].item()))
        else:
            shape = [sizes[n] for n in array.extents] if array else [1]
            padded = array and array.layout is Layout.PADDED
            memory = chance.uniform(1, 50, (shape[0], LEADING) if padded else shape)
            memory = data[name] = memory.astype(element.dtype)
            if padded:
                data[name] = memory[:, : shape[1]] if shape[1:] else memory[:, 0]
            if array and array.layout is Layout.ROWS:
                alive.append(memory := np.array([row.ctypes.data for row in memory]))
            arguments.append(ctypes.c_void_p(memory.ctypes.data))
    ranges = np.ix_(*(range(sizes[n]) for n in source.extents.values()))
    axes = dict(zip(source.extents, ranges, strict=True))
    with np.errstate(all="ignore"):
        expected = value(equation.value, data, axes, element).astype(element.dtype)
    function = library[each.name]
    function.restype = np.ctypeslib.as_ctypes_type(element.dtype)
    result = function(*arguments)
    if equation.target != RETURN:
        result = value(equation.target, {OUTPUT: data[OUTPUT]}, axes, element)
    return np.broadcast_arrays(np.asarray(result).astype(element.dtype), expected)


def test_compiled_c_computes_its_label(tmp_path):
    (tmp_path / "pairs.c").write_text(PRELUDE + "".join(each.source.text for each in SAMPLE))
    command = [llvm.tool("clang"), "-w", "-shared", "-fPIC", "-fwrapv", "-ffp-contract=off"]
    subprocess.run([*command, "pairs.c", "-o", "pairs.so", "-lm"], cwd=tmp_path, check=True)
    library, chance, checked = ctypes.CDLL(tmp_path / "pairs.so"), np.random.default_rng(0), 0
    for each, kernel in zip(SAMPLE, compiled(SAMPLE), strict=True):
        try:
            actual, expected = run(each, kernel, library, chance)
        except ZeroDivisionError:
            continue
        checked += 1
        if each.einsum.element.is_float:  # the sums are taken in different orders
            np.testing.assert_allclose(actual, expected, 1e-2, 1e-3, err_msg=each.source.text)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=each.source.text)
    assert checked > 0.9 * len(SAMPLE)


@pytest.mark.parametrize(
    "habit",
    ["while (", "do {", "--)", "++;", " acc", " fixed", "ld_", "**", "][", "memset", " -= ", "_t)"],
)
def test_the_sample_has_each_habit(habit):
    assert any(habit in each.source.text for each in SAMPLE)


def test_the_sample_has_every_element_type():
    assert {each.einsum.element for each in SAMPLE} == set(Type) - {Type.BOOL, Type.INT}


def test_a_label_has_just_the_placeholders_of_its_source():
    def placeholders(text):
        return {word.removesuffix("[") for word in text.split() if word[0].isupper()}

    for example in examples(Split.TRAINING, range(len(SAMPLE))):
        assert placeholders(example.label) == placeholders(example.source), example


def test_a_pair_depends_only_on_its_split_and_number():
    assert list(examples(Split.TRAINING, range(799_990, 800_000)))[5:] == list(
        examples(Split.TRAINING, range(799_995, 800_000))
    )


def test_splits_share_no_einsum():
    families = [{pair(split, number).einsum.family for number in range(100)} for split in Split]
    assert all(one.isdisjoint(other) for one, other in itertools.combinations(families, 2))


def test_a_family_ignores_names_and_commutation_only():
    def family(text):
        return Einsum(parse(text)[0], Type.F32).family

    product = family("c[i,j] = sum(k, a[i,k] * b[k,j])")
    assert product == family("z[p,q] = sum(r, y[r,q] * x[p,r])")
    assert product != family("c[i,j] = sum(k, a[i,k] * b[j,k])")
