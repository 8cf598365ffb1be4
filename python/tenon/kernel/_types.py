"""The types of elements."""

import numbers
import re
from collections.abc import Mapping
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np

from tenon._native import kernel as native

Overflow: TypeAlias = Literal["wrap", "saturate"]
Rounding: TypeAlias = Literal["truncate", "nearest", "even", "zero"]


def fail(message: str) -> NoReturn:
    """Raises tenon.Error, with the user's file and line."""
    native.fail(message)
    raise AssertionError


def whole(value: object, role: str, bits: int = 63) -> int:
    if not isinstance(value, numbers.Integral) or abs(int(value)) >> bits:
        fail(f"{role} is {value!r}, expected a whole number of at most {bits} bits")
    return int(value)


def text(value: object, role: str = "a name") -> str:
    if not isinstance(value, str) or not value.isprintable():
        fail(f"{role} is {value!r}, expected a printable string")
    return value


def choice(enumeration: Any, value: object, role: str) -> Any:
    if not isinstance(value, str) or value not in enumeration.__members__:
        fail(f"{role} is {value!r}, expected {' or '.join(map(repr, enumeration.__members__))}")
    return enumeration[value]


class Type:
    """`bits` in all, of which `fracs` are after the binary point."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self.bits: int = handle.bits
        self.fracs: int = handle.fraction
        self.signed: bool = handle.is_signed() or handle.is_float()

    def __repr__(self) -> str:
        return str(self._handle)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def _exact(is_signed: bool, bits: int, fracs: int, overflow: str, rounding: str) -> Any:
    modes = (
        choice(native.Overflow, overflow, "overflow"),
        choice(native.Rounding, rounding, "rounding"),
    )
    return native.exact(is_signed, whole(bits, "a width", 31), whole(fracs, "a width", 31), *modes)


class Int(Type):
    """The modes say what a store does with a value that does not fit."""

    def __init__(
        self, bits: int = 32, *, overflow: Overflow = "wrap", rounding: Rounding = "truncate"
    ) -> None:
        super().__init__(_exact(True, bits, 0, overflow, rounding))


class UInt(Type):
    def __init__(
        self, bits: int = 32, *, overflow: Overflow = "wrap", rounding: Rounding = "truncate"
    ) -> None:
        super().__init__(_exact(False, bits, 0, overflow, rounding))


class Fixed(Type):
    def __init__(
        self, bits: int, fracs: int, *, overflow: Overflow = "wrap", rounding: Rounding = "truncate"
    ) -> None:
        super().__init__(_exact(True, bits, fracs, overflow, rounding))


class UFixed(Type):
    def __init__(
        self, bits: int, fracs: int, *, overflow: Overflow = "wrap", rounding: Rounding = "truncate"
    ) -> None:
        super().__init__(_exact(False, bits, fracs, overflow, rounding))


class Float(Type):
    def __init__(self, bits: int = 32) -> None:
        super().__init__(native.Float(whole(bits, "a width", 31)))


class BFloat16(Type):
    def __init__(self) -> None:
        super().__init__(native.BFloat16())


class Bool(Type):
    def __init__(self) -> None:
        super().__init__(native.Bool())


class Struct(Type):
    """Named fields in one unsigned integer, the first lowest."""

    def __init__(self, fields: Mapping[str, "TypeLike"]) -> None:
        super().__init__(native.Struct([(text(name), handle_of(t)) for name, t in fields.items()]))


TypeLike: TypeAlias = Type | str | type | np.dtype[Any]
_BY_PREFIX: dict[str, Any] = {"int": Int, "uint": UInt, "float": Float}


def handle_of(dtype: object) -> Any:
    """A type, or its NumPy name or dtype."""
    if isinstance(dtype, Type):
        return dtype._handle
    is_numpy = isinstance(dtype, np.dtype) or (
        isinstance(dtype, type) and issubclass(dtype, np.generic)
    )
    name = np.dtype(dtype).name if is_numpy else dtype  # type: ignore[call-overload]
    if match := isinstance(name, str) and re.fullmatch(r"(u?int|float)(\d+)", name):
        return handle_of(_BY_PREFIX[match[1]](int(match[2])))
    if name in ("bool", "bfloat16"):
        return native.Bool() if name == "bool" else native.BFloat16()
    fail(f"a type is {dtype!r}, expected one such as Float(32), Int(8) or Fixed(12, 4)")


def type_of(handle: Any) -> Type:
    classes = {kind.__name__: kind for kind in Type.__subclasses__()}
    dtype: Type = object.__new__(classes[str(handle).partition("(")[0]])
    Type.__init__(dtype, handle)
    return dtype
