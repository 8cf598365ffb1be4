"""Turns the many things that users pass as programs and weights into the few that C++ takes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias, cast, runtime_checkable

from tenon._native import (
    TELLING_BYTES,
    Error,
    Weights,
    carries_weights,
    is_module,
    join_model_parts,
    refuse_other_kinds,
)


@runtime_checkable
class Lowered(Protocol):
    """What `jax.jit(f).lower(...)` returns."""

    def as_text(self, *, debug_info: bool) -> str: ...


@runtime_checkable
class Exported(Protocol):
    """What `jax.export.export(...)(...)` returns."""

    def mlir_module(self) -> Any: ...


@runtime_checkable
class OnnxModel(Protocol):
    """What `onnx.load` returns."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


@runtime_checkable
class ExportedProgram(Protocol):
    """What `torch.export.export` returns."""

    def run_decompositions(self) -> Any: ...


class PlacedModel(NamedTuple):
    """The bytes of an ONNX model, and the path beside which its external data lies."""

    contents: bytes
    path: str


Path: TypeAlias = str | os.PathLike[str]
_Bytes: TypeAlias = bytes | bytearray | memoryview | PlacedModel
OneSource: TypeAlias = Path | _Bytes | Lowered | Exported | OnnxModel | ExportedProgram
Source: TypeAlias = OneSource | Mapping[str, OneSource]
Params: TypeAlias = Path | Iterable[Path] | Mapping[str, object] | Weights | None


class Program(NamedTuple):
    file_name: bytes
    contents: bytes
    function_name: str
    # The shapes of each one's inputs, and its sizes that depend on data.
    examples: Sequence[
        tuple[Sequence[tuple[bytes, Sequence[int]]], Sequence[tuple[bytes, int]]]
    ] = ()


def read_programs(source: Source, weights: Weights | None) -> list[Program]:
    """The weights that the programs carry go to `weights`. Without that, they are constants."""
    if not isinstance(source, Mapping):
        return [_read_program(source, "", weights)]
    if not source or not all(name and isinstance(name, str) for name in source):
        raise Error(f"found the function names {list(source)}, expected one or more strings")
    return [_read_program(program, name, weights) for name, program in source.items()]


def _read_program(source: object, function_name: str, weights: Weights | None) -> Program:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_path(source)):
        try:
            with open(encode_path(source), "rb") as file:
                path = os.fsencode(source)
                start = file.peek(TELLING_BYTES)
                if not is_module(start):
                    refuse_other_kinds(path, start)
                if weights is not None and os.path.isfile(path) and carries_weights(start):
                    return Program(path, weights.add_model_file(path), function_name)
                return Program(path, file.read(), function_name)
        except OSError as error:
            raise Error(f"cannot read {os.fsdecode(source)}: {error.strerror}") from error
    name = _encode(f"<{function_name or 'program'}>")
    if isinstance(source, PlacedModel):
        name, source = encode_path(source.path), source.contents
    if isinstance(source, ExportedProgram):
        from tenon._exported import files_of

        return Program(
            name, join_model_parts(files_of(cast(Any, source)), name, weights), function_name
        )
    contents = _contents(source)
    if weights is not None and carries_weights(contents):
        refuse_other_kinds(name, contents)
        contents = weights.add_model(contents, name)
    return Program(name, contents, function_name)


def _is_path(text: str) -> bool:
    """Every program has a brace, and few file names do."""
    return ("{" not in text and "\n" not in text) or os.path.exists(text)


def _contents(source: object) -> bytes:
    if isinstance(source, str):
        return _encode(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, OnnxModel):
        return source.SerializeToString()
    if isinstance(source, Exported):
        return _encode(source.mlir_module())
    if isinstance(source, Lowered):
        return _encode(source.as_text(debug_info=True))  # which has the arguments' names
    hint = ": call its .lower(...) with example inputs" if hasattr(source, "lower") else ""
    if hasattr(source, "state_dict"):
        hint = ": give it to torch.export.export with example inputs"
    raise Error(
        f"found a source of type {type(source).__name__}, expected a path, text, bytes, "
        "an ONNX ModelProto, an ExportedProgram, a JAX Lowered or Exported, "
        f"or a dict of those{hint}"
    )


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def encode_path(path: object) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"found a value of type {type(path).__name__}, expected a path")
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise Error(f"the path {path!r} has a null character")
    return encoded


def read_weights(params: Params) -> Weights:
    if isinstance(params, Weights):
        return params
    weights = Weights()
    if isinstance(params, Mapping):
        for name, array in _leaves(params):
            weights.add_array(name, array)
    elif isinstance(params, Iterable) and not isinstance(params, str):
        for path in params:
            weights.add_file(encode_path(path))
    elif params is not None:
        weights.add_file(encode_path(params))
    return weights


def input_files(programs: Iterable[Program], params: Params, weights: Weights) -> frozenset[bytes]:
    """All that was read, by absolute path."""
    arrays = _leaves(params) if isinstance(params, Mapping) else ()
    mapped = [getattr(array, "filename", None) for _, array in arrays]  # NumPy's memmap has one
    paths = [program.file_name for program in programs] + [os.fsencode(f) for f in mapped if f]
    return frozenset({*map(os.path.realpath, filter(os.path.isfile, paths)), *weights.files()})


def _leaves(tree: object, path: tuple[object, ...] = ()) -> Iterator[tuple[str, object]]:
    """The arrays in nested dicts, lists and tuples, each named by its keys, joined with dots."""
    branches: Iterable[tuple[object, object]]
    if isinstance(tree, Mapping):
        branches = tree.items()
    elif isinstance(tree, list | tuple):
        branches = zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True)
    else:
        if tree is not None:  # to JAX, an empty branch
            yield ".".join(map(str, path)), tree
        return
    for key, branch in branches:
        yield from _leaves(branch, (*path, key))
