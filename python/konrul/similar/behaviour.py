"""A program's outputs at shared Sobol points, as a vector.

A point has a slot of numbers for each port. Which port reads which slot is a wiring, and two
functions that differ only in the order of their parameters agree under the right one.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from konrul.einsum.program import Program
from konrul.embed import Sobol, Space
from konrul.embed.space import Floats
from konrul.similar.batch import run_batch
from konrul.similar.operators import Column
from konrul.similar.ports import Port, Role

Wiring = tuple[int, ...]  # for each port, its slot

ROUNDING = 1e-7  # distances below this come from the order of sums alone

_POINTS, _OUTPUTS = 16, 7
_SLOTS, _WIDTH = 32, 37  # later slots and elements use the same numbers again
# By the number of extents. Short loops are run whole, so peeling one changes nothing.
_LARGEST_EXTENT = (8, 8, 6, 5, 4, 3)
_NAN, _LARGE = 0.7, 1e12
_WRITTEN = 1 / 32  # added to each output, so that writing zero is not doing nothing


@cache
def sobol() -> Sobol:
    return Sobol(Space(_SLOTS * _WIDTH, _OUTPUTS), _POINTS * _OUTPUTS, samples=_POINTS)


def embed(program: Program, ports: Sequence[Port], wirings: Sequence[Wiring]) -> Floats:
    """A vector for each wiring."""
    slots = np.repeat(np.array(wirings) % _SLOTS, _POINTS, axis=0)
    places = {port.name: at for at, port in enumerate(ports)}
    extents = sum(port.kind.role is Role.EXTENT for port in ports)
    numbers = [_numbers(port, _LARGEST_EXTENT[: extents + 1][-1]) for port in ports]

    def inputs(name: str, runs: Column, addresses: Column) -> Column:
        at = places[name]
        columns = slots[runs, at] * _WIDTH + addresses % _WIDTH
        return np.asarray(numbers[at][runs % _POINTS, columns])

    # Any number of elements fold into a few outputs, on a scale where no single one dominates.
    outputs = np.zeros((len(slots), _OUTPUTS))
    for array, cells in run_batch(program, inputs, len(slots)).items():
        values = np.nan_to_num(cells.values.astype(np.float64), nan=_NAN).clip(-_LARGE, _LARGE)
        folded = (cells.addresses + slots[cells.runs, places[array.name]]) % _OUTPUTS
        np.add.at(outputs, (cells.runs, folded), np.arcsinh(values) + _WRITTEN)
    return np.array([sobol().embed_outputs(each) for each in np.split(outputs, len(wirings))])


def marks(program: Program, ports: Sequence[Port]) -> Floats:
    """For each port, the vector when it alone has numbers of its own. No order enters that."""
    return embed(program, ports, [tuple(row) for row in np.eye(len(ports), dtype=int)])


def distances(vector: Floats, others: Floats) -> Floats:
    """The embedded distance to each, over the two vectors' norms: from 0 to 1."""
    norms = np.abs(vector).sum() + np.abs(others).sum(axis=1)
    return np.asarray(np.abs(others - vector).sum(axis=1) / np.where(norms, norms, 1))


def _numbers(port: Port, extent: int) -> Floats:
    points = sobol().points
    match port.kind.role:
        case Role.EXTENT:
            return np.floor(2 + (extent - 1) * (points + 0.5))
        case Role.STRIDE:
            return np.floor(13 + 8 * points)  # longer than any row
    # Half of the points are positive, so that roots and logarithms have values to compare.
    signed = (np.arange(_POINTS) % 2 == 0)[:, None] & port.type.is_signed
    values = np.where(signed, points, np.abs(points))
    if port.type.is_float:
        return 4 * values
    # Large integers show wrapping, and small ones keep a quotient from being always zero.
    largest = np.where(np.arange(_POINTS) < _POINTS // 2, 100, 3).clip(max=port.type.highest)
    return np.asarray(np.rint(2 * largest[:, None] * values))
