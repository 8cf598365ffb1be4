"""How a kernel's integers and fixed-point numbers of any width cross to and from NumPy.

A module stores each in a machine integer, or in a last axis of 64-bit words, and names its type.
"""

import dataclasses
import math
import numbers
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from tenon._encodings import Encoded, is_encoding
from tenon._native import Error, Function, in_default_float_mode

_EXACT_IN_FLOAT64 = 53
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "truncate": math.floor,
    "nearest": lambda x: math.floor(x + Fraction(1, 2)),
    "even": round,
    "zero": math.trunc,
}
_ARRAY_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "truncate": np.floor,
    "nearest": lambda x: np.floor(x) + (x - np.floor(x) >= 0.5),
    "even": np.rint,
    "zero": np.trunc,
}


@dataclasses.dataclass(frozen=True)
class Format:
    name: str
    is_signed: bool
    bits: int
    fraction: int
    rounding: str

    @staticmethod
    def parse(name: str) -> "Format":
        modes = rf"(?:, overflow='saturate')?(?:, rounding='({'|'.join(_ROUNDINGS)})')?"
        match = re.fullmatch(
            rf"(U?)(?:Int|Fixed)\(([1-9]\d{{0,3}})(?:, (\d{{1,4}}))?{modes}\)", name
        )
        if match is None:
            raise Error(f"the module has a port of type {name!r}, which this Tenon does not know")
        unsigned, bits, fraction, rounding = match.groups()
        return Format(name, not unsigned, int(bits), int(fraction or 0), rounding or "truncate")

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    @property
    def _bytes(self) -> int:
        return 1 << ((self.bits + 7) // 8 - 1).bit_length()

    def to_bits(self, value: object, role: str) -> np.ndarray:
        """The integers that stand for the values, which may round but must be in range."""
        array = np.asarray(value, object if isinstance(value, list | tuple | int) else None)
        if array.dtype.kind == "f" and self.fraction == 0 and self.rounding == "truncate":
            raise Error(f"{role} is {array.dtype}, expected integers for {self.name}")
        if (
            array.dtype.kind == "f"
            and self.fraction > 0
            and self.bits <= _EXACT_IN_FLOAT64
            and np.isfinite(array).all()
        ):
            scaled = np.ldexp(array.astype(np.float64).clip(-(2.0**900), 2.0**900), self.fraction)
            whole = _ARRAY_ROUNDINGS[self.rounding](scaled)
        elif array.dtype.kind in "iub" and self.fraction == 0:
            whole = array
        else:
            whole = np.array([self._scale(x, role) for x in array.flat], object).reshape(
                array.shape
            )
        if whole.size == 0 or self.low <= int(whole.min()) <= int(whole.max()) <= self.high:
            return np.asarray(whole)
        first = next(
            k for k, x in enumerate(np.ravel(whole)) if not self.low <= int(x) <= self.high
        )
        raise Error(f"{role} holds {array.flat[first]}, which is outside the range of {self.name}")

    def _scale(self, x: Any, role: str) -> int:
        x = x.item() if isinstance(x, np.generic) else x
        if not isinstance(x, numbers.Real) or (isinstance(x, float) and not math.isfinite(x)):
            raise Error(f"{role} holds {x!r}, expected numbers that {self.name} can stand for")
        exact = Fraction(x) if isinstance(x, numbers.Rational) else Fraction(float(x))
        if self.fraction == 0 and self.rounding == "truncate" and exact.denominator != 1:
            raise Error(f"{role} holds {x!r}, expected integers for {self.name}")
        return int(_ROUNDINGS[self.rounding](exact * (1 << self.fraction)))

    def encode(self, value: object, role: str) -> object:
        machine = f"{'i' if self.is_signed else 'u'}{self._bytes}"
        is_as_stored = (
            value.dtype == machine
            if isinstance(value, np.ndarray)
            else hasattr(value, "__dlpack__")
        )
        if self.bits in (8, 16, 32, 64) and self.fraction == 0 and is_as_stored:
            return value  # every value fits, so nothing need be read or copied
        bits = in_default_float_mode(self.to_bits, value, role)
        if self.bits <= 64:
            return bits.astype(machine, copy=False)
        data = b"".join(
            int(x).to_bytes(self._bytes, "little", signed=self.is_signed) for x in bits.flat
        )
        return np.frombuffer(data, np.uint64).reshape(*bits.shape, self._bytes // 8)

    def decode(self, stored: np.ndarray) -> np.ndarray:
        if self.bits > 64:
            rows = stored.reshape(-1, self._bytes // 8)
            whole = [int.from_bytes(row.tobytes(), "little", signed=self.is_signed) for row in rows]
            stored = np.array(whole, object).reshape(stored.shape[:-1])
        if self.fraction == 0:
            return stored
        if self.bits <= _EXACT_IN_FLOAT64:
            return np.asarray(np.ldexp(stored.astype(np.float64), -self.fraction))
        exact = [Fraction(int(x), 1 << self.fraction) for x in stored.flat]
        return np.array(exact, object).reshape(stored.shape)


class _Formatted:
    def __init__(self, function: Function) -> None:
        self.name, self._function = function.name, function
        self._inputs, self._results = (
            [Format.parse(name) if name else None for name in names] for names in function.formats()
        )

    def __repr__(self) -> str:
        return repr(self._function)

    def __call__(self, *arguments: object) -> Any:
        stored = list(arguments)
        for k, form in enumerate(self._inputs[: len(stored)]):
            if form is not None:
                stored[k] = form.encode(stored[k], f"input {k} of {self.name}")
        results = self._function(*stored)
        pairs = zip(self._results, results if len(self._results) > 1 else [results], strict=True)
        decoded = tuple(form.decode(result) if form else result for form, result in pairs)
        return decoded if len(decoded) > 1 else decoded[0]


def with_formats(function: Function) -> Callable[..., Any]:
    inputs, results = function.formats()
    if any(map(is_encoding, inputs + results)):
        return Encoded(function)
    return _Formatted(function) if any(inputs + results) else function
