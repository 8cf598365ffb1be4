"""Expressions, and Python's operators on them."""

import numbers
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from tenon._native import in_default_float_mode
from tenon._native import kernel as native
from tenon.kernel._types import (
    Fixed,
    Int,
    Type,
    TypeLike,
    UFixed,
    UInt,
    fail,
    handle_of,
    type_of,
    whole,
)


def _binary(sign: str, reflects: bool = False) -> Callable[["Operand", "Value"], "Expr"]:
    function = getattr(native, sign)

    def apply(a: "Operand", b: "Value") -> "Expr":
        operands = node_of(a), node_of(b)
        return Expr(function(*(operands[::-1] if reflects else operands)))

    return apply


class Operand:
    """What has arithmetic: an expression, or a tensor of rank 0."""

    __array_ufunc__ = None  # so that NumPy's scalars leave the operation to us

    def _node(self) -> Any:
        raise NotImplementedError

    __add__, __radd__ = _binary("+"), _binary("+", True)
    __sub__, __rsub__ = _binary("-"), _binary("-", True)
    __mul__, __rmul__ = _binary("*"), _binary("*", True)
    __truediv__, __rtruediv__ = _binary("/"), _binary("/", True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", True)
    __mod__, __rmod__ = _binary("%"), _binary("%", True)
    __and__, __rand__ = _binary("&"), _binary("&", True)
    __or__, __ror__ = _binary("|"), _binary("|", True)
    __xor__, __rxor__ = _binary("^"), _binary("^", True)
    __lshift__, __rlshift__ = _binary("<<"), _binary("<<", True)
    __rshift__, __rrshift__ = _binary(">>"), _binary(">>", True)
    __lt__, __le__, __gt__, __ge__ = _binary("<"), _binary("<="), _binary(">"), _binary(">=")

    def __neg__(self) -> "Expr":
        return Expr(native.negate(self._node()))

    def __pos__(self) -> "Expr":
        return Expr(self._node())

    def __invert__(self) -> "Expr":
        return Expr(native.invert(self._node()))

    def __abs__(self) -> "Expr":
        return Expr(native.abs(self._node()))

    def __pow__(self, exponent: "Value") -> "Expr":
        if not isinstance(exponent, int) or not 1 <= exponent <= 64:
            return Expr(native.math("power", [self._node(), node_of(exponent)]))
        if exponent == 1:
            return +self
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __rpow__(self, base: "Value") -> "Expr":
        return Expr(native.math("power", [node_of(base), self._node()]))

    def astype(self, dtype: TypeLike) -> "Expr":
        return Expr(native.cast(handle_of(dtype), self._node()))


Value: TypeAlias = Operand | int | float | Fraction | np.generic


class Expr(Operand):
    """`x[3]` is a bit, `x[4:8]` four of them, and `x.name` a field of a struct."""

    _handle: Any

    def __init__(self, handle: Any) -> None:
        vars(self)["_handle"] = handle

    def _node(self) -> Any:
        return self._handle

    @property
    def dtype(self) -> Type:
        return type_of(self._handle.dtype())

    def __repr__(self) -> str:
        return str(self._handle)

    def __eq__(self, other: object) -> Any:
        return _binary("==")(self, other) if isinstance(other, Value) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return _binary("!=")(self, other) if isinstance(other, Value) else NotImplemented

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        known = self._handle.truth() if self._handle.constant() is None else self._handle.constant()
        if known is None:
            fail(
                f"Python cannot test {self!r}, which has no value yet; "
                "use select or if_, and & | ~ for and, or and not"
            )
        return bool(known)

    def __index__(self) -> int:
        if self._handle.constant() is None:
            fail(f"{self!r} is not a constant, so Python cannot count with it; use for_")
        return int(self._handle.constant())

    def __iter__(self) -> Any:
        raise TypeError("an expression is not iterable")

    def __getitem__(self, bits: Value | slice) -> "Expr":
        if not isinstance(bits, slice):
            return Expr(native.bits(self._handle, node_of(bits), 1))
        low = 0 if bits.start is None else bits.start
        count = Expr(node_of(self.dtype.bits if bits.stop is None else bits.stop)) - low
        if bits.step is not None or count._handle.constant() is None:
            fail(
                "a slice of bits needs a constant length, and no step; "
                "bits(x, low, count) starts anywhere"
            )
        return Expr(native.bits(self._handle, node_of(low), whole(int(count), "a length", 31)))

    def __setitem__(self, bits: Value | slice, value: Value) -> None:
        native.store(self[bits]._handle, node_of(value))

    def __getattr__(self, name: str) -> "Expr":
        if name.startswith("_") or not self._handle.dtype().fields():
            raise AttributeError(f"an expression has no attribute {name}")
        return Expr(native.field(self._handle, name))

    def __setattr__(self, name: str, value: Value) -> None:
        native.store(native.field(self._handle, name), node_of(value))


class Axis(Expr):
    """A loop, and its counter."""

    @property
    def name(self) -> str:
        return str(self._handle.name())


def _integer(value: int) -> Any:
    if -(2**63) <= value < 2**63:
        return native.integer(value)
    half = value.bit_length() // 2
    joined = (Expr(_integer(value >> half)) << half) + (value & (1 << half) - 1)
    return joined.astype(
        Int((~value).bit_length() + 1) if value < 0 else UInt(value.bit_length())
    )._handle


def _fraction(value: Fraction) -> Any:
    fracs = value.denominator.bit_length() - 1
    if value.denominator != 1 << fracs:
        fail(f"{value} has no exact binary form")
    bits = max(value.numerator.bit_length() + (value < 0), fracs, 1)
    raw, fixed = (Int(bits), Fixed(bits, fracs)) if value < 0 else (UInt(bits), UFixed(bits, fracs))
    return native.reinterpret(
        handle_of(fixed), native.cast(handle_of(raw), _integer(value.numerator))
    )


def node_of(value: object) -> Any:
    if isinstance(value, Operand):
        return value._node()
    if isinstance(value, bool | np.bool_):
        return native.boolean(bool(value))
    if isinstance(value, numbers.Integral):
        return _integer(int(value))
    if isinstance(value, Fraction):
        return _fraction(value)
    if not isinstance(value, numbers.Real):
        fail(f"found {value!r}, expected an expression or a number")
    return native.real(in_default_float_mode(float, value))


def axis_of(axis: object) -> Any:
    if not isinstance(axis, Axis):
        fail(f"found {axis!r}, expected an axis")
    return axis._handle
