"""Makes Tenon a platform of JAX.

This is the only file that uses JAX's private names. They are tested with JAX 0.10.2.
"""

import atexit
import collections
import dataclasses
import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import callback as callbacks
from jax._src import dtypes, ffi, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import lax as lax_internals
from jax._src.lax.control_flow import conditionals
from jax._src.random import threefry2x32

from tenon import _native

PLATFORM = "tenon"
_BELOW_THE_CPU = -100
_CALLBACK = "tenon.jax_callback"

# Programs keep their own alive.
_callbacks: "weakref.WeakValueDictionary[int, Callable[..., None]]" = weakref.WeakValueDictionary()


def initialize() -> None:
    xla_bridge._nonexperimental_plugins.add(PLATFORM)  # or JAX warns those who never use it
    xla_bridge.register_plugin(PLATFORM, priority=_BELOW_THE_CPU, c_api=_native.pjrt_api())
    _keep_the_cpu()
    mlir._platforms_with_donation.append(PLATFORM)
    _lower_as_for_the_cpu()
    _native.register_function(_CALLBACK, _call_back, lambda arguments, _: _call_back(*arguments))
    atexit.register(_native.unregister_function, _CALLBACK)
    callbacks.emit_python_callback = _with_our_callbacks(callbacks.emit_python_callback)


def _keep_the_cpu() -> None:
    """JAX hands a callback its arguments as arrays of that platform."""
    chosen = (jax.config.jax_platforms or "").split(",")  # type: ignore[attr-defined]
    if PLATFORM in chosen and "cpu" not in chosen:
        jax.config.update("jax_platforms", ",".join([*chosen, "cpu"]))


class _CpuRules(collections.UserDict[Any, Any]):
    """Our own rules, and otherwise the CPU's, even those that a library adds later."""

    def __contains__(self, primitive: object) -> bool:
        return primitive in self.data or primitive in mlir._platform_specific_lowerings["cpu"]

    def __missing__(self, primitive: Any) -> Any:
        return mlir._platform_specific_lowerings["cpu"][primitive]


def _lower_as_for_the_cpu() -> None:
    rules = mlir._platform_specific_lowerings[PLATFORM] = _CpuRules()  # type: ignore[assignment]
    # The CPU's is a loop, to save XLA's time. Unrolled, it is one kernel.
    rules[threefry2x32.threefry2x32_p] = mlir._lowerings[threefry2x32.threefry2x32_p]
    ragged_dot = lax_internals.ragged_dot_general_p
    rules[ragged_dot] = dataclasses.replace(
        mlir._lowerings[ragged_dot], rule=mlir.lower_fun(_whole_ragged_dot, multiple_results=False)
    )
    rules[conditionals.platform_index_p] = _taking_the_cpus_branch(
        conditionals.platform_index_p, "platforms"
    )
    rules[conditionals.cond_p] = _taking_the_cpus_branch(conditionals.cond_p, "branches_platforms")


def _whole_ragged_dot(*operands: Any, **parameters: Any) -> Any:
    """JAX's own formula multiplies every row by every matrix, so it is only the decomposition.

    The op itself is not emitted, since jaxlib crashes as it decomposes one of complex numbers.
    """

    def decomposition(*operands: Any, **_: Any) -> Any:
        return lax_internals._ragged_dot_general_impl(*operands, **parameters)

    numbers = parameters["ragged_dot_dimension_numbers"]
    contracting, batching = numbers.dot_dimension_numbers
    fields = {
        "lhs_batching_dimensions": batching[0],
        "rhs_batching_dimensions": batching[1],
        "lhs_contracting_dimensions": contracting[0],
        "rhs_contracting_dimensions": contracting[1],
        "lhs_ragged_dimensions": numbers.lhs_ragged_dimensions,
        "rhs_group_dimensions": numbers.rhs_group_dimensions,
    }
    return jax.lax.composite(decomposition, "chlo.ragged_dot")(
        *operands,
        ragged_dot_dimension_numbers={name: list(map(int, axes)) for name, axes in fields.items()},
    )


def _taking_the_cpus_branch(primitive: Any, parameter: str) -> Any:
    """For `lax.platform_dependent`, where no branch is for Tenon itself."""
    usual = mlir._lowerings[primitive]

    def lower(context: Any, *operands: Any, **parameters: Any) -> Any:
        branches = parameters.get(parameter)
        if branches and not any(PLATFORM in (names or ()) for names in branches):
            parameters[parameter] = tuple(
                (*names, PLATFORM) if names and "cpu" in names else names for names in branches
            )
        return usual.rule(context, *operands, **parameters)

    return dataclasses.replace(usual, rule=lower)


def _with_our_callbacks(emit: Callable[..., Any]) -> Callable[..., Any]:
    def emit_for_any_platform(context: Any, *arguments: Any, **options: Any) -> Any:
        is_ours = tuple(context.module_context.platforms) == (PLATFORM,)
        return (_emit_callback if is_ours else emit)(context, *arguments, **options)

    return emit_for_any_platform


def _emit_callback(
    context: Any,
    callback: Callable[..., Sequence[Any]],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[Any],
    result_avals: Sequence[Any],
    *,
    has_side_effect: bool,
    **_: Any,
) -> tuple[Sequence[Any], Any, Any]:
    """Calls with side effects keep the program's order, so the token only passes by."""

    def call(*arrays: np.ndarray) -> None:
        arrays = tuple(map(_as_declared, arrays, [*operand_avals, *result_avals]))
        returned = callback(*arrays[: len(operand_avals)])
        if len(returned) != len(result_avals):
            raise RuntimeError(
                f"the callback returned {len(returned)} arrays, expected {len(result_avals)}"
            )
        for value, result in zip(returned, arrays[len(operand_avals) :], strict=True):
            array = dtypes.canonicalize_value(np.asarray(value))
            if (array.shape, array.dtype) != (result.shape, result.dtype):
                raise RuntimeError(
                    f"the callback returned {array.dtype}{list(array.shape)}, "
                    f"expected {result.dtype}{list(result.shape)}"
                )
            result[...] = array

    # At random, so that a module which another process has saved finds nothing.
    key = int.from_bytes(os.urandom(7))
    _callbacks[key] = call
    context.module_context.add_keepalive(call)
    context = dataclasses.replace(context, avals_in=operand_avals, avals_out=result_avals)
    lower = ffi.build_ffi_lowering_function(_CALLBACK, has_side_effect=has_side_effect)
    return lower(context, *operands, key=np.int64(key)).results, token, call


def _as_declared(array: np.ndarray, aval: Any) -> np.ndarray:
    """A host function gets a complex number as its two parts."""
    return array.view(aval.dtype)[..., 0] if array.ndim > aval.ndim else array


def _call_back(*arguments: Any) -> None:
    *arrays, key = arguments
    if key not in _callbacks:
        raise RuntimeError("the callback has ended with the JAX program that made it")
    _callbacks[key](*arrays)
