"""No text makes the parser or the binder fail with anything but an `InputError`."""

from functools import cache

import pytest
from fuzz.batch import kernels_of
from fuzz.source import Source
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from konrul.einsum import syntax
from konrul.einsum.bind import bind
from konrul.einsum.parser import parse
from konrul.einsum.printer import print_lines
from konrul.einsum.program import Program
from konrul.einsum.syntax import REDUCTIONS
from konrul.errors import InputError, Refusal
from konrul.subject import Subject
from konrul.verify.proof import prove

SEEDED = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
FUNCTION = Source(
    "float f(float *y, float *a, u8 *b, int *idx, float alpha, int n, unsigned m) { float s = 0;"
    " for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {"
    " y[i * m + j] = alpha * a[idx[i]] + b[j]; s += a[i]; } return s; }"
)

BINARY = str.split("+ - * / // % << >> & | ^ && || < <= > >= == !=")
NAMES = str.split("i i j j k n m alpha y a b idx t NULL NAN INFINITY")
FUNCTIONS = str.split("min max fmax abs mod int f32 f64 u8 i64 bool exp powf fma nothing")
NUMBERS = ["0", "1", "2", "64", "0.5", "1e39", "1e999", "4294967296", "9" * 30, "9" * 400]
MARKS = [*"()[],:?!=#\n\t", "\n    ", "+=", "for", "if", "else", "return", "\r", "\0", "é", "²"]


def tuples(elements, least=1, most=2):
    return st.lists(elements, min_size=least, max_size=most).map(tuple)


def binders_of(terms):
    return st.builds(syntax.Binder, st.sampled_from("ijkn"), st.none() | tuples(terms, 2))


def tensors_of(terms):
    return st.builds(syntax.Tensor, st.sampled_from(["y", "a", "b", "idx", "t"]), tuples(terms))


def compound(terms):
    return st.one_of(
        tensors_of(terms),
        st.builds(syntax.Operation, st.sampled_from(BINARY), tuples(terms, 2)),
        st.builds(syntax.Operation, st.sampled_from("-!"), tuples(terms, 1, 1)),
        st.builds(syntax.Operation, st.just("?"), tuples(terms, 3, 3)),
        st.builds(syntax.Function, st.sampled_from(FUNCTIONS), tuples(terms)),
        st.builds(
            syntax.Reduction, st.sampled_from(list(REDUCTIONS)), tuples(binders_of(terms)), terms
        ),
    )


leaves = st.sampled_from(
    [
        *map(syntax.Name, NAMES),
        *map(syntax.Number, NUMBERS),
        *(parse(f"t = {text}")[0].value for text in ("a[i]", "b[j]", "idx[i]", "y[i,j]") * 3),
    ]
)
terms = st.recursive(leaves, compound, max_leaves=5)
equations = st.one_of(
    st.builds(syntax.Equation, st.just(syntax.RETURN), terms),
    st.builds(syntax.Equation, st.just(parse("y[i,j] = 0")[0].target), terms),
    st.builds(
        syntax.Equation,
        tensors_of(leaves) | st.builds(syntax.Name, st.sampled_from(NAMES)),
        terms,
        st.sampled_from(["=", "+=", "-=", "*=", "/="]),
        tuples(binders_of(leaves), 0),
        st.none() | terms,
    ),
)
lines = st.one_of(
    equations,
    equations,
    st.builds(syntax.Branch, terms, tuples(equations), tuples(equations, 0, 1)),
    st.builds(syntax.For, binders_of(leaves), tuples(equations)),
)
words = st.sampled_from([*BINARY, *NAMES, *FUNCTIONS, *REDUCTIONS, *NUMBERS, *MARKS * 2])


@st.composite
def damaged(draw):
    text = "\n".join(print_lines(draw(tuples(lines))))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(words | st.just("")) + text[start + draw(st.integers(0, 3)) :]


@cache
def subject():
    with kernels_of([FUNCTION]) as (_, kernels):
        return Subject(kernels["f"])


def printed(tree):
    return "\n".join(print_lines(tree))


@SEEDED
@given(st.text() | st.lists(words).map(" ".join) | damaged())
def test_text_gives_a_tree_that_prints_back_or_an_error_of_one_line(text):
    try:
        tree = parse(text)
    except InputError as error:
        assert str(error).startswith("einsum") and "\n" not in str(error)
    else:
        assert parse(printed(tree)) == tree


@SEEDED
@given(tuples(lines))
def test_a_printed_tree_parses_to_itself(tree):
    assert parse(printed(tree)) == tree


@settings(SEEDED, max_examples=300)
@given(tuples(lines))
def test_a_tree_binds_to_a_program_that_the_proof_can_judge_or_is_an_error(tree):
    try:
        program = bind(tree, subject().scope)
    except InputError as error:
        assert str(error).startswith("einsum: ")
    else:
        assert isinstance(program, Program)
        with pytest.raises(Refusal):
            prove(subject().verifier.summary.tree, program)


@pytest.mark.parametrize(
    "text",
    [
        "y[i] = " + "(" * 50_000 + "a[i]",
        "y[i] = " + "-" * 50_000 + "a[i]",
        "y[i] = " + "a[i] + " * 20_000 + "1",
        "y[i] = " + "a[" * 20_000 + "i" + "]" * 20_000,
        "".join(" " * depth + "if n:\n" for depth in range(300)) + " " * 300 + "t = 1",
        "t = 1\n" * 50_000,
    ],
    ids=["brackets", "signs", "terms", "subscripts", "branches", "lines"],
)
def test_enormous_text_is_an_error(text):
    with pytest.raises(InputError):
        parse(text)
