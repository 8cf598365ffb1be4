"""Writes the few messages of onnx.proto that a session makes."""

from collections.abc import Iterable, Mapping

from tenon._onnx_types import FLOAT
from tenon.session._description import Dimension


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _field(number: int, *values: int | str | bytes) -> bytes:
    encoded = []
    for value in values:
        if isinstance(value, int):
            encoded += [_varint(number << 3), _varint(value)]
        else:
            payload = value.encode() if isinstance(value, str) else value
            encoded += [_varint(number << 3 | 2), _varint(len(payload)), payload]
    return b"".join(encoded)


def tensor(name: str, element: int, shape: Iterable[int], data: bytes | Mapping[str, str]) -> bytes:
    """A TensorProto, with its bytes or with the entries that say where they are."""
    head = _field(1, *shape) + _field(2, element) + _field(8, name)
    if isinstance(data, bytes):
        return head + _field(9, data)
    entries = (_field(1, key) + _field(2, value) for key, value in data.items())
    return head + _field(13, *entries) + _field(14, 1)


def empty_input(name: str, dimension: Dimension) -> bytes:
    """The ValueInfoProto of float[0, dimension]."""
    shape = _field(1, _field(1, 0), _field(2, dimension.name) + _field(3, dimension.denotation))
    return _field(1, name) + _field(2, _field(1, _field(1, FLOAT) + _field(2, shape)))


def model(inputs: Iterable[bytes], initializers: Iterable[bytes], outputs: Iterable[str]) -> bytes:
    """A ModelProto with no nodes."""
    declared = (_field(1, name) for name in outputs)
    graph = _field(2, "g") + _field(5, *initializers) + _field(11, *inputs) + _field(12, *declared)
    return _field(1, 8) + _field(7, graph) + _field(8, _field(2, 17))
