"""The meaning of LLVM's instructions and of library calls that only compute a value."""

from __future__ import annotations

import math
from collections.abc import Sequence

from konrul.einsum import build, libm
from konrul.einsum.expr import FALSE, TRUE, Apply, Call, Const, Expr, Op
from konrul.einsum.types import Type
from konrul.errors import Refusal
from konrul.frontend.ctype import Kind
from konrul.frontend.listing import Instruction, Literal
from konrul.summary import bits, masks

_TYPES = {
    "i1": Type.BOOL,
    "float": Type.F32,
    "double": Type.F64,
    **{str(kind): kind for kind in (Type.I8, Type.I16, Type.I32, Type.I64)},
}
_FLOAT = {"fadd": Op.ADD, "fsub": Op.SUB, "fmul": Op.MUL, "fdiv": Op.DIV, "fneg": Op.NEG}
_WRAPPING = {"add": Op.ADD, "sub": Op.SUB, "mul": Op.MUL}
_BITWISE = {"and": Op.AND, "or": Op.OR, "xor": Op.XOR, "shl": Op.SHL}
_SIGNED = {"sdiv": Op.DIV, "srem": Op.REM, "ashr": Op.SHR, "smin": Op.MIN, "smax": Op.MAX}
_UNSIGNED = {"udiv": Op.DIV, "urem": Op.REM, "lshr": Op.SHR, "umin": Op.MIN, "umax": Op.MAX}
_SATURATING = {f"{s}{name}.sat": _WRAPPING[name] for s in "su" for name in ("add", "sub")}
_ALIASES = {"maxnum": "fmax", "minnum": "fmin", "nearbyint": "rint", "roundeven": "rint"}
_TO_INTEGER = {"lrint": "rint", "llrint": "rint", "lround": "round", "llround": "round"}
# The masks of llvm.is.fpclass.
_NAN, _INFINITE, _FINITE = 0x003, 0x204, 0x1F8


def machine_type(name: str) -> Type:
    """An integer type is signed, as IR does not say."""
    if name not in _TYPES:
        described = {"x86_fp80": "long double", "fp128": "long double", "i128": "__int128"}
        raise Refusal(f"values of type {described.get(name, name)} are not supported")
    return _TYPES[name]


def declared_type(instruction: Instruction) -> Type:
    """Its type, with the signedness of the variable that holds it."""
    kind = machine_type(instruction.type)
    declared = instruction.variable and instruction.variable.type
    if declared and declared.kind is Kind.NUMBER and declared.number and kind.is_integer:
        return kind.with_sign(declared.number.is_signed)
    return kind


def literal(constant: Literal) -> Expr:
    kind, pattern = machine_type(constant.type), constant.bits or 0
    return build.const(kind.unpack(pattern.to_bytes(kind.size, "little")), kind)


def operate(instruction: Instruction, args: Sequence[Expr]) -> Expr:
    op, kind = instruction.op, declared_type(instruction)
    match op:
        case "call":
            return _call(instruction.detail, args, kind)
        case "icmp":
            return _compare_integers(instruction.detail, *args)
        case "fcmp":
            return _compare_floats(instruction.detail, *args)
        case "frem":
            return Call("fmod", tuple(args), kind)
        case "freeze":
            return args[0]
        case "trunc" if kind is Type.BOOL:
            if isinstance(args[0], Apply) and args[0].op is Op.SELECT:
                test, *sides = args[0].args
                return build.select(test, *(operate(instruction, [side]) for side in sides))
            low = build.apply(Op.AND, args[0], build.const(1, args[0].type))
            flag = _narrow(args[0])
            return flag if flag.type is kind else build.apply(Op.NE, low, build.const(0, low.type))
        case "sext" if args[0].type is Type.BOOL:
            return build.select(args[0], build.const(-1, kind), build.const(0, kind))
        case "sext" | "sitofp" | "zext" | "uitofp":
            return build.cast(_signed(args[0], op[0] == "s"), kind)
        case "fptosi" | "fptoui":
            return build.cast(args[0], kind.with_sign(op == "fptosi"))
        case "trunc":
            return bits.truncated(args[0], kind)
        case "fptrunc" | "fpext":
            return build.cast(args[0], kind)
        case "xor" if kind is Type.BOOL:
            return build.select(args[0], build.negate(args[1]), args[1])
        case "bitcast":
            return masks.reinterpret(args[0], kind)
    if op in _FLOAT:
        return build.apply(_FLOAT[op], *args)
    if op in _BITWISE:
        return masks.bitwise(_BITWISE[op], *same_type(*args)) or build.apply(
            _BITWISE[op], *same_type(*args)
        )
    if kind is Type.BOOL or (op not in _WRAPPING and op not in _SIGNED | _UNSIGNED):
        raise Refusal(f"the LLVM instruction '{op}' is not supported")
    signed = instruction.nsw if op in _WRAPPING else op in _SIGNED
    left, right = (_signed(arg, signed) for arg in args)
    if op == "sub" and left is build.const(0, left.type):
        return build.apply(Op.NEG, right)
    return build.apply((_WRAPPING | _SIGNED | _UNSIGNED)[op], left, right)


def same_type(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    kind = right.type if isinstance(left, Const) else left.type
    return build.cast(left, kind), build.cast(right, kind)


def choose(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    """A select. One that picks the smaller or larger of two integers says so."""
    then, otherwise = same_type(then, otherwise)
    match condition:
        case Apply(Op.LT | Op.LE, (low, high)) if low.type.is_integer and then.type.is_integer:
            ends = (build.cast(low, then.type), build.cast(high, then.type))
            if then.type.bits >= low.type.bits and {then, otherwise} == set(ends):
                return build.cast(
                    build.apply(Op.MIN if then is ends[0] else Op.MAX, low, high), then.type
                )
    return build.select(condition, then, otherwise)


def _signed(value: Expr, signed: bool) -> Expr:
    return build.cast(value, value.type.with_sign(signed))


def _narrow(value: Expr) -> Expr:
    match value:
        case Apply(Op.CAST, (inner,), kind) if kind.holds(inner.type):
            return inner
    return value


def _compare_integers(predicate: str, left: Expr, right: Expr) -> Expr:
    if predicate in ("eq", "ne"):
        return build.apply(Op.EQ if predicate == "eq" else Op.NE, *same_type(left, right))
    left, right = _signed(left, predicate[0] == "s"), _signed(right, predicate[0] == "s")
    if _narrow(left).type is _narrow(right).type is not Type.BOOL:
        left, right = _narrow(left), _narrow(right)
    return order(predicate[1:], left, right)


def order(relation: str, left: Expr, right: Expr) -> Expr:
    """`relation` is lt, le, gt or ge."""
    operands = (left, right) if relation[0] == "l" else (right, left)
    return build.apply(Op.LT if relation[1] == "t" else Op.LE, *operands)


def _compare_floats(predicate: str, left: Expr, right: Expr) -> Expr:
    match predicate:
        case "true" | "false":
            return TRUE if predicate == "true" else FALSE
        case "oeq":
            return build.apply(Op.EQ, left, right)
        case "one":
            return build.any_of([order("lt", left, right), order("gt", left, right)])
        case "ord":
            return build.all_of(build.apply(Op.EQ, side, side) for side in (left, right))
        case _ if predicate[0] == "o":
            return order(predicate[1:], left, right)
    opposite = {"ne": "eq", "eq": "ne", "no": "rd", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
    return build.negate(_compare_floats("o" + opposite[predicate[1:]], left, right))


def _call(callee: str, args: Sequence[Expr], kind: Type) -> Expr:
    name = callee.removeprefix("llvm.")
    first = args[0] if args else FALSE
    if name == callee and first.type is Type.F32:
        name = callee.removesuffix("f") if callee.endswith("f") else ""
    name = _ALIASES.get(name, name)
    reals = bool(args) and all(arg.type.is_float and arg.type is first.type for arg in args)
    if reals and kind is first.type:
        if name in ("fmax", "fmin") and len(args) == 2:
            return build.apply(Op.MAX if name == "fmax" else Op.MIN, *args)
        if name == "fmuladd":
            return build.apply(Op.ADD, build.apply(Op.MUL, args[0], args[1]), args[2])
        if name in libm.FUNCTIONS and libm.FUNCTIONS[name].arity == len(args):
            return build.call(name, args, kind)
    if reals and name in _TO_INTEGER and kind.is_integer:
        return build.cast(build.call(_TO_INTEGER[name], [first], first.type), kind.with_sign(True))
    if name in ("abs", "labs", "llabs") and first.type.is_integer and first.type.bits == kind.bits:
        value = _signed(first, True)
        wraps = list(args[1:]) == [FALSE]  # C's own leaves the lowest value undefined
        negated = build.apply(Op.NEG, _signed(first, not wraps))
        return build.apply(Op.MAX, value, build.cast(negated, value.type))
    if name in _SATURATING and kind.bits <= 32:
        kind, wide = kind.with_sign(name[0] == "s"), Type.I32 if kind.bits < 32 else Type.I64
        total = build.apply(
            _SATURATING[name], *(build.cast(build.cast(a, kind), wide) for a in args)
        )
        total = build.apply(Op.MAX, total, build.const(kind.lowest, wide))
        return build.cast(build.apply(Op.MIN, total, build.const(kind.highest, wide)), kind)
    if name != callee and name in _SIGNED | _UNSIGNED:
        return build.apply(
            (_SIGNED | _UNSIGNED)[name], *(_signed(a, name in _SIGNED) for a in args)
        )
    if result := bits.intrinsic(callee, args):
        return result
    if callee == "llvm.is.fpclass" and (test := _classify(first, build.number(args[1]))):
        return test
    raise Refusal(f"it calls {callee}, whose effects are unknown")


def _classify(value: Expr, mask: float | None) -> Expr | None:
    size, infinity = build.call("fabs", [value], value.type), Const(math.inf, value.type)
    tests: dict[float | None, Expr] = {
        _NAN: build.apply(Op.NE, value, value),
        _INFINITE: build.apply(Op.EQ, size, infinity),
        _FINITE: build.apply(Op.LT, size, infinity),
    }
    return tests.get(mask)
