"""How an ONNX model's strings, maps, sequences and optionals cross to and from its module.

encoding.h and containers.h in src/import/onnx define the formats of such ports.
"""

import functools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tenon._native import Error, Function
from tenon._onnx_types import dtype_of
from tenon._results import results_type


class _Strings:
    """Numbers the strings of one call: those of the model's table, and then any others."""

    def __init__(self, table: np.ndarray, numbers: dict[str, int]) -> None:
        self._table, self._known = table, numbers
        self._others: dict[str, int] = {}

    def encode(self, items: Iterable[object]) -> np.ndarray:
        known, others, end = self._known, self._others, len(self._table)
        numbers = [
            known[text] if text in known else others.setdefault(text, end + len(others))
            for text in map(str, items)
        ]
        return np.array(numbers, np.int64)

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        table = self._table
        if self._others:
            table = np.append(table, np.array(list(self._others), object))
        return table.take(numbers.ravel()).reshape(numbers.shape)


class _Port:
    """An input or a result as callers see it. It stands for the module's ports of `names`."""

    part_count = 1

    def __init__(self, argument: Any = None) -> None:
        self.argument = argument
        self.names: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def table(self) -> list[str] | None:
        """The model's strings, if the port holds any."""
        return self.argument.get("strings") if isinstance(self.argument, dict) else None

    def encode(self, value: Any, strings: _Strings) -> Sequence[object]:
        return [self.to_numbers(value, strings)]

    def decode(self, parts: Sequence[np.ndarray], strings: _Strings) -> Any:
        return self.from_numbers(parts[0], strings)

    def to_numbers(self, tensor: Any, strings: _Strings) -> Any:
        if self.table is None:
            return tensor
        array = np.asarray(tensor, object if isinstance(tensor, list) else None)
        if array.dtype.kind not in "OSUT":
            raise self.refuse(array, "strings")
        if array.dtype.kind == "S":
            array = np.char.decode(array, errors="replace")
        return strings.encode(array.ravel().tolist()).reshape(array.shape)

    def from_numbers(self, tensor: np.ndarray, strings: _Strings) -> np.ndarray:
        return tensor if self.table is None else strings.decode(tensor)

    def spell(self, stored_type: str) -> str:
        """Its type, given that of its first part."""
        return stored_type if self.table is None else "string" + stored_type.removeprefix("i64")

    def refuse(self, found: object, expected: str) -> Error:
        kind = found.dtype if isinstance(found, np.ndarray) else type(found).__name__
        return Error(f"the input {self.name} is given {kind}, expected {expected}")


class _StringTensor(_Port):
    @property
    def table(self) -> list[str] | None:
        return self.argument  # type: ignore[no-any-return]


class _Map(_StringTensor):
    part_count = 2

    def encode(self, value: Any, strings: _Strings) -> Sequence[object]:
        has_strings = self.table is not None
        key_type = str if has_strings else int | np.integer
        if not isinstance(value, Mapping) or not all(isinstance(key, key_type) for key in value):
            raise self.refuse(value, f"a dict whose keys are {'str' if has_strings else 'int'}")
        keys = sorted(value)
        numbers = strings.encode(keys) if has_strings else np.array(keys, np.int64)
        return [[value[key] for key in keys], numbers]


class _Maps(_Port):
    def decode(self, parts: Sequence[np.ndarray], strings: _Strings) -> Any:
        keys = self.argument
        return [dict(zip(keys, row, strict=True)) for row in parts[0].tolist()]


class _Sequence(_Port):
    part_count = 2

    @property
    def name(self) -> str:
        return self.names[0].removesuffix(".members")

    def encode(self, value: Any, strings: _Strings) -> Sequence[object]:
        dtype = dtype_of(self.argument["type"]) if self.table is None else np.dtype(np.int64)
        if not isinstance(value, list | tuple):
            raise self.refuse(value, "a list of arrays")
        numbers = (self.to_numbers(x, strings) for x in value)
        members = [np.asarray(x, dtype if isinstance(x, list) else None) for x in numbers]
        for member in members:
            if member.dtype != dtype or member.ndim != members[0].ndim:
                raise self.refuse(member, f"arrays of {dtype} that have one rank")
        declared = [size or 0 for size in self.argument["shape"] or ()]
        rank = members[0].ndim if members else len(declared)
        sizes = np.array([x.shape for x in members], np.int64).reshape(len(members), rank)
        room = sizes.max(0) if members else declared
        layers = np.zeros((len(members), *room), dtype)
        for position, member in enumerate(members):
            layers[_corner(position, member.shape)] = member
        return [layers, sizes]

    def decode(self, parts: Sequence[np.ndarray], strings: _Strings) -> Any:
        stored, shapes = parts[0], [[n for n in row if n >= 0] for row in parts[1].tolist()]
        if stored.ndim > 1:
            members = [stored[_corner(k, shape)].copy() for k, shape in enumerate(shapes)]
        else:
            pieces = np.split(stored, np.cumsum([math.prod(shape) for shape in shapes], dtype=int))
            members = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=False)]
        return [self.from_numbers(member, strings) for member in members]


def _corner(layer: int, shape: Sequence[int]) -> Any:
    """The index of a member among the padded layers."""
    return layer, *map(slice, shape)


class _Optional(_Port):
    part_count = 2

    def absent(self) -> Any:
        shape = self.argument["shape"] or ()
        return np.zeros([1 if n is None else n for n in shape], dtype_of(self.argument["type"]))

    def encode(self, value: Any, strings: _Strings) -> Sequence[object]:
        return [
            *super().encode(self.absent() if value is None else value, strings),
            value is not None,
        ]

    def decode(self, parts: Sequence[np.ndarray], strings: _Strings) -> Any:
        return super().decode(parts, strings) if parts[-1] else None


class _OptionalSequence(_Optional, _Sequence):
    part_count = 3

    def absent(self) -> Any:
        return []


_KINDS: dict[str, type[_Port]] = {
    "strings": _StringTensor,
    "map": _Map,
    "maps": _Maps,
    "sequence": _Sequence,
    "optional": _Optional,
    "optional_sequence": _OptionalSequence,
}


def is_encoding(port_format: str) -> bool:
    return port_format.partition("(")[0] in _KINDS


class Encoded:
    """A function that takes and gives what its ports stand for."""

    def __init__(self, function: Function) -> None:
        self.name, self._function = function.name, function
        parse = functools.cache(json.loads)  # ports share a table
        self._inputs, self._results = (
            _ports(names, formats, parse)
            for names, formats in zip(
                (function.input_names, function.result_names), function.formats(), strict=True
            )
        )
        ports = [*self._inputs.values(), *self._results.values()]
        table: list[str] = next(filter(None, (port.table for port in ports)), [])
        self._table = np.array(table, object), {text: k for k, text in enumerate(table)}
        self.input_names = [port.name for port in self._inputs.values()]
        self.result_names = [port.name for port in self._results.values()]
        types = function.result_types
        self.result_types = [port.spell(types[start]) for start, port in self._results.items()]
        self._by_name = dict(zip(self.input_names, self._inputs.values(), strict=True))
        self._overriders: dict[frozenset[str], Encoded] = {}
        self._starts = list(self._results)
        self._results_type = results_type(self.result_names)

    def __repr__(self) -> str:
        return f"<tenon.Function {self.name}({', '.join(self.input_names)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoded, (self._function,)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        named = dict(zip(self.input_names, arguments, strict=False))
        if len(named) < len(arguments) or named.keys() & keywords:
            raise Error(f"{self.name} was given too many inputs, expected {self.input_names}")
        results = self.compute(named | keywords, range(len(self._results)))
        return self._results_type(results) if len(results) > 1 else results[0]

    def compute(self, inputs: Mapping[str, object], wanted: Iterable[int]) -> list[Any]:
        """Decodes only the results at these positions."""
        if not inputs.keys() <= self._by_name.keys():
            return self._overrider(inputs).compute(inputs, wanted)
        strings = _Strings(*self._table)
        made = self._function(**self._encode(inputs, strings))
        parts = list(made) if isinstance(made, tuple) else [made]
        results = []
        for position in wanted:
            start = self._starts[position]
            port = self._results[start]
            results.append(port.decode(parts[start : start + port.part_count], strings))
        return results

    def _encode(self, inputs: Mapping[str, object], strings: _Strings) -> dict[str, object]:
        stored: dict[str, object] = {}
        for name, port in self._by_name.items():
            if name not in inputs and not isinstance(port, _Optional):
                raise Error(f"{self.name} lacks the input {name}, expected {self.input_names}")
            stored.update(zip(port.names, port.encode(inputs.get(name), strings), strict=True))
        return stored

    def _overrider(self, inputs: Mapping[str, Any]) -> "Encoded":
        """The function that takes these inputs, defaults included, and has their formats."""
        names = frozenset(inputs.keys() - self._by_name.keys())
        if names not in self._overriders:
            stored = self._encode(inputs, _Strings(*self._table))
            if clashes := names & stored.keys():
                raise Error(f"{self.name} has no input named {min(clashes)}: {self.input_names}")
            stored |= {name: np.empty(np.shape(inputs[name]), bool) for name in names}
            self._overriders[names] = Encoded(self._function._callee(**stored))
        return self._overriders[names]


def _ports(names: Sequence[str], formats: Sequence[str], parse: Any) -> dict[int, _Port]:
    """By the position of the first part of each."""
    ports, start = {}, 0
    while start < len(names):
        kind, _, argument = formats[start].partition("(")
        port = ports[start] = _KINDS[kind](parse(argument[:-1])) if kind else _Port()
        port.names = names[start : start + port.part_count]
        start += port.part_count
    return ports
