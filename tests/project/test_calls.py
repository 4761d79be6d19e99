"""Following calls into other files, and leaving them where that could be wrong."""

import pytest
from konrul import Status
from project.projects import database, each, scanned, write

CALLER = "float g(float);\n" + each("g(y[i])")
TRIPLE = "float g(float x) { return 3 * x; }\n"


def caller(*others, own=CALLER):
    write("p/a.c", own)
    for number, text in enumerate(others):
        write(f"p/b{number}.c", text)
    return scanned()["f"]


def test_calls_are_followed_through_several_files():
    found = caller(
        "float h(float);\nfloat g(float x) { return h(x) + 1; }", TRIPLE.replace("g", "h")
    )
    assert found.einsum == ("y[i] = 3.0 * y[i] + 1.0",)
    assert found.to_json()["follows"] == [
        {"name": "g", "file": "p/b0.c", "line": 2},
        {"name": "h", "file": "p/b1.c", "line": 1},
    ]


def test_static_functions_of_one_name_stay_apart():
    own = "float g(float);\nstatic float h(float x) { return x + 7; }\n" + each("g(h(y[i]))")
    other = "static float h(float x) { return x * 5; }\nfloat g(float x) { return h(x); }\n"
    assert caller(other, "float h(float x) { return 0; }", own=own).einsum == (
        "y[i] = (y[i] + 7.0) * 5.0",
    )


def test_a_static_function_does_not_answer_another_file():
    own = "float g(float);\nstatic float h(float x) { return x; }\n" + each("g(h(y[i]))")
    found = caller("float h(float);\nfloat g(float x) { return h(x); }\n", own=own)
    assert "it calls h, whose effects are unknown" in found.reason


def test_a_public_variable_is_shared():
    own = "extern float gain;\nfloat g(float);\n" + each("g(y[i]) + gain")
    found = caller("float gain = 2;\nfloat g(float x) { return gain * x; }\n", own=own)
    assert found.einsum == ("y[i] = gain * y[i] + gain",)


def test_each_file_keeps_its_own_flags_and_may_be_built_twice():
    write("a.c", CALLER)
    write("b.c", "float g(float x) { return x * (char)K; }\n")
    builds = [f"cc -DK=200 -funsigned-char -fshort-wchar {more} b.c" for more in ("-fPIC", "-O2")]
    assert scanned(database("cc -DK=1 a.c", *builds))["f"].einsum == ("y[i] = y[i] * 200.0",)
    found = scanned(database("cc a.c", builds[0], "cc -DK=200 -fsigned-char b.c"))["f"]
    assert found.status is Status.REFUSED
    assert "defined differently by two builds" in found.unfollowed[0]


TABLE = "static const float w[] = {%d, 1, 4};\n"
MAIN = "int main(void) { return 0; }\n"
DOUBTS = {
    "defined differently": (CALLER, TRIPLE, TRIPLE.replace("3", "4")),
    "defined differently in": (
        CALLER,
        *(TABLE % n + "float g(float x) { return w[(int)x]; }" for n in (2, 3)),
    ),
    "is weak": (CALLER, "__attribute__((weak)) " + TRIPLE),
    "or an alias": (
        CALLER,
        TRIPLE,
        'float h(float x) { return x; }\nfloat g(float) __attribute__((alias("h")));',
    ),
    "static variable": (CALLER, "static float s;\nfloat g(float x) { return s * x; }"),
    "does not match": (CALLER, TRIPLE.replace("float", "double")),
    "does not match its": ("float g();\n" + each("g(y[i])"), TRIPLE),
    "match its definition": (
        "float g(signed char);\n" + each("g(y[i])"),
        "float g(unsigned char x) { return x; }",
    ),
    "variable called s": (
        "static float s;\nvoid set(float x) { s = x; }\nfloat g(float);\n" + each("g(y[i]) + s"),
        "float s;\nfloat g(float x) { return s * x; }",
    ),
    "variable called w": (
        TABLE % 2 + "float g(int);\n" + each("g(i) + w[i]"),
        TABLE % 3 + "float g(int i) { return w[i]; }",
    ),
    "not one program": (CALLER + MAIN, TRIPLE + MAIN),
    "more than 200": (
        CALLER,
        "float h0(float x) { return x; }\n"
        + "".join(f"float h{n + 1}(float x) {{ return h{n}(x); }}\n" for n in range(200))
        + "float g(float x) { return h200(x); }",
    ),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubtful_call_is_not_followed(doubt):
    own, *others = DOUBTS[doubt]
    found = caller(*others, own=own)
    assert "it calls g, whose effects are unknown" in found.reason
    assert doubt in found.unfollowed[0]
    assert not found.follows


def test_the_projects_own_expf_is_not_taken_for_libms():
    own, rough = "#include <math.h>\n" + each("expf(y[i])"), "float expf(float x) { return 1 + x; }"
    assert caller(rough, own=own).einsum == ("y[i] += 1.0",)
    found = caller("__attribute__((weak)) " + rough, own=own)
    assert (found.status, found.einsum) == (Status.REFUSED, ())
    assert "own expf" in found.reason


def test_recursion_across_files_is_refused():
    found = caller("void f(float *, int);\nfloat g(float x) { f(&x, 1); return x; }")
    assert found.status is Status.REFUSED


def test_the_cache_follows_the_callees():
    assert caller().status is Status.REFUSED
    assert caller(TRIPLE).einsum == ("y[i] = 3.0 * y[i]",)
    assert caller(TRIPLE.replace("3", "5")).einsum == ("y[i] = 5.0 * y[i]",)
    assert caller(TRIPLE.replace("3", "5"), TRIPLE).status is Status.REFUSED
