"""Arguments for a kernel: edge sizes, extreme values, and arrays that overlap."""

import math
import re
from dataclasses import dataclass

import numpy as np

LENGTH = 4096  # of every buffer: whole pages, whatever the type
ROW = 64

_SIZES = [(3, 4, 5, 7), (0, 1, 2, 3), (1, 2, 8, 9), (-3, -1, 0, 1, 2, 5), (2, 3, 16, 17, 33)]
_LONG = (127, 128, 255, 256, 257, 300)
_REALS = {
    "plain": [-4, -3, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4],  # so sums are exact in any order
    "special": [-3, -2, -1, 0, 1, 2, 3, 4] * 2 + [math.nan, math.nan, math.inf, -math.inf],
    "rough": [0.1, -0.7, 1 / 3, 3.3, 16777217.0, -1e8, 1e-9, 1e30, -1e30, 1e-40, 0, 1, math.nan],
}


@dataclass(frozen=True)
class Pointer:
    buffer: str
    offset: int = 0
    rows: bool = False


@dataclass(frozen=True)
class Call:
    values: dict  # a number, a Pointer or None for each parameter
    buffers: dict

    def arguments(self, buffers):
        def argument(value):
            if not isinstance(value, Pointer):
                return value
            whole = buffers[value.buffer]
            return whole.reshape(-1, ROW) if value.rows else whole[value.offset :]

        return [argument(value) for value in self.values.values()]

    def copies(self):
        return {name: contents.copy() for name, contents in self.buffers.items()}

    def __str__(self):
        def shown(name, value):
            if not isinstance(value, Pointer):
                return value
            if value.buffer != name:
                return f"{value.buffer}+{value.offset}"
            return self.buffers[name][:8].tolist()

        return " ".join(f"{name}={shown(name, value)}" for name, value in self.values.items())


@dataclass(frozen=True)
class Outcome:
    buffers: dict
    result: int | float | None

    def difference(self, other, tolerance):
        """The first place where the two differ, in words."""
        if (self.result is None) != (other.result is None):
            return f"the result is {self.result}, not {other.result}"
        if self.result is not None and not _close(self.result, other.result, tolerance):
            return f"the result is {self.result}, not {other.result}"
        for name, mine in self.buffers.items():
            theirs = other.buffers[name]
            if mine.tobytes() != theirs.tobytes():
                for at in np.flatnonzero(~_close(mine, theirs, tolerance))[:1]:
                    return f"{name}[{at}] is {mine[at]}, not {theirs[at]}"
        return None


@np.errstate(all="ignore")
def _close(mine, theirs, tolerance):
    if np.asarray(mine).dtype.kind != "f":
        return mine == theirs
    return np.isclose(mine, theirs, tolerance, tolerance, equal_nan=True)


def moods_for(source, keeps_order):
    """Rough reals suit only a lift that keeps the order of operations."""
    has_reals = re.search("float|double|fm", source.text)
    return ("plain", "special", "special", *["rough"] * (keeps_order or not has_reals))


def draw_calls(source, chance, count, moods, overlap=True):
    """The first call is an ordinary one."""
    random = np.random.default_rng(chance.getrandbits(32))
    mentioned = [int(n) for n in re.findall(r"(?<![\w.])\d+(?![\w.])", source.text)]
    for number in range(count):
        mood, sizes = chance.choice(moods) if number else "plain", _SIZES[number % len(_SIZES)]
        reals = _REALS[mood] + [n for n in mentioned if n < 200 and mood != "plain"]
        values, buffers = {}, {}
        for p in source.parameters:
            pool = (
                np.array(reals, p.dtype) if p.dtype.kind == "f" else _integers(p, mood, mentioned)
            )
            if not p.stars:
                size = _size(p.name, sizes, chance, long=number % 6 == 5)
                value = random.choice(pool) if size is None else np.array(size).astype(p.dtype)
                values[p.name] = value.item()
                continue
            pool = np.arange(6, dtype=p.dtype) if p.name == "idx" else pool
            buffers[p.name] = pool[random.integers(len(pool), size=LENGTH)]
            values[p.name] = Pointer(p.name, rows=p.stars == 2)
        if "opt" in values and chance.random() < 0.4:
            values["opt"] = None
        if overlap and number % 3 == 2:
            _overlap(source, values, chance)
        yield Call(values, buffers)


def _size(name, sizes, chance, long):
    if name in ("n", "m", "k"):
        return chance.choice(_LONG if long and name == "n" else sizes)
    if name == "ld":
        return chance.choice([max(sizes), max(sizes), max(sizes) + 3, *sizes, 0])
    if name in ("inc", "off"):
        return chance.choice([1, 1, 2, 3, 0, -1, -2])
    return chance.choice([0, 1, 2]) if name == "flag" else None


def _integers(parameter, mood, mentioned):
    """Wide signed types stay small more often, as their overflow would waste the call."""
    limits = np.iinfo(parameter.dtype)
    numbers = [-5, -3, -2, -1, 0, 1, 1, 2, 3, 4, 7]
    if mood != "plain":
        numbers += [100, 127, -128, 200, 255, 20000, -20000, *mentioned]
        if mood == "rough" or limits.min == 0 or limits.bits < 32:
            numbers += [limits.min, limits.max, limits.max - 1, limits.max // 2 + 2]
    return np.array([n for n in numbers if limits.min <= n <= limits.max], parameter.dtype)


def _overlap(source, values, chance):
    arrays = [p for p in source.parameters if p.stars and values[p.name]]
    alike = [(p, q) for p in arrays for q in arrays if p != q and p.type == q.type]
    if alike:
        moved, kept = chance.choice(alike)
        offset = chance.choice([0, 0, 0, 1, 2])
        values[moved.name] = Pointer(kept.name, offset, moved.stars == 2)
