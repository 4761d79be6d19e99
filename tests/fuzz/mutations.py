"""Changing one thing in a C function, or in an einsum."""

import re

from fuzz.source import Source

_TOKEN = re.compile(r"\d+\.\d*f?|\w+|[-+*<>=!]=|\+\+|--|&&|\|\||<<|>>|//|\S")
_ALIKE = [
    *("+ - *", "/ % *", "< <= > >=", "< <=", "== !=", "= += -=", "&& ||", "& | ^", "<< >>"),
    *("i j p", "n m k ld", "inc off", "y z", "a b y", "s r", "fmax fmin", "fmaxf fminf"),
]
_IN_C = [*_ALIKE, "++ --", "float double", "i8 u8 i16 u16 int unsigned long size_t"]
_IN_EINSUM = [
    *_ALIKE,
    *("i j k", "/ //", "max min", "sum product maximum minimum", "fabs floor", "f32 f64"),
    "i8 u8 i16 u16 i32 u32 i64 u64",
]


def mutate_c(source, chance):
    head, body = source.text[: source.body_offset], source.text[source.body_offset :]
    return Source(head + _mutate(body, chance, _IN_C, ["float", "i8", "u16"], "({})({})"))


def mutate_einsum(text, chance):
    lines = text.splitlines()
    if len(lines) > 1 and chance.random() < 0.15:
        at = chance.randrange(len(lines) - 1)
        first, second = lines[at : at + 2]
        lines[at : at + 2] = chance.choice(
            [[first], [second], [second, first], [first] * 2 + [second]]
        )
        return "\n".join(lines)
    return _mutate(text, chance, _IN_EINSUM, ["f32", "i8", "u16"], "{}({})")


def _mutate(text, chance, groups, types, conversion):
    """Swap a token for one of its kind, nudge a number or an index, or convert an element."""
    edits = []
    words = set(_TOKEN.findall(text))
    for token in _TOKEN.finditer(text):
        word = token[0]
        others = [w for group in map(str.split, groups) if word in group for w in group]
        others = [w for w in others if w != word and (len(w) > 2 or w in words or not w.isalpha())]
        if word.isdigit():
            others = [str(int(word) + 1), str(abs(int(word) - 1))]
        elif word[0].isdigit():
            others = ["1.5", "0.25"]
        elif word in ("i", "j", "n", "m") and not text[: token.start()].endswith("int "):
            others += [f"({word} + 1)", f"({word} - 1)"]
        if others:
            edits.append((token.span(), others))
    for element in re.finditer(r"\b[ab]\[[^][]*\]", text):
        converted = [conversion.format(kind, element[0]) for kind in types]
        edits.append((element.span(), [*converted, f"(-{element[0]})", f"({element[0]} * 0)"]))
    if not edits:
        return text
    (start, stop), others = chance.choice(edits)
    return text[:start] + chance.choice(others) + text[stop:]
