"""A C function on one line. Its parameters' names say what they are for: see `calls.py`."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# No headers, which would cost more to compile than the kernels do.
PRELUDE = """typedef unsigned long size_t;
typedef signed char i8; typedef short i16; typedef unsigned char u8; typedef unsigned short u16;
void *malloc(size_t), *calloc(size_t, size_t), free(void *), abort(void); int abs(int);
void *memset(void *, int, size_t), *memmove(void *, const void *, size_t);
double fabs(double), sqrt(double), floor(double), fmax(double, double), fmin(double, double);
float fabsf(float), sqrtf(float), floorf(float), fmaxf(float, float), fminf(float, float);
double tanh(double), exp(double); float tanhf(float), expf(float);
"""
DTYPES = {
    "i8": "i1",
    "i16": "i2",
    "int": "i4",
    "long": "i8",
    "u8": "u1",
    "u16": "u2",
    "unsigned": "u4",
    "size_t": "u8",
    "float": "f4",
    "double": "f8",
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    stars: int

    @property
    def dtype(self):
        return np.dtype(DTYPES[self.type])


@dataclass(frozen=True)
class Source:
    text: str

    @cached_property
    def _head(self):
        return re.match(r"(\w+) (\w+)\((.*?)\)", self.text).groups()

    @property
    def returns(self):
        return self._head[0]

    @property
    def name(self):
        return self._head[1]

    @property
    def body_offset(self):
        return self.text.index("{") + 1

    @cached_property
    def parameters(self):
        found = re.findall(r"(?:const )?(\w+) (\**)(\w+)", self._head[2])
        return [Parameter(name, kind, len(stars)) for kind, stars, name in found]

    def named(self, name):
        return Source(self.text.replace(f" {self.name}(", f" {name}(", 1))


def file_of(sources):
    return PRELUDE + "".join(f"{source.text}\n" for source in sources)
