"""Host functions: Python callables that compiled code can call."""

import atexit
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias, TypeVar, overload, runtime_checkable

import numpy as np

from tenon import _native
from tenon._files import plugin_files
from tenon._native import Error
from tenon._sources import Path, encode_path

Callee = TypeVar("Callee", bound=Callable[..., Any])
_OF_JAX = "tenon.jax."  # these serve only the programs that JAX's plugin runs
_TRACE = "tenon.trace"


@runtime_checkable
class Compilable(Protocol):
    """A built kernel, which can become part of another module."""

    def as_call_target(self, name: str) -> object | None: ...


Kernels: TypeAlias = Mapping[str, Compilable] | None

_from_python: dict[str, object] = {}


@overload
def register_function(name: str) -> Callable[[Callee], Callee]: ...
@overload
def register_function(name: str, function: Callee) -> Callee: ...
@overload
def register_function(name: Callee) -> Callee: ...
def register_function(name: Any, function: Any = None) -> Any:
    """Lets modules that are loaded from now on call a function by name. Also a decorator.

    Numbers and strings arrive as Python's own, and tensors as NumPy arrays. A call that has tensors
    for results takes what the function returns; or, if the function has parameters for those too,
    passes them after the inputs, to be filled. An exception stops the run and reaches its caller.
    """
    if callable(name) and function is None:
        return register_function(getattr(name, "__name__", ""), name)
    names_of([name])
    if function is None:
        return lambda callee: register_function(name, callee)
    if not callable(function):
        raise Error(f"the host function {name} is {function!r}, expected a callable")
    _native.register_function(name, function, lambda *call: _fill(name, function, *call))
    _from_python[name] = function
    return function


def unregister_function(name: str) -> bool:
    """Returns whether there was one. Modules that are already loaded keep theirs."""
    _from_python.pop(name, None)
    return _native.unregister_function(name)


def registered_functions() -> dict[str, int]:
    """How often each registered function has been looked up: once for each load that needs it."""
    lookups = _native.registered_functions().items()
    return {name: n for name, n in lookups if name != _TRACE and not name.startswith(_OF_JAX)}


def load_plugin(path: Path) -> None:
    """Registers the host functions of a shared library, which stays loaded."""
    _native.load_plugin(encode_path(path))
    plugin_files.add(os.path.realpath(encode_path(path)))


def names_of(names: Iterable[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if not isinstance(name, str) or not name or not name.isprintable():
            raise Error(f"a host function's name is {name!r}, expected a printable string")
    return listed


def call_targets(imports: Iterable[str], kernels: Kernels) -> list[object]:
    """All that a custom call may name. A later one hides an earlier one."""
    targets = [_native.kernel.CallTarget(name) for name in (*registered_functions(), *imports)]
    built = {name: f for name, f in _from_python.items() if isinstance(f, Compilable)}
    for name, kernel in {**built, **(kernels or {})}.items():
        if not isinstance(kernel, Compilable):
            raise Error(f"the kernel {name} is {kernel!r}, expected what tenon.kernel.build gives")
        if (target := kernel.as_call_target(name)) is not None:
            targets.append(target)
        elif name in (kernels or {}):
            raise Error(f"the kernel {name} was unpickled without its schedule; build it again")
    return targets


def _fill(name: str, function: Callable[..., Any], arguments: list[Any], filled: list[int]) -> None:
    inputs = [argument for k, argument in enumerate(arguments) if k not in filled]
    if not _can_take(function, inputs):
        function(*arguments)
        return
    returned = function(*inputs)
    values = (
        list(returned) if len(filled) > 1 and isinstance(returned, tuple | list) else [returned]
    )
    if len(values) != len(filled) or returned is None:
        raise Error(
            f"the host function {name} returned {returned!r}, expected {len(filled)} arrays"
        )
    for position, value in zip(filled, values, strict=True):
        result, array = arguments[position], np.asarray(value)
        if array.shape != result.shape or not np.can_cast(array.dtype, result.dtype, "same_kind"):
            raise Error(
                f"the host function {name} returned {array.dtype}{list(array.shape)}, "
                f"expected {result.dtype}{list(result.shape)}"
            )
        result[...] = array
        if result.dtype.kind in "iu" and array.dtype != result.dtype and (result != array).any():
            raise Error(
                f"the host function {name} returned {array[result != array][0]}, "
                f"which is outside the range of {result.dtype}"
            )


def _can_take(function: Callable[..., Any], arguments: list[Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # a built-in has no signature
        return True
    return True


def _forget_all() -> None:
    for name in list(_from_python):
        unregister_function(name)


# The runtime's own would pass by sys.stdout, and so by a notebook.
register_function(_TRACE, lambda *parts: sys.stdout.write(" ".join(map(str, parts)) + "\n"))
atexit.register(_forget_all)
