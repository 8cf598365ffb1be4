"""The `examples` and the `dims` of `compile`."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tenon._native import Error, can_specialize
from tenon._sources import Program

Feed: TypeAlias = Mapping[str, Any]
Examples: TypeAlias = Iterable[Feed] | Mapping[str, Iterable[Feed]] | None
Dims: TypeAlias = Mapping[str, int] | None


def read_dims(dims: object) -> list[tuple[bytes, int]]:
    if dims is None:
        return []
    if not isinstance(dims, Mapping):
        raise Error(f"dims is {dims!r}, expected a dict such as {{'batch': 1}}, or None")
    for name, size in dims.items():
        if not (isinstance(name, str) and isinstance(size, numbers.Integral)):
            raise Error(f"dims has {name!r}: {size!r}, expected a name and a whole number")
        if not 0 <= int(size) < 2**63:
            raise Error(f"the size {name} is {size}, expected 0 to 2**63 - 1")
    return [(_encode(name), int(size)) for name, size in dims.items()]


def read_feeds(examples: Examples, programs: Sequence[Program]) -> list[tuple[str, Feed]]:
    """Each with the name of its function."""
    names = [program.function_name or "main" for program in programs]
    if examples is None:
        return []
    if not isinstance(examples, Mapping) and len(names) > 1:
        raise Error(f"with several programs, examples is a dict by function: {', '.join(names)}")
    by_function: Mapping[str, Any] = (
        examples if isinstance(examples, Mapping) else {names[0]: examples}
    )
    feeds = []
    for name, listed in by_function.items():
        own = list(listed) if isinstance(listed, Iterable) else [listed]
        if name not in names or not all(map(_is_feed, own)):
            raise Error(
                "expected examples to be a list of dicts, each with the inputs of a call by name, "
                f"or a dict of such lists by function: {', '.join(names)}"
            )
        if own and not can_specialize(programs[names.index(name)].contents):
            raise Error(f"only an ONNX model takes examples, and the source of {name} is none")
        feeds += [(name, feed) for feed in own]
    return feeds


def with_shapes(programs: Sequence[Program], feeds: Sequence[tuple[str, Feed]]) -> list[Program]:
    """All that the feeds tell without running anything."""
    return [
        program._replace(
            examples=[
                ([(_encode(key), np.shape(value)) for key, value in feed.items()], [])
                for name, feed in feeds
                if name == (program.function_name or "main")
            ]
        )
        for program in programs
    ]


def _is_feed(feed: object) -> bool:
    return isinstance(feed, Mapping) and all(isinstance(name, str) for name in feed)


def _encode(name: str) -> bytes:
    return name.encode(errors="backslashreplace")
