"""Helpers that are copied into emitted JAX code."""

import functools

import jax
import jax.numpy as jnp


def _jit(*static):
    """jax.jit, with C's 64-bit types and with products at full precision."""

    def decorate(function):
        compiled = jax.jit(function, static_argnames=static)

        @functools.wraps(function)
        def call(*args, **keywords):
            with jax.enable_x64(True), jax.default_matmul_precision("highest"):
                return compiled(*args, **keywords)

        return call

    return decorate


def _opaque(value, dtype):
    """A constant that XLA cannot see, and so cannot regroup with others."""
    return jax.lax.optimization_barrier(jnp.asarray(value, dtype))


def _over(a, b):
    """a / b, which XLA would turn into a * (1 / b) if it saw that b repeats."""
    a, b = jnp.broadcast_arrays(a, b)
    return a / jax.lax.optimization_barrier(b)


def _take(array, *subscripts):
    """array[subscripts]. Those that are out of bounds are not used."""
    if not array.size:
        return jnp.zeros(jnp.broadcast_shapes(*map(jnp.shape, subscripts)), array.dtype)
    return array.at[subscripts].get(mode="clip")


def _choose(mask, values, others):
    return jnp.where(mask, values, others)


def _updated(array, subscript, values):
    return array.at[subscript].set(values)


def _scattered(array, subscripts, values, mask=True, add=False):
    """A copy with the values set, or added, where the mask holds."""
    places = jnp.zeros(values.shape, jnp.int64)
    for subscript, length in zip(subscripts, array.shape, strict=True):
        places = places * length + subscript
    at = jnp.append(array.ravel(), jnp.zeros(1, array.dtype)).at[
        jnp.where(mask, places, array.size)
    ]
    return (at.add if add else at.set)(values)[:-1].reshape(array.shape)


def _sliding_dot(windows, taps):
    return windows @ taps


def _integer_matmul(a, b):
    return a @ b


def _divide(a, b):
    """C's division, which rounds toward zero."""
    return jax.lax.div(*jnp.broadcast_arrays(a, b))


def _floor_divide(a, b):
    return a // b


def _operation(name, dtype):
    """The operation of a reduction, and its value over no terms."""
    if name in ("sum", "product"):
        return (jnp.add, 0) if name == "sum" else (jnp.multiply, 1)
    if name.startswith("bitwise"):
        return getattr(jax.lax, name), ~dtype.type(0) if name == "bitwise_and" else 0
    if jnp.issubdtype(dtype, jnp.floating):
        return jnp.fmin if name == "least" else jnp.fmax, jnp.nan
    limits = jnp.iinfo(dtype)
    return (jnp.minimum, limits.max) if name == "least" else (jnp.maximum, limits.min)


def _reduce(name, terms, axis):
    operation, unit = _operation(name, terms.dtype)
    axes = [axis] if isinstance(axis, int) else axis
    return jax.lax.reduce(terms, terms.dtype.type(unit), operation, axes)


def _sum(terms, axis):
    return terms.sum(axis, terms.dtype)


def _product(terms, axis):
    return terms.prod(axis, terms.dtype)


def _extreme(name, terms, axis):
    reduce = jnp.min if name == "least" else jnp.max
    if not jnp.issubdtype(terms.dtype, jnp.floating):
        return reduce(terms, axis, initial=terms.dtype.type(_operation(name, terms.dtype)[1]))
    present, worst = ~jnp.isnan(terms), jnp.inf if name == "least" else -jnp.inf
    return jnp.where(present.any(axis), reduce(terms, axis, initial=worst, where=present), jnp.nan)


def _least(terms, axis):
    return _extreme("least", terms, axis)


def _greatest(terms, axis):
    return _extreme("greatest", terms, axis)


def _scan(name, terms, counts):
    """For each count, the reduction of that many terms along the last axis."""
    operation, unit = _operation(name, terms.dtype)
    nothing = jnp.full((*terms.shape[:-1], 1), terms.dtype.type(unit))
    terms = jnp.concatenate([nothing, terms], -1)
    return jax.lax.associative_scan(operation, terms, axis=terms.ndim - 1)[..., counts]


def _round(x):
    """C's round, which takes halves away from zero."""
    return jax.lax.round(x)


def _pow(x, y):
    return jnp.power(x, y)


def _erf(x):
    return jax.lax.erf(x)


def _erfc(x):
    return jax.lax.erfc(x)
