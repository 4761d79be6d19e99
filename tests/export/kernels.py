"""Programs of every kind that the language has, with the arguments that make each one hard."""

from math import inf, nan

from export.notation import (
    add,
    arrays,
    assign,
    greatest,
    indices,
    least,
    libm,
    poly,
    product,
    program,
    scalars,
    sizes,
    total,
    where,
)
from konrul.einsum.expr import Storage
from konrul.einsum.program import If, Loop, Return, Table, Temporary

i, j, k, q, t = indices("i j k q t")
m, n, p, ld, inc = sizes("m n p ld inc")
alpha, beta = scalars("f32", "alpha beta")
a, b, c, x, y = arrays("f32", "a b c x y")
u, v, w, at, row = arrays("i32", "u v w at row")
pixels, light = arrays("u8", "pixels light")
(tmp,) = arrays("f32", "tmp", Storage.TEMPORARY)
(lut,) = arrays("f32", "lut", Storage.TABLE)
src, dst = arrays("f32", "src dst", Storage.ROWS)
I, J, K, Q = i.upto(m), j.upto(n), k.upto(p), q.upto(3)  # noqa: E741

SIZES = [
    {"m": m_, "n": n_, "p": p_, "ld": ld_, "inc": inc_}
    for m_, n_, p_, ld_, inc_ in [
        (4, 5, 3, 6, 2),
        (7, 7, 7, 7, 1),
        (1, 1, 1, 0, 0),
        (3, 4, 0, 2, -1),
        (0, 3, 2, 5, 1),
        (5, -2, 2, -5, -3),
        (4, 3, 2, -4, 3),
        (3, 5, 2, 300, 150),
    ]
]
SPECIAL = [1, nan, -2, inf, 0, 3, -inf, 0.5, -1, 2, 0] * 40
ROWS = {"row": [0, 2, 2, 5, 4, 9, 9, 12], "at": [3, 0, 7, 7, 1, 2, 9, 4, 4, 0, 8, 5] * 5}
peak = greatest(k.upto(n), a[i * n + k])
weight = lambda index: libm("exp", a[i * n + index] - peak)  # noqa: E731
inside = (i + k - 1 >= 0) & (i + k - 1 < m)
start = where(inc < 0, (1 - n) * inc, 0 * n)

KERNELS = {
    "gemm": program(add(c[i * ld + j], total(K, alpha * a[i * p + k] * b[k * n + j]), I, J)),
    "gemm_beta": program(
        assign(
            c[j * m + i], alpha * total(K, a[k * m + i] * b[j * p + k]) + beta * c[j * m + i], I, J
        )
    ),
    "gemv": program(assign(y[i], total(J, a[40 + i * ld + j] * x[40 + j * inc]), I)),
    "gemv_transposed": program(
        assign(y[j], y[j] * beta, J), add(y[j], alpha * x[i] * a[i * n + j], I, J)
    ),
    "batched": program(
        assign(
            c[(q * m + i) * n + j],
            total(K, a[(q * m + i) * p + k] * b[(q * p + k) * n + j]),
            Q,
            I,
            J,
        )
    ),
    "mode_product": program(
        assign(c[(q * m + i) * n + j], total(K, a[i * p + k] * b[(q * p + k) * n + j]), Q, I, J)
    ),
    "chain": program(
        assign(c[i * n + j], total(K, Q, a[i * p + k] * b[k * 3 + q] * x[q * n + j]), I, J)
    ),
    "quadratic": program(Return(total(I, J, x[i] * a[i * n + j] * y[j]).expr)),
    "khatri_rao": program(
        assign(
            c[i * n + j], total(K, Q, a[(i * p + k) * 3 + q] * b[k * n + j] * x[q * n + j]), I, J
        )
    ),
    "complex": program(
        assign(
            c[i * n + j],
            total(
                K,
                a[2 * (i * p + k)] * b[2 * (k * n + j)]
                - a[2 * (i * p + k) + 1] * b[2 * (k * n + j) + 1],
            ),
            I,
            J,
        )
    ),
    "integer_gemm": program(assign(w[i * n + j], total(K, u[i * p + k] * v[k * n + j]), I, J)),
    "integer_gemv": program(add(w[i], -total(J, u[i * n + j] * v[j]), I)),
    "rotate": program(
        assign(tmp[j], y[start + j * inc], J),
        assign(y[start + j * inc], alpha * tmp[j] + x[j], J, guard=inc.differs(0)),
        assign(x[j], x[j] - y[start + j * inc] * tmp[j], J),
        temporaries=(Temporary(tmp.array, (poly(n),)),),
    ),
    "reverse_in_place": program(assign(x[j], x[n - 1 - j], J)),
    "shift_in_place": program(assign(x[j + 1], x[j] * x[0], J)),
    "transpose_rows": program(assign(dst[j, i], src[i, j + ld], I, J)),
    "rows_triangle": program(add(dst[j, 0], src[i, j] * x[i], I, j.upto(n, i + 1))),
    "softmax": program(assign(a[i * n + j], weight(j) / total(q.upto(n), weight(q)), I, J)),
    "two_passes": program(
        assign(c[i * n + j], a[i * n + j] + x[j], I, J),
        assign(y[i], total(J, c[i * n + j] * c[i * n + j]), I),
        assign(c[q * n + k], c[q * n + k] - y[q], q.upto(m), k.upto(n)),
    ),
    "row_temporary": program(
        assign(tmp[i, j], a[i * n + j], I, J),
        assign(a[i * n + j], x[j] * 2, I, J),
        assign(y[2 * i], total(k.upto(n), tmp[i, k] * a[i * n + n - 1 - k]), I),
        assign(y[2 * i + 1], greatest(J, tmp[i, j]) - y[2 * i], I),
        Return(total(I, y[i] + least(J, a[i * n + j])).expr),
        temporaries=(Temporary(tmp.array, (poly(m), poly(n))),),
    ),
    "convolution": program(
        assign(
            c[j * m + i],
            total(
                K, where(i + k < 1, 0, total(Q, x[3 * (i + k - 1) + q] * b[(j * p + k) * 3 + q]))
            ),
            J,
            I,
        )
    ),
    "stencil_after_copy": program(
        assign(y[j], x[j], J), assign(x[j], x[j - 1] - x[j + 1], j.upto(n - 1, 1))
    ),
    "bags": program(
        assign(c[i * n + j], total(K, x[i * p + k] * b[at[i * p + k].to("int") * n + j]), I, J)
    ),
    "filter": program(assign(y[i], total(K, x[i + p - 1 - k] * b[k]), I)),
    "argmax": program(
        assign(
            w[i], least(J, where(u[i * n + j].equals(greatest(k.upto(n), u[i * n + k])), j, n)), I
        ),
        assign(v[i], u[i * n + w[i]], I),
    ),
    "extremes": program(
        assign(x[j], least(I, a[i * n + j]), J), assign(y[j], product(I, a[i * n + j]), J)
    ),
    "unused_index": program(Return(total(I, J, x[i]).expr)),
    "clamp": program(
        assign(x[j], alpha, J, guard=x[j] > alpha), assign(y[j], where(x[j] > a[j], x[j], a[j]), J)
    ),
    "masked_load": program(assign(y[j], where(j > 0, x[j - 1], 0), J)),
    "masked_divisor": program(
        assign(w[j], where(v[j].differs(0), u[j] / v[j] + u[j] % v[j], 0), J)
    ),
    "scalar_divisor": program(assign(w[j], u[j] + m / n.to("i32"), J)),
    "optional": program(assign(c[i * n + j], where(x.given, x[i], 0) + a[i * n + j], I, J)),
    "blend": program(
        assign(pixels[j], (pixels[j].to("i32") * 30 * light[j].to("i32") + 127) / 255, J)
    ),
    "lower_times": program(
        assign(b[i * n + j], total(k.upto(i + 1), a[i * m + k] * b[k * n + j]), I, J)
    ),
    "upper_gram": program(
        add(c[i * m + j], total(K, a[k * m + i] * a[k * m + j]), I, j.upto(m, i))
    ),
    "packed": program(assign(y[(i * (i + 1)) // 2 + j], x[i] - x[j], I, j.upto(i + 1))),
    "prefix": program(assign(y[i * n + j], total(k.upto(j + inc), a[i * n + k]), I, J)),
    "suffix_maximum": program(assign(y[j], greatest(k.upto(n, j), x[k]), J)),
    "window": program(assign(y[i], total(K, x[20 + i * inc + k] * b[p - 1 - k]), I)),
    "padded": program(
        assign(c[j * m + i], total(K, where(inside, x[i + k - 1] * b[j * p + k], 0)), J, I)
    ),
    "clamped_range": program(
        assign(y[i], total(k.upto((i + p).least(m), (i - p).greatest(0)), x[k]), I)
    ),
    "clamped_index": program(assign(y[i], total(K, x[(i + k - 1).greatest(0).least(m - 1)]), I)),
    "periodic": program(assign(y[j], x[(j + 1) % n] - x[j // 2], J)),
    "overlap_add": program(add(y[20 + i * inc + k], x[i] * b[k], I, K)),
    "sparse": program(
        assign(
            c[i * n + j], total(k.upto(row[i + 1], row[i]), a[k] * b[at[k].to("int") * n + j]), I, J
        )
    ),
    "sparse_maximum": program(assign(y[i], greatest(k.upto(row[i + 1], row[i]), a[k]), I)),
    "sparse_scatter": program(add(y[at[k]], a[k] * x[i], I, k.upto(row[i + 1], row[i]))),
    "histogram": program(add(w[at[i]], 1, I), add(c[at[i].to("int") * ld + j], a[i * n + j], I, J)),
    "table": program(
        assign(y[j], lut[at[j] & 3], J), tables=(Table(lut.array, (1.5, -2.0, inf, 0.1)),)
    ),
    "sizes_in_memory": program(
        assign(c[i * row[3].to("int") + j], x[j], i.upto(row[1]), j.upto(row[3]))
    ),
    "time_steps": program(
        Loop(
            t.upto(p),
            (
                If(
                    (t % 2).equals(0).expr,
                    (assign(y[j], x[j - 1] + x[j + 1], j.upto(n - 1, 1)),),
                    (assign(x[j], y[j - 1] - y[j + 1], j.upto(n - 1, 1)),),
                ),
                assign(c[t * ld + j], x[j], J),
            ),
        ),
        Return(x[0].expr),
    ),
}


def calls():
    """Keyword arguments for every kernel; each takes those that it has."""
    for given in SIZES:
        yield given | ROWS
    for name in "abx":
        yield SIZES[1] | ROWS | {name: SPECIAL}
    yield SIZES[0] | ROWS | {"alpha": 0, "beta": 0, "a": SPECIAL, "c": SPECIAL[3:], "y": SPECIAL}
    yield (
        SIZES[0]
        | ROWS
        | {"alpha": inf, "u": [2**30 + 1, -(2**31), 12345] * 9, "v": [2**29 + 3] * 40}
    )
    yield SIZES[0] | ROWS | {"u": [4097, -4099] * 20, "v": [4095] * 40, "x": None}
    yield SIZES[3] | ROWS | {"alpha": inf, "a": None, "b": None}
    yield SIZES[0] | {"x": [1, 2, 3, 4], "at": [0, 1, -1, 400], "row": [0, 1, 2, 3, 5]}
