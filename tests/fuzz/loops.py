"""The ways in which people write a counted loop, and some that only look the same."""

import re


def loop(chance, index, extent, body, counter="int"):
    """`body` for each `index` below `extent`, or nearly that."""
    i, n = index, extent

    def at(place):
        return "{ " + re.sub(rf"\b{i}\b", f"({place})", body) + " }"

    def unrolled():
        u = chance.choice([2, 2, 3, 4])
        copies = " ".join(at(f"{i} + {r}") for r in range(u))
        bound = chance.choice(
            [f"{i} + {u} <= {n}", f"{i} < {n} - {u - 1}", f"{i} < {n} / {u} * {u}"]
        )
        rest = f"for (; {i} < {n}; {i}++) {{ {body} }}"
        rest = chance.choice([rest, rest, rest, f"if ({i} < {n}) {{ {body} }}", ""])
        return f"{{ {counter} {i} = 0; for (; {bound}; {i} += {u}) {{ {copies} }} {rest} }}"

    def tiled():
        size, t = chance.choice([2, 4, 8]), f"{i}0"
        whole = f"{i} < {t} + {size}"
        least = f"{i} < ({t} + {size} < {n} ? {t} + {size} : {n})"
        bound = chance.choice([least, least, f"{whole} && {i} < {n}", whole])
        inner = f"for ({counter} {i} = {t}; {bound}; {i}++) {{ {body} }}"
        return f"for ({counter} {t} = 0; {t} < {n}; {t} += {size}) {inner}"

    def simple(head):
        return f"for ({head}) {{ {body} }}"

    odd = [
        lambda: simple(f"int {i} = {n} - 1; {i} >= 0; {i}--"),
        lambda: simple(f"{counter} {i} = {n}; {i}-- > 0;"),
        lambda: simple(f"{counter} {i} = 0; {i} != {n}; {i}++"),
        lambda: simple(f"{counter} {i} = 0; {i} <= {n} - 1; {i}++"),
        lambda: simple(f"{counter} {i} = 1; {i} < {n}; {i}++"),
        lambda: simple(f"{counter} {i} = 0; {i} < {n}; {i} += {chance.choice('23')}"),
        lambda: simple(f"{counter} {i} = 0; {i} < {n} && {i} < 6; {i}++"),
        lambda: simple(
            f"{chance.choice(['u8', 'i8', 'i16', 'unsigned'])} {i} = 0; {i} < {n}; {i}++"
        ),
        lambda: f"{{ int {i} = 0; do {{ {body} }} while (++{i} < {n}); }}",
        lambda: (
            f"{{ {chance.choice(['u8', 'int', 'unsigned'])} {i}_left = {n}; int {i} = 0; "
            f"while ({i}_left > 0) {{ {body} {i}++; {i}_left--; }} }}"
        ),
        lambda: (
            f"{chance.choice([f'if ({n} > 0) ', ''])}{at(0)} "
            + simple(f"{counter} {i} = 1; {i} < {n}; {i}++")
        ),
        lambda: (
            simple(f"{counter} {i} = 0; {i} + 1 < {n}; {i}++") + f" if ({n} > 0) {at(f'{n} - 1')}"
        ),
    ]
    if len(body) < 130:
        odd += [unrolled, unrolled, unrolled, tiled, tiled]
    plain = simple(f"{counter} {i} = 0; {i} < {n}; {i}++")
    return chance.choice(odd)() if chance.random() < 0.3 else plain
