"""Helpers that are copied into emitted code, whatever its framework."""

import contextlib
import math
from types import SimpleNamespace


def _require(holds, what):
    if not holds:
        raise ValueError(f"precondition failed: {what}")


def _wrap(value, bits):
    """A signed integer's wrap-around."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def _quotient(a, b):
    """C's division, which rounds toward zero. Where b is zero the result is not used."""
    quotient = abs(a) // (abs(b) or 1)
    return quotient if (a < 0) == (b < 0) else -quotient


def _truncate(value):
    return int(value) if math.isfinite(value) else 0


def _span(shape, strides, offset):
    """The first and the last position of a view that is not empty."""
    first = last = offset
    for length, stride in zip(shape, strides, strict=True):
        if stride < 0:
            first += (length - 1) * stride
        else:
            last += (length - 1) * stride
    return first, last


def _unused(shape):
    """A shape for a view that is never read. Sizes that C does not use may be anything."""
    shape = [max(n, 0) for n in shape]
    return shape if math.prod(n or 1 for n in shape) < 1 << 56 else [0] * len(shape)


def _in_bounds(name, size, first, last):
    if first < 0 or last >= size:
        element = first if first < 0 else last
        raise ValueError(f"precondition failed: {name} has element {element}; its size is {size}")


def _width(name, rows):
    _require(rows is None or rows.ndim == 2, f"{name} has two dimensions")
    return 0 if rows is None else rows.shape[1]


def _expect(name, array, dtype, shape, exact=None):
    """The axes in `exact`, by default all, have these lengths, and the others at least these."""
    if array is None:
        return
    fits = array.dtype == dtype and array.ndim == len(shape)
    for axis, (length, least) in enumerate(zip(array.shape, shape, strict=False)):
        fits = fits and (length == least if exact is None or axis in exact else length >= least)
    if not fits:
        raise ValueError(f"precondition failed: {name} has type {dtype} and shape {shape}")


def _is_structured(value):
    """Whether it is a NumPy array of structs, or one element of such an array."""
    return bool(getattr(getattr(value, "dtype", None), "names", None))


def _member(name, value):
    """What a dotted path leads to, from the argument that it starts with."""
    for part in name.split(".")[1:]:
        if value is not None:
            value = value[part] if _is_structured(value) else getattr(value, part)
    return value


def _holder(name, argument):
    """The struct that a path ends in, and its member's name."""
    path, _, member = name.rpartition(".")
    return _member(path, argument), member


@contextlib.contextmanager
def _storing(*fields):
    """Copy each field back to its struct, unless a check fails."""
    yield
    for name, argument, flat in fields:
        old, (holder, member) = _member(name, argument), _holder(name, argument)
        if getattr(old, "ndim", 0):
            old[...] = flat.reshape(old.shape)
        elif _is_structured(holder):
            holder[member] = flat.item()
        elif holder is not None:
            setattr(holder, member, flat.item())


def _record(*members):
    """A struct, from its members' paths and values; or a complex number, from its parts."""
    result = SimpleNamespace()
    for name, value in members:
        holder, (_, *outer, last) = result, name.split(".")
        for part in outer:
            holder = vars(holder).setdefault(part, SimpleNamespace())
        setattr(holder, last, value)
    parts = [type(vars(result).get(part)) for part in ("real", "imag")]
    return complex(**vars(result)) if len(members) == 2 and parts == [float, float] else result


class _Subscripts:
    def __getitem__(self, subscript):
        return subscript


_at = _Subscripts()


def _length(name, vector):
    if getattr(vector, "ndim", None) != 1:
        raise ValueError(f"precondition failed: {name} is an array of one axis")
    return len(vector)
