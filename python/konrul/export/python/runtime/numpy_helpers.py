"""Helpers that are copied into emitted NumPy code."""

import contextlib
import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common_helpers import _holder, _in_bounds, _is_structured, _member, _require, _span, _unused

_BLOCK = 1 << 17  # elements that are worked on at a time


def _flat(name, array, dtype, output=False):
    """The elements that a C pointer reaches."""
    if array is None:
        return np.empty(0, dtype)
    if not (isinstance(array, np.ndarray) and array.dtype == dtype and array.flags.c_contiguous):
        _require(False, f"{name} is a C-contiguous array of {np.dtype(dtype)}")
    if output and not array.flags.writeable:
        _require(False, f"{name} is writeable")
    return np.asarray(array).ravel()


def _parts(name, array, dtype, output=False):
    """A complex array as its real and imaginary parts, interleaved."""
    if isinstance(array, np.ndarray) and array.dtype.kind == "c":
        return _flat(name, array, np.result_type(dtype, 1j), output).view(dtype)
    return _flat(name, array, dtype, output)


def _field(name, argument, dtype, output=False):
    """A copy of a member of one struct, or of that member of each struct in an array."""
    value = _member(name, argument)
    if not np.ndim(value):
        return np.array([] if value is None else [value], dtype)
    _require(getattr(value, "dtype", None) == dtype, f"{name} is an array of {np.dtype(dtype)}")
    _require(value.flags.writeable or not output, f"{name} is writeable")
    return np.asarray(value).flatten()


def _apart(name, argument, other, other_argument, or_same=False):
    """Fields overlap where their arrays do, or where they are one member of one object."""
    places = []
    for path, root in ((name, argument), (other, other_argument)):
        holder, member = _holder(path, root)
        in_array = member != path and _is_structured(holder)
        places.append((np.asarray(holder)[member] if in_array else _member(path, root), holder))
    (a, mine), (b, theirs) = places
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        _disjoint(name, [a], other, [b], or_same and a.strides == b.strides)
    elif not (or_same or isinstance(a, np.ndarray) or isinstance(b, np.ndarray)):
        _require(mine is None or mine is not theirs, f"{name} does not overlap {other}")


def _view(name, flat, shape, strides, offset=0, when=True):
    """flat[offset + index . strides], or zeros if it is never used."""
    if not when or 0 in shape:
        return np.ndarray(_unused(shape), flat.dtype, bytearray(8), 0, [0] * len(shape))
    if strides == (1,) and offset >= 0 and offset + shape[0] <= flat.size:
        return flat[offset : offset + shape[0]]
    _in_bounds(name, flat.size, *_span(shape, strides, offset))
    size = flat.itemsize
    steps = [stride * size if n > 1 else size for n, stride in zip(shape, strides, strict=True)]
    return np.ndarray(shape, flat.dtype, flat, offset * size, steps)


def _partial_view(name, flat, shape, strides, offset=0, mask=True, when=True):
    """A view that need only lie in the array where the mask holds."""
    first, last = _span(shape, strides, offset)
    if not when or 0 in shape or (first >= 0 and last < flat.size):
        return _view(name, flat, shape, strides, offset, when)
    before, after = max(-first, 0), max(last + 1 - flat.size, 0)
    if before + after <= flat.size:
        outside = np.ones(before + flat.size + after, bool)
        outside[before : before + flat.size] = False
        if not (_view(name, outside, shape, strides, offset + before) & mask).any():
            return _view(name, np.pad(flat, (before, after)), shape, strides, offset + before)
    axes = np.ix_(*(np.arange(n) * stride for n, stride in zip(shape, strides, strict=True)))
    return _gather(name, flat, (), (), np.asarray(sum(axes, offset)), mask)


def _gather(name, flat, shape, strides, starts=0, mask=True, when=True):
    """A view at each of the starts where the mask holds."""
    if not (when and starts.size and np.any(mask)) or 0 in shape:
        return np.zeros((*starts.shape, *shape), flat.dtype)
    if mask is not True:
        starts = np.where(mask, starts, starts.max(where=mask, initial=-1))
    low, high = int(starts.min()), int(starts.max())
    views = _view(name, flat, (high - low + 1, *shape), (1, *strides), low)
    return views[starts - low if low else starts]


def _points(name, flat, positions, values, mask):
    """The positions and values where the mask holds, as lists that no write can change."""
    values = np.broadcast_to(values, np.shape(positions))
    if mask is not None:
        mask = np.broadcast_to(mask, values.shape)
        positions, values = np.asarray(positions)[mask], values[mask]
    if values.size:
        _in_bounds(name, flat.size, positions.min(), positions.max())
    return [a.flatten() if np.may_share_memory(a, flat) else a.ravel() for a in (positions, values)]


def _set_at(name, flat, positions, values, mask=None, ranks=None):
    """Of the points that share a position, the one of highest rank counts."""
    if ranks is not None:
        ranks = _points(name, flat, positions, ranks, mask)[1]
    positions, values = _points(name, flat, positions, values, mask)
    if ranks is not None and (ranks[1:] < ranks[:-1]).any():
        order = np.argsort(ranks)
        positions, values = positions[order], values[order]
    flat[positions] = values


def _add_at(name, flat, positions, values, mask=None):
    np.add.at(flat, *_points(name, flat, positions, values, mask))


def _put(target, values, mask):
    target[...] = _where(mask, values, target)


def _disjoint(name, views, other, other_views, or_same=False):
    for a in views:
        for b in other_views:
            if np.may_share_memory(a, b) and not (or_same and a.ctypes.data == b.ctypes.data):
                _require(not np.shares_memory(a, b), f"{name} does not overlap {other}")


def _unshared(flat, output):
    """A copy of an input, if it is also the output."""
    same = np.may_share_memory(flat, output) and flat.ctypes.data == output.ctypes.data
    return flat.copy() if same else flat


@contextlib.contextmanager
def _undo(*outputs):
    """Leave the outputs as they were, if a check fails midway."""
    saved = [output.copy() for output in outputs]
    try:
        yield
    except ValueError:
        for output, copy in zip(outputs, saved, strict=True):
            output[...] = copy
        raise


def _in_blocks(block, rows, width=1):
    """Call block on slices of the rows that fit in the cache, on every core if there are many."""
    step = max(1, _BLOCK // max(width, 1))
    if rows <= step:
        return block(slice(0, rows))
    np.empty(1 << 24, np.uint8)  # once it has freed this, malloc keeps the blocks' memory at hand
    starts = range(0, rows, step)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = max(1, min(allowed or 1, len(starts) // 4, 8))

    def work(core):
        with np.errstate(all="ignore"):
            np.setbufsize(512 if width >= 256 else 8192)  # long rows need no copying to a buffer
            for start in starts[len(starts) * core // cores : len(starts) * (core + 1) // cores]:
                block(slice(start, min(start + step, rows)))

    with ThreadPoolExecutor(cores) as pool:
        others = pool.map(work, range(1, cores))
        work(0)
        return list(others)


def _in_turn(block, rows, width=1):
    """Call block on slices of the rows that fit in the cache, one after another."""
    step = max(1, _BLOCK // max(width, 1))
    for start in range(0, rows, step):
        block(slice(start, min(start + step, rows)))


def _where(condition, a, b):
    """np.where, by bits: it branches on each element, which is slow when they are mixed."""
    if np.size(condition) < 1024:
        return np.where(condition, a, b)
    bits = f"i{a.dtype.itemsize}"
    keep = np.negative(condition.view(np.int8)).astype(bits)
    return ((a.view(bits) ^ b.view(bits)) & keep ^ b.view(bits)).view(a.dtype)


def _sliding_dot(windows, taps):
    """windows @ taps. BLAS cannot take rows that overlap, but every len(taps)-th one it can."""
    result, step = np.empty(windows.shape[:-1], taps.dtype), max(len(taps), 1)
    taps = np.ascontiguousarray(taps)
    for phase in range(min(step, windows.shape[-2])):
        result[..., phase::step] = windows[..., phase::step, :] @ taps
    return result


def _integer_matmul(a, b):
    """Through BLAS, if no partial sum can outgrow a float's mantissa."""
    if a.size and b.size:
        bound = a.shape[-1] * math.prod(max(-int(x.min()), int(x.max())) for x in (a, b))
        if bound < 1 << 53:
            real = np.float32 if bound < 1 << 24 else np.float64
            product = a.astype(real) @ b.astype(real)
            fits = a.dtype.kind == "i" and bound <= np.iinfo(a.dtype).max
            return (product if fits else product.astype(np.int64)).astype(a.dtype)
    return a @ b


def _divide(a, b):
    """C's division, which rounds toward zero."""
    return (a - np.fmod(a, b)) // b


def _floor_divide(a, b):
    return a // b


def _operation(name, dtype):
    """The ufunc of a reduction, and its value over no terms."""
    if name in ("sum", "product"):
        return (np.add, 0) if name == "sum" else (np.multiply, 1)
    if name.startswith("bitwise"):
        return getattr(np, name), ~dtype.type(0) if name == "bitwise_and" else 0
    if dtype.kind == "f":
        return np.fmin if name == "least" else np.fmax, np.nan
    limits = np.iinfo(dtype)
    return (np.minimum, limits.max) if name == "least" else (np.maximum, limits.min)


def _reduce(name, terms, axis):
    operation, unit = _operation(name, terms.dtype)
    return operation.reduce(terms, axis, terms.dtype, initial=unit)


def _sum(terms, axis):
    if terms.dtype.kind == "f" and axis == terms.ndim - 1 > 0:  # BLAS is the fastest way
        return terms @ np.ones(terms.shape[-1], terms.dtype)
    return _reduce("sum", terms, axis)


def _product(terms, axis):
    return _reduce("product", terms, axis)


def _least(terms, axis):
    return _reduce("least", terms, axis)


def _greatest(terms, axis):
    return _reduce("greatest", terms, axis)


def _scan(name, terms, counts):
    """For each count, the reduction of that many terms along the last axis."""
    operation, unit = _operation(name, terms.dtype)
    totals = np.full((*terms.shape[:-1], terms.shape[-1] + 1), unit, terms.dtype)
    operation.accumulate(terms, -1, terms.dtype, out=totals[..., 1:])
    return totals[..., counts]


def _ragged(starts, counts):
    """Every point of ranges with these starts and lengths: its owner's indices, and its own."""
    lengths = counts.ravel()
    owners = np.repeat(np.arange(lengths.size), lengths)
    own = np.arange(owners.size) + (starts.ravel() - (np.cumsum(lengths) - lengths))[owners]
    return *(np.unravel_index(owners, counts.shape) if counts.ndim > 1 else [owners]), own


def _segments(name, terms, counts):
    """Reduce runs of these lengths along the first axis."""
    operation, unit = _operation(name, terms.dtype)
    lengths = counts.ravel()
    totals = np.full((lengths.size, *terms.shape[1:]), unit, terms.dtype)
    starts = (np.cumsum(lengths) - lengths)[lengths > 0]
    totals[lengths > 0] = operation.reduceat(terms, starts, 0, terms.dtype)
    return totals.reshape((*counts.shape, *terms.shape[1:]))


def _round(x):
    """C's round, which takes halves away from zero."""
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) == 0.5, whole + np.sign(x), np.rint(x))[()]


def _pow(x, y):
    """For a power of one half NumPy may take the square root, which differs at minus infinity."""
    if np.any(y == 0.5):
        x = np.where((x == -np.inf) & (y == 0.5), -x, x)
    return np.power(x, y)


def _erf(x):
    return np.vectorize(math.erf, otypes=[x.dtype])(x)[()]


def _erfc(x):
    return np.vectorize(math.erfc, otypes=[x.dtype])(x)[()]


def _take(array, *subscripts):
    """array[subscripts]. Those that are out of bounds are not used."""
    if not array.size:
        return np.zeros(np.broadcast_shapes(*map(np.shape, subscripts)), array.dtype)[()]
    return array[tuple(np.clip(s, 0, n - 1) for s, n in zip(subscripts, array.shape, strict=True))]


def _choose(mask, values, others):
    return np.where(mask, values, others)


def _updated(array, subscript, values):
    array = np.array(array)
    array[subscript] = values
    return array


def _scattered(array, subscripts, values, mask=True, add=False):
    """A copy with the values set, or added, where the mask holds."""
    array, mask = np.array(array), np.broadcast_to(mask, np.shape(values))
    places = np.zeros(mask.shape, np.int64)
    for subscript, length in zip(subscripts, array.shape, strict=True):
        places = places * length + subscript
    flat = array.flatten()
    (_add_at if add else _set_at)("the output", flat, places, values, mask)
    return flat.reshape(array.shape)
