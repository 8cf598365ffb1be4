"""Callbacks into Python, which JAX lowers as it does for the CPU.

A call names its callback by a number within its program. The module gets a random key too, by which
the running program finds its own callbacks, and no other process finds any.
"""

import dataclasses
import functools
import secrets
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jax._src import buffer_callback
from jax.extend.mlir import ir
from jax.interpreters import mlir

from tenon import _native
from tenon.jax_entry import PLATFORM
from tenon.jax_plugin import lowering
from tenon.jax_plugin.interception import intercept

# src/import/stablehlo/entry/jax_functions.h describes these.
_HOST_FUNCTION = "tenon.jax_callback"
_KEY_ATTRIBUTE = "tenon.callbacks"
_KEY_OF_THE_RUNNING_PROGRAM = "0" * 32


@dataclasses.dataclass
class _Program:
    callbacks: Sequence[Callable[..., Any]]


# Its first callback keeps each alive, and whatever JAX has lowered or compiled keeps that.
_programs: "weakref.WeakValueDictionary[str, _Program]" = weakref.WeakValueDictionary()


def install() -> None:
    # For good: jaxlib frees programs on a thread that cannot take the GIL once Python is exiting.
    _native.register_function(_HOST_FUNCTION, _call_back, lambda values, _: _call_back(*values))
    intercept(mlir.emit_python_callback, _emit_as_for_the_cpu)
    lowering.wrap_rule(buffer_callback.buffer_callback_p, _emit_as_for_the_cpu)


def _emit_as_for_the_cpu(
    emit: Callable[..., Any], ctx: Any, *arguments: Any, **options: Any
) -> Any:
    module = ctx.module_context
    if tuple(module.platforms) != (PLATFORM,):
        return emit(ctx, *arguments, **options)
    on_the_cpu = module.replace(platforms=("cpu",), backend=None)
    emitted = emit(ctx.replace(module_context=on_the_cpu), *arguments, **options)
    attributes = module.module.operation.attributes
    if _KEY_ATTRIBUTE not in attributes:
        key = secrets.token_hex(16)
        attributes[_KEY_ATTRIBUTE] = ir.StringAttr.get(key)
        module.host_callbacks[0].program = _programs[key] = _Program(module.host_callbacks)
    return emitted


class _Buffer(np.ndarray):
    """What `buffer_callback` passes."""

    @property
    def writeable(self) -> bool:
        return self.flags.writeable


@dataclasses.dataclass(frozen=True)
class _ExecutionContext:
    device_ordinal: int
    stage: Any = buffer_callback.ExecutionStage.EXECUTE

    @property
    def stream(self) -> int:
        raise RuntimeError("only a GPU has a stream")


@dataclasses.dataclass(frozen=True)
class _Signature:
    operands: list[np.dtype | None]  # None for a token
    results: list[np.dtype | None]
    aliases: dict[int, int]  # the operand that a result starts as


@functools.cache
def _read_signature(text: str) -> _Signature:
    def dtype(word: str) -> np.dtype | None:
        return None if word == "token" else _native.numpy_dtype(word.partition("=")[0])

    operands, results = (side.split() for side in text.split("->"))
    aliases = {k: int(word.split("=")[1]) for k, word in enumerate(results) if "=" in word}
    return _Signature(list(map(dtype, operands)), list(map(dtype, results)), aliases)


def _as_declared(arrays: Iterator[np.ndarray], dtype: np.dtype | None) -> Any:
    """The next array. It has come as bytes if it is narrower, and as two parts if it is complex."""
    if dtype is None:
        return None
    array = next(arrays).view(dtype)
    return array[..., 0] if dtype.kind == "c" else array


def _call_back(*arguments: Any) -> None:
    *arrays, key, number, kind, types = arguments
    key, device = _native.jax_caller() if key == _KEY_OF_THE_RUNNING_PROGRAM else (key, 0)
    if key not in _programs:
        raise RuntimeError("the callback belongs to a JAX program that this process does not have")
    callback = _programs[key].callbacks[number]
    signature = _read_signature(types)
    given = iter(arrays)
    operands = [_as_declared(given, dtype) for dtype in signature.operands]
    results = [_as_declared(given, dtype) for dtype in signature.results]

    if kind == "array":  # JAX's wrapper has checked the shapes and types of what it returns
        for result, value in zip(results, callback(*operands), strict=True):
            if result is not None:
                result[...] = value
        return
    for position, operand in signature.aliases.items():
        results[position][...] = operands[operand]
        operands[operand] = results[position].view()
    for operand in operands:
        operand.flags.writeable = False
    callback(_ExecutionContext(device), *(array.view(_Buffer) for array in operands + results))
