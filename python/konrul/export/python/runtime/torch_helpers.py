"""Helpers that are copied into emitted PyTorch code."""

import contextlib
import math

import torch
from common_helpers import _holder, _in_bounds, _member, _require, _span, _unused

_BLOCK = 1 << 20  # elements that are worked on at a time


def _device(*arrays):
    return next((array.device for array in arrays if torch.is_tensor(array)), None)


def _flat(name, array, dtype, output=False):
    """The elements that a C pointer reaches."""
    if array is None:
        return torch.empty(0, dtype=dtype)
    if not (torch.is_tensor(array) and array.dtype == dtype and array.is_contiguous()):
        _require(False, f"{name} is a contiguous tensor of {dtype}")
    return array.detach().view(-1)


def _parts(name, array, dtype, output=False):
    """A complex tensor as its real and imaginary parts, interleaved."""
    if torch.is_tensor(array) and array.is_complex():
        _require(not array.is_conj(), f"{name} is not a lazy conjugate")
        array = torch.view_as_real(array)
    return _flat(name, array, dtype, output)


def _field(name, argument, dtype, output=False, device=None):
    """A copy of a member of one struct, or of a tensor of that member of several."""
    value = _member(name, argument)
    if not getattr(value, "ndim", 0):
        number = value.item() if hasattr(value, "item") else value
        return torch.tensor([] if value is None else [number], dtype=dtype, device=device)
    _require(torch.is_tensor(value) and value.dtype == dtype, f"{name} is a tensor of {dtype}")
    return value.detach().clone(memory_format=torch.contiguous_format).view(-1)


def _apart(name, argument, other, other_argument, or_same=False):
    """Fields overlap where their tensors do, or where they are one member of one object."""
    a, b = _member(name, argument), _member(other, other_argument)
    if torch.is_tensor(a) and torch.is_tensor(b):
        _disjoint(name, [a], other, [b], or_same and a.stride() == b.stride())
    elif not (or_same or torch.is_tensor(a) or torch.is_tensor(b)):
        mine, theirs = _holder(name, argument)[0], _holder(other, other_argument)[0]
        _require(mine is None or mine is not theirs, f"{name} does not overlap {other}")


def _signed(x):
    """The same bits, in a type that every operation accepts."""
    signed = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}
    return x.view(signed[x.dtype]) if x.dtype in signed else x


def _view(name, flat, shape, strides, offset=0, when=True):
    """flat[offset + index . strides], or zeros if it is never used.

    PyTorch has no negative strides. A view that needs them is a copy that knows its source.
    """
    if not when or 0 in shape:
        return flat.new_zeros(()).expand(_unused(shape))
    first, last = _span(shape, strides, offset)
    _in_bounds(name, len(flat), first, last)
    steps = [abs(stride) if n > 1 else 1 for n, stride in zip(shape, strides, strict=True)]
    view = flat.as_strided(shape, steps, flat.storage_offset() + first)
    if first == offset:
        return view
    backward = [axis for axis, stride in enumerate(strides) if stride < 0]
    copy = _signed(view).flip(backward).view(view.dtype)
    copy.source, copy.backward = view, backward
    return copy


def _write_back(view):
    if hasattr(view, "source"):
        _signed(view.source).copy_(_signed(view).flip(view.backward))


def _read_again(*views):
    for view in views:
        if hasattr(view, "source"):
            fresh = _signed(view.source).flip(view.backward)
            view.set_(fresh.view(view.dtype))


def _partial_view(name, flat, shape, strides, offset=0, mask=None, when=True):
    """A view that need only lie in the tensor where the mask holds."""
    first, last = _span(shape, strides, offset)
    if not when or 0 in shape or (first >= 0 and last < len(flat)):
        return _view(name, flat, shape, strides, offset, when)
    before, after = max(-first, 0), max(last + 1 - len(flat), 0)
    if before + after <= len(flat):
        outside = mask.new_ones(before + len(flat) + after)
        outside[before : before + len(flat)] = False
        if not (_view(name, outside, shape, strides, offset + before) & mask).any():
            padded = torch.cat([flat.new_zeros(before), flat, flat.new_zeros(after)])
            return _view(name, padded, shape, strides, offset + before)
    starts = torch.full((), offset, device=mask.device)
    for n, stride in zip(shape, strides, strict=True):
        starts = starts[..., None] + torch.arange(n, device=mask.device) * stride
    return _gather(name, flat, (), (), starts, mask)


def _gather(name, flat, shape, strides, starts=0, mask=None, when=True):
    """A view at each of the starts where the mask holds."""
    if not (when and starts.numel() and (mask is None or mask.any())) or 0 in shape:
        return starts.new_zeros((*starts.shape, *shape), dtype=flat.dtype)
    if mask is not None:
        starts = torch.where(mask, starts, torch.where(mask, starts, -1).max())
    low, high = map(int, starts.aminmax())
    first = _span(shape, strides, low)[0]
    views = _view(name, _signed(flat), (high - low + 1, *shape), (1, *map(abs, strides)), first)
    result = views.index_select(0, (starts - low if low else starts).reshape(-1))
    if first != low:
        result = result.flip([axis + 1 for axis, stride in enumerate(strides) if stride < 0])
    return result.reshape((*starts.shape, *shape)).view(flat.dtype)


def _points(name, flat, positions, values, mask):
    """The positions and values where the mask holds, as lists that no write can change."""
    values = _signed(values).expand(positions.shape)
    if mask is not None:
        mask = mask.expand(positions.shape)
        positions, values = positions[mask], values[mask]
    if values.numel():
        _in_bounds(name, len(flat), *map(int, positions.aminmax()))
    memory = flat.untyped_storage().data_ptr()
    parts = positions.reshape(-1), values.reshape(-1)
    return [x.clone() if x.untyped_storage().data_ptr() == memory else x for x in parts]


def _set_at(name, flat, positions, values, mask=None, ranks=None):
    """Of the points that share a position, the one of highest rank counts."""
    places, values = _points(name, flat, positions, values, mask)
    if ranks is not None:
        ranks = _points(name, flat, positions, ranks, mask)[1]
        best = ranks.new_empty(len(flat))
        wins = best.scatter_reduce_(0, places, ranks, "amax", include_self=False)[places] == ranks
        places, values = places[wins], values[wins]
    _signed(flat).index_copy_(0, places, values)


def _add_at(name, flat, positions, values, mask=None):
    _signed(flat).scatter_add_(0, *_points(name, flat, positions, values, mask))


def _put(target, values, mask):
    _signed(target).copy_(_where(mask, _signed(values), _signed(target)))


def _overlap(a, b):
    ends = [x.data_ptr() + (_span(x.shape, x.stride(), 0)[1] + 1) * x.itemsize for x in (a, b)]
    start = min(a.data_ptr(), b.data_ptr())
    if not (a.numel() and b.numel()) or min(ends) <= max(a.data_ptr(), b.data_ptr()):
        return False
    # They may still interleave, as two blocks of one matrix do. Mark the bytes of one.
    marks = torch.zeros(max(ends) - start, dtype=torch.bool)
    a, b = (
        marks.as_strided(
            (
                *(n if stride else 1 for n, stride in zip(x.shape, x.stride(), strict=True)),
                x.itemsize,
            ),
            (*(stride * x.itemsize for stride in x.stride()), 1),
            x.data_ptr() - start,
        )
        for x in (a, b)
    )
    a.fill_(True)
    return bool(b.any())


def _disjoint(name, views, other, other_views, or_same=False):
    for a in (getattr(view, "source", view) for view in views):
        for b in (getattr(view, "source", view) for view in other_views):
            if not (or_same and a.data_ptr() == b.data_ptr()):
                _require(not _overlap(a, b), f"{name} does not overlap {other}")


def _unshared(flat, output):
    """A copy of an input, if it is also the output."""
    return flat.clone() if flat.data_ptr() == output.data_ptr() else flat


@contextlib.contextmanager
def _undo(*outputs):
    """Leave the outputs as they were, if a check fails midway."""
    saved = [output.clone() for output in outputs]
    try:
        yield
    except ValueError:
        for output, copy in zip(outputs, saved, strict=True):
            output.copy_(copy)
        raise


def _in_blocks(block, rows, width=1, device=None):
    """Call block on slices of the rows that fit in the CPU's cache."""
    on_cpu = device is None or device.type == "cpu"
    step = max(1, (_BLOCK if on_cpu else 1 << 28) // max(width, 1))
    torch.empty(
        1 << 24, dtype=torch.uint8
    )  # once it has freed this, malloc keeps the blocks' memory
    for start in range(0, rows, step):
        block(slice(start, min(start + step, rows)))


_in_turn = _in_blocks


def _where(condition, a, b):
    """torch.where, by bits: on a CPU it branches on each element, which is slow."""
    if condition.numel() < 1024 or not condition.is_cpu:
        return torch.where(condition, a, b)
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[a.itemsize]
    return ((a.view(bits) ^ b.view(bits)) * condition.to(bits) ^ b.view(bits)).view(a.dtype)


def _dot(a, b, dims):
    """The sum of a * b along dims, in slices that fit in the cache. b broadcasts against a."""
    if a.numel() <= _BLOCK or not a.is_cpu:
        return (a * b).sum(dims, dtype=a.dtype)
    torch.empty(
        1 << 24, dtype=torch.uint8
    )  # once it has freed this, malloc keeps the slices' memory
    axis = max(range(a.ndim), key=lambda axis: (a.shape[axis] > 1, a.stride(axis)))
    step = max(1, _BLOCK * a.shape[axis] // a.numel())
    pairs = zip(a.split(step, axis), b.expand_as(a).split(step, axis), strict=True)
    parts = ((x * y).sum(dims, keepdim=True, dtype=a.dtype) for x, y in pairs)
    return (sum(parts) if axis in dims else torch.cat(list(parts), axis)).squeeze(dims)


def _matvec(matrix, vector):
    """matrix @ vector. A CPU may give that one thread, but it shares out a batch of them."""
    parts = 2 * torch.get_num_threads()
    if not matrix.is_cpu or matrix.numel() < _BLOCK or min(matrix.shape) < parts:
        return matrix @ vector
    if matrix.stride(0) > matrix.stride(1):
        cut = len(matrix) // parts * parts
        slabs = matrix[:cut].unflatten(0, (parts, -1))
        most = vector.contiguous().expand(parts, 1, -1) @ slabs.mT
        return torch.cat([most.view(-1), matrix[cut:] @ vector])
    cut = len(vector) // parts * parts
    most = vector[:cut].reshape(parts, 1, -1) @ matrix.T[:cut].unflatten(0, (parts, -1))
    return most.sum((0, 1)) + matrix[:, cut:] @ vector[cut:]


def _sliding_dot(windows, taps):
    """windows @ taps. BLAS cannot take rows that overlap, but every len(taps)-th one it can."""
    result, step = taps.new_empty(windows.shape[:-1]), max(len(taps), 1)
    taps = taps.contiguous()
    for phase in range(min(step, windows.shape[-2])):
        result[..., phase::step] = windows[..., phase::step, :] @ taps
    return result


def _integer_matmul(a, b):
    """Through floating point, if no partial sum can outgrow the mantissa."""
    if torch.compiler.is_compiling():
        return a @ b
    if not (a.numel() and b.numel()):
        return a.new_zeros((*torch.broadcast_shapes(a.shape[:-1], (*b.shape[:-2], 1)), b.shape[-1]))
    bound = a.shape[-1] * math.prod(max(-int(x.amin()), int(x.amax())) for x in (a, b))
    if bound >= 1 << 53:
        return (a.cpu() @ b.cpu()).to(a.device)
    real = torch.float32 if bound < 1 << 24 and a.is_cpu else torch.float64
    if real is torch.float32 and torch.get_float32_matmul_precision() != "highest":
        real = torch.float64
    product = a.to(real) @ b.to(real)
    fits = a.dtype.is_signed and bound <= torch.iinfo(a.dtype).max
    return (product if fits else product.long()).to(a.dtype)


def _divide(a, b):
    """C's division. Where it would trap, the result is not used or is the negation."""
    awkward = (b == 0) | (b == -1)
    return torch.where(awkward, -a, torch.div(a, torch.where(awkward, 1, b), rounding_mode="trunc"))


def _floor_divide(a, b):
    return a // torch.where(b == 0, 1, b)


def _sum(terms, dims):
    return terms.sum(dims, dtype=terms.dtype)


def _product(terms, dims):
    for dim in sorted([dims] if isinstance(dims, int) else dims, reverse=True):
        terms = terms.prod(dim, dtype=terms.dtype)
    return terms


def _unit(name, dtype):
    """The value of a reduction over no terms."""
    if name in ("sum", "product"):
        return int(name == "product")
    if name.startswith("bitwise"):
        return 0 if name != "bitwise_and" else -1 if dtype.is_signed else torch.iinfo(dtype).max
    if dtype.is_floating_point:
        return math.nan
    return torch.iinfo(dtype).max if name == "least" else torch.iinfo(dtype).min


def _skipping_nan(name, terms, reduce):
    """C's fmin and fmax ignore NaN, and PyTorch's reductions do not."""
    result = reduce(terms)
    if not (terms.is_floating_point() and (torch.compiler.is_compiling() or result.isnan().any())):
        return result
    worst = math.inf if name == "least" else -math.inf
    missing = terms.isnan()
    found = reduce(torch.where(missing, worst, 0.0).to(terms.dtype)) == 0
    return torch.where(found, reduce(torch.where(missing, worst, terms)), math.nan)


def _extreme(name, terms, dims):
    if not terms.numel():
        return torch.full_like(terms.sum(dims, dtype=terms.dtype), _unit(name, terms.dtype))
    return _skipping_nan(name, terms, lambda x: x.amin(dims) if name == "least" else x.amax(dims))


def _least(terms, dims):
    return _extreme("least", terms, dims)


def _greatest(terms, dims):
    return _extreme("greatest", terms, dims)


def _reduce(name, terms, dims):
    """PyTorch has no bitwise reductions, so fold each axis in half until one element is left."""
    for dim in sorted([dims] if isinstance(dims, int) else dims, reverse=True):
        terms = terms.movedim(dim, 0)
        unit = terms.new_full((1, *terms.shape[1:]), _unit(name, terms.dtype))
        while len(terms) != 1:
            terms = torch.cat([terms, unit]) if len(terms) % 2 or not len(terms) else terms
            terms = getattr(torch, name)(*terms.chunk(2)) if len(terms) > 1 else terms
        terms = terms[0].clone()
    return terms


def _running_bits(name, terms, ranks):
    """Along the first axis, each term combined with as many earlier ones as its rank."""
    reach, ranks = 1, ranks.reshape(-1, *[1] * (terms.ndim - 1))
    while reach < len(terms):
        terms = torch.where(
            ranks >= reach, getattr(torch, name)(terms, terms.roll(reach, 0)), terms
        )
        reach *= 2
    return terms


def _scan(name, terms, counts):
    """For each count, the reduction of that many terms along the last axis."""
    if name in ("sum", "product"):
        totals = (terms.cumsum if name == "sum" else terms.cumprod)(-1, dtype=terms.dtype)
    elif name.startswith("bitwise"):
        ranks = torch.arange(terms.shape[-1], device=terms.device)
        totals = _running_bits(name, terms.movedim(-1, 0), ranks).movedim(0, -1)
    else:
        running = torch.cummin if name == "least" else torch.cummax
        totals = _skipping_nan(name, terms, lambda x: running(x, -1).values)
    nothing = terms.new_full((*terms.shape[:-1], 1), _unit(name, terms.dtype))
    return torch.cat([nothing, totals], -1)[..., counts]


def _ragged(starts, counts):
    """Every point of ranges with these starts and lengths: its owner's indices, and its own."""
    lengths = counts.reshape(-1)
    owners = torch.repeat_interleave(lengths)
    own = torch.arange(len(owners), device=owners.device)
    own += (starts.reshape(-1) - (lengths.cumsum(0) - lengths))[owners]
    many = counts.ndim > 1 and counts.numel()
    return *(torch.unravel_index(owners, counts.shape) if many else [owners] * counts.ndim), own


def _segments(name, terms, counts):
    """Reduce runs of these lengths along the first axis."""
    owners = torch.repeat_interleave(counts.reshape(-1))
    places = owners.reshape(-1, *[1] * (terms.ndim - 1)).expand_as(terms)
    totals = terms.new_full((counts.numel(), *terms.shape[1:]), _unit(name, terms.dtype))
    if name.startswith("bitwise"):
        lengths, ranks = counts.reshape(-1), _ragged(torch.zeros_like(counts), counts)[-1]
        totals[lengths > 0] = _running_bits(name, terms, ranks)[lengths.cumsum(0)[lengths > 0] - 1]
        return totals.reshape((*counts.shape, *terms.shape[1:]))
    kind = {"sum": "sum", "product": "prod", "least": "amin", "greatest": "amax"}[name]

    def reduce(x):
        return totals.scatter_reduce(0, places, x, kind, include_self=False)

    totals = reduce(terms) if kind in ("sum", "prod") else _skipping_nan(name, terms, reduce)
    return totals.reshape((*counts.shape, *terms.shape[1:]))


def _round(x):
    """C's round, which takes halves away from zero."""
    whole = x.trunc()
    return torch.where((x - whole).abs() == 0.5, whole + x.sign(), x.round())


def _cbrt(x):
    size = x.double().abs()
    root = size.pow(1 / 3)
    better = root - (root - size / (root * root)) / 3  # 1 / 3 was not exact
    return torch.where(better.isnan(), root, better).copysign(x).to(x.dtype)


def _cosh(x):
    """PyTorch's overflows a little early."""
    half = (x.abs() / 2).exp()
    return torch.where(x.abs() > 80, half / 2 * half, x.cosh())


def _sinh(x):
    return torch.where(x.abs() > 80, _cosh(x).copysign(x), x.sinh())


def _fmod(x, y):
    """PyTorch's gives NaN where x / y overflows, so take off large multiples of y first."""
    rest, large = x.double(), y.double() * 2.0**900
    return rest.fmod(large * 2.0**900).fmod(large).fmod(y.double()).to(x.dtype)


def _take(array, *subscripts):
    """array[subscripts]. Those that are out of bounds are not used."""
    subscripts = torch.broadcast_tensors(*subscripts)
    if not array.numel():
        return array.new_zeros(subscripts[0].shape)
    places = (s.clamp(0, n - 1)[None] for s, n in zip(subscripts, array.shape, strict=True))
    return array[tuple(places)][0]


def _choose(mask, values, others):
    return _as_type(torch.where(mask, _signed(values), _signed(others)), others.dtype)


def _updated(array, subscript, values):
    array = array.clone()
    array[subscript] = values
    return array


def _scattered(array, subscripts, values, mask=None, add=False):
    """A copy with the values set, or added, where the mask holds. The rest go to a spare place."""
    places = torch.zeros_like(values, dtype=torch.int64)
    for subscript, length in zip(subscripts, array.shape, strict=True):
        places = places * length + subscript
    if mask is not None:
        places = torch.where(mask, places, array.numel())
    flat = torch.cat([_signed(array).reshape(-1), _signed(array).new_zeros(1)])
    flat = flat.index_put((places.reshape(-1),), _signed(values).reshape(-1), accumulate=add)
    return _as_type(flat[:-1].reshape(array.shape), array.dtype)


def _as_type(signed, dtype):
    return signed if signed.dtype == dtype else signed.view(dtype)
