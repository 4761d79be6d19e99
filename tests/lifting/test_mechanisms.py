"""Searches, flags, bits, structs, scatters and pivots: each beside gcc, and its near misses."""

from types import SimpleNamespace

import konrul
import numpy as np
import pytest
from fuzz.beside_gcc import compare
from konrul import export
from konrul.einsum.program import ReadsAhead

PRELUDE = """#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#define FOR(i, n) for (int i = 0; i < n; i++)
typedef struct { int count; float top; double sums[3]; } Stats;
typedef struct { float p[3], v[3]; int id; } Body;
typedef struct { int lo, hi; } Pair;
typedef struct { int flag : 1; float x; } Bits;
Stats total;
"""
SEARCH = """int f(const uint64_t *k, int n, uint64_t key) {
        FOR(i, n) if (k[i] == key) return i; return -1; }"""
SCATTER = "void f(const int *p, const float *x, float *y, int n) { FOR(i, n) y[p[i]] = x[i]; }"
MOVE = "void f(Body *b, int n, float dt) { FOR(i, n) FOR(k, 3) b[i].p[k] += dt * b[i].v[k]; }"
WIDEN = "void f(Pair *o, const Pair *a, const int *x, int n) { FOR(i, n) o->lo += a->lo * x[i]; }"
LIFTED = {
    "search": SEARCH,
    "search in place": """int f(double *x, int n) {
        FOR(i, n) { if (x[i] < 0) return -1; x[i] = sqrt(x[i]); } return 0; }""",
    "nested search": """int f(const double *a, int n) {
        FOR(i, n) FOR(j, i) if (a[i * n + j] != a[j * n + i]) return 0; return 1; }""",
    "all, on a bool": """_Bool f(float *x, int n) {
        _Bool ok = 1; FOR(i, n) ok &= x[i] > 0; return ok; }""",
    "toggle": "int f(float *x, int n, int on) { FOR(i, n) if (x[i] > 0) on = !on; return on; }",
    "sign": "void f(const int *x, int *y, int n, int s) { FOR(i, n) { y[i] = s * x[i]; s = -s; } }",
    "xor scan": """void f(uint8_t *x, uint8_t *y, int n) {
        uint8_t s = 0; FOR(i, n) y[i] = s ^= x[i]; }""",
    "ragged and": """void f(const int *at, const uint16_t *x, uint16_t *y, int n) {
        FOR(i, n) { uint16_t s = 0xffff; for (int j = at[i]; j < at[i + 1]; j++) s &= x[j];
            y[i] = s; } }""",
    "bit intrinsics": """void f(uint32_t *a, int n, int r) {
        FOR(i, n) a[i] = __builtin_bswap32(a[i])
        + __builtin_popcount(a[i] * 2654435761u); }""",
    "hash": "uint32_t f(char *s, int n, uint32_t h) { FOR(i, n) h = h * 31 + s[i]; return h; }",
    "shifted in": """uint8_t f(uint8_t *s, int n, uint8_t h) {
        FOR(i, n) h = h << 3 ^ s[i]; return h; }""",
    "narrow maximum": """float f(const double *x, int n) {
        float m = 0; FOR(i, n) if (x[i] / 3 > m) m = x[i] / 3; return m; }""",
    "maximum in an unsigned order": """int f(int *x, int n) {
        int m = 0; FOR(i, n) if ((uint64_t)x[i] > (uint64_t)m) m = x[i]; return m; }""",
    "guarded argmin": """int f(const float *x, const int *ok, int n) { float b = 9; int at = -1;
        FOR(i, n) { if (ok[i] < 1) continue; if (x[i] < b) { b = x[i]; at = i; } } return at; }""",
    "saturated sum": """int16_t f(int16_t *x, int n) { int64_t s = 0; FOR(i, n) s += x[i] * 9999;
        x[0] = 0; s >>= 2; return s > 32767 ? 32767 : s < -32768 ? -32768 : s; }""",
    "scatter": SCATTER,
    "scatter backwards": "void f(int *p, int *y, int n) { for (int i = n; i--;) y[p[i]] = i; }",
    "pivot": "void f(double *x, int n, int k) { FOR(i, n) x[i] -= x[k] * 3; }",
    "shortest paths": """void f(float *d, int n) { FOR(k, n) FOR(i, n) FOR(j, n)
        d[i * n + j] = fminf(d[i * n + j], d[i * n + k] + d[k * n + j]); }""",
    "out-struct": """void f(Stats *s, const float *x, int n) { memset(s, 0, sizeof *s);
        FOR(i, n) { s->count++; if (x[i] > s->top) s->top = x[i]; s->sums[1] += x[i]; } }""",
    "returned struct": """Stats f(const float *x, int n) { Stats s = {0};
        FOR(i, n) { s.count += x[i] > 0; FOR(k, 3) s.sums[k] += x[3 * i + k]; } return s; }""",
    "mixed structs": MOVE,
    "mixed structs in bulk": """void f(Body *b, Body *c, const Body *a, int n) {
        memset(b, 0, n * sizeof *b); memcpy(c, a + 1, n * sizeof *c); FOR(i, n) b[i].id = i; }""",
    "a copy across members": """void f(const float *x, float *y, int n) { Body b; b.id = n;
        FOR(k, 3) { b.p[k] = x[k]; b.v[k] = n; } memcpy(y, &b, 24); }""",
    "structs in words": """static Pair add(Pair a, Pair b) {
        return (Pair){a.lo + b.lo, a.hi - b.hi}; }
        void f(Pair *c, const Pair *a, int n) { FOR(i, n) c[i] = add(a[i], a[i + 1]); }""",
    "complex quotients": """double complex f(double complex *a, float complex *b, int n) {
        double complex s = 0; FOR(i, n) s += a[i] / (2 + b[i] / b[0]); return s; }""",
}
CARRIED = "depends on its value in the previous iteration"
REFUSED = {
    "search on a running sum": (
        """int f(float *x, int n) {
        float s = 0; FOR(i, n) if ((s += x[i]) > 1) return i; return n; }""",
        "depends on what it computes",
    ),
    "search of what it wrote": (
        "void f(float *x, int n) { FOR(i, n) { if (x[i] < 0) break; x[i + 1] -= 1; } }",
        "depends on what it computes",
    ),
    "search with no bound": (
        "int f(char *s) { int i = 0; while (s[i]) i++; return i; }",
        "depends on the data",
    ),
    "three states": ("int f(int n, int s) { FOR(i, n) s = (s + 1) % 3; return s; }", CARRIED),
    "reflection that rounds": (
        "float f(int n, float s) { FOR(i, n) s = 1 - s; return s; }",
        CARRIED,
    ),
    "flag that is set and cleared": (
        "int f(int *x, int n) { int s = 0; FOR(i, n) s = s ? x[i] > 1 : x[i] > 5; return s; }",
        CARRIED,
    ),
    "two bitwise operators": (
        "int f(int *x, int n, int s) { FOR(i, n) s = (s | x[i]) ^ x[i + 1]; return s; }",
        CARRIED,
    ),
    "product under xor": (
        "int f(int *x, int n, int h) { FOR(i, n) h = h * 3 ^ x[i]; return h; }",
        CARRIED,
    ),
    "rolling hash": (
        "void f(int *x, int *y, int n, int h) { FOR(i, n) y[i] = h = h * 3 + x[i]; }",
        CARRIED,
    ),
    "maximum that wraps": (
        "char f(int *x, int n) { char m = 0; FOR(i, n) if (x[i] > m) m = x[i]; return m; }",
        CARRIED,
    ),
    "argmax of rounded values": (
        """int f(double *x, int n) { float m = 0; int at = 0;
            FOR(i, n) { at = x[i] > m ? at + 1 : at * 2; if (x[i] > m) m = x[i]; } return at; }""",
        CARRIED,
    ),
    "two scatters": (
        "void f(int *p, int *q, int *y, int n) { FOR(i, n) { y[p[i]] = 1; y[q[i]] = 2; } }",
        "their order matters",
    ),
    "scatter that reads itself": (
        "void f(int *p, float *x, float *y, int n) { FOR(i, n) y[p[i]] = y[p[i]] * 2 + x[i]; }",
        "an earlier iteration may have written",
    ),
    "two pivots": (
        "void f(float *x, int n) { FOR(i, n) x[i] = x[1] * x[2]; }",
        "an earlier iteration may have written",
    ),
    "field of a global": (
        "void f(int n) { FOR(i, n) total.count += i; }",
        "the global total.count",
    ),
    "cleared bit-field": (
        "void f(Bits *b, float *x, int n) { memset(b, 0, sizeof *b); FOR(i, n) b->x += x[i]; }",
        "bit-field",
    ),
    "beyond a member": (
        "void f(Body *b, int n) { FOR(i, n) FOR(k, 6) b[i].p[k] = 0; }",
        "may lie outside that member",
    ),
    "bytes of a local struct": (
        """int f(uint8_t *x, int n) { struct { uint8_t name[64]; int id; } r = {{0}, n}; int s = 0;
            FOR(i, n) r.name[i] = x[i]; FOR(i, 68) s += ((uint8_t *)&r)[i]; return s; }""",
        "may lie outside that member",
    ),
    "a choice of members": (
        "void f(Body *b, int *c, int n) { FOR(i, n) *(c[i] > 0 ? b[i].v : b[i].p) = 0; }",
        "may lie outside that member",
    ),
}


@pytest.mark.parametrize("name", LIFTED)
def test_beside_gcc(name, c_file):
    _, calls = compare(c_file(PRELUDE + LIFTED[name]), "f")
    assert calls >= 4


@pytest.mark.parametrize("name", REFUSED)
def test_near_miss(name, lift):
    source, reason = REFUSED[name]
    assert reason in lift(PRELUDE + source, strategy="no-guess").reason


@pytest.mark.parametrize(
    ("source", "einsum"),
    [
        (SCATTER, "y[p[i]] = x[i]"),
        (SCATTER, "y[p[i]] = x[i] if last(-i)"),
        (SCATTER, "t[i] = 1 for 0 <= i < n if last(i)\ny[p[i]] = x[i] if t[i] != 0"),
        (SEARCH, "return maximum(i, k[i] == key ? i32(i) : -1)"),
        (LIFTED["xor scan"], "y[i] = bit_or(0 <= j < i + 1, x[j])"),
    ],
)
def test_wrong_einsum(source, einsum, c_file):
    assert konrul.check(c_file(PRELUDE + source), "f", einsum).answer != "equivalent"


@pytest.fixture
def drop_in(lift):
    def emitted(source):
        module = {}
        exec(export.emit([lift(PRELUDE + source, strategy="no-guess").program], "numpy"), module)
        return module["f"]

    return emitted


def test_search_checks_its_whole_range(drop_in):
    with pytest.raises(ValueError, match="precondition failed: k"):
        drop_in(SEARCH)(np.array([7, 2**63], np.uint64), 3, 7)


@pytest.mark.parametrize(
    ("body", "reads_ahead"),
    [
        ("*y = 1; FOR(i, n) *y = *y && x[i] > 0;", True),
        ("int ok = 0; FOR(i, n) if (!ok) ok = x[i] > 0; *y = ok;", True),
        ("int end = 0; FOR(i, n) { if (!end && !x[i]) end = 1; y[i] = end ? 0 : x[i]; }", True),
        ("int ok = 0; FOR(i, n) if (x[i] > 0) ok = 1; *y = ok;", False),
        ("int at = 0; FOR(i, n) if (x[i] > x[at]) at = i; *y = at;", False),
    ],
)
def test_flag_that_stops_the_reading(body, reads_ahead, lift):
    source = f"{PRELUDE}void f(const int *x, int *y, int n) {{ {body} }}"
    preconditions = lift(source, strategy="no-guess").program.preconditions
    assert any(isinstance(p, ReadsAhead) for p in preconditions) == reads_ahead


def test_inner_search_names_its_arrays(lift):
    source = """void f(int *x, int *y, int n, int m) {
        FOR(i, n) { int j = 0; while (j < m && x[j] != y[i]) j++; y[i] = j; } }"""
    found = lift(PRELUDE + source, strategy="no-guess").program.preconditions
    assert [p.array.name for p in found if isinstance(p, ReadsAhead)] == ["x", "y"]


def test_angle_of_a_real_quotient(drop_in):
    source = """void f(double complex *a, double complex *b, double *y, int n) {
        FOR(i, n) y[i] = atan2(cimag(a[i] / b[i]), creal(a[i] / b[i])); }"""
    angle = np.zeros(1)
    drop_in(source)(np.array([-2 - 2j]), np.array([1 + 1j]), angle, 1)
    assert angle[0] == pytest.approx(np.pi)


def test_structured_array(drop_in):
    bodies = np.ones(3, [("p", "f4", 3), ("v", "f4", 3), ("id", "i4")])
    drop_in(MOVE)(bodies, 2, 0.5)
    assert bodies["p"].tolist() == [[1.5] * 3, [1.5] * 3, [1.0] * 3]


def test_one_struct_passed_twice(drop_in):
    pair = SimpleNamespace(lo=1, hi=0)
    with pytest.raises(ValueError, match=r"o\.lo does not overlap a\.lo"):
        drop_in(WIDEN)(pair, pair, np.array([1, 2], np.int32), 2)
    assert pair.lo == 1
