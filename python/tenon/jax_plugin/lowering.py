"""Has JAX lower a program for Tenon as it would for the CPU, with a few rules of our own."""

import collections
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
from jax._src import custom_partitioning
from jax._src.export import _export
from jax._src.interpreters import mlir
from jax._src.lax import lax as lax_internals
from jax._src.lax import parallel
from jax._src.lax.control_flow import conditionals
from jax.extend.core import jaxpr_as_fun
from jax.extend.random import threefry2x32_p

from tenon.jax_entry import PLATFORM


def install() -> None:
    mlir._platforms_with_donation.append(PLATFORM)
    rules = mlir._platform_specific_lowerings[PLATFORM] = _CpuRules()  # type: ignore[assignment]
    # The CPU's is a loop, to save XLA's time. Unrolled, it is one kernel.
    rules[threefry2x32_p] = mlir._lowerings[threefry2x32_p]
    ragged_dot = lax_internals.ragged_dot_general_p
    rules[ragged_dot] = dataclasses.replace(
        mlir._lowerings[ragged_dot], rule=mlir.lower_fun(_whole_ragged_dot, multiple_results=False)
    )
    wrap_rule(conditionals.platform_index_p, _take_the_cpus_branch)
    wrap_rule(conditionals.cond_p, _take_the_cpus_branch)
    wrap_rule(_export.call_exported_p, _call_the_cpus_export)
    wrap_rule(custom_partitioning.custom_partitioning_p, _call_on_whole_arrays)
    if hasattr(jax.lax, "psum_scatter_start"):
        _finish_collectives_as_they_start()


def wrap_rule(primitive: Any, wrapper: Callable[..., Any]) -> None:
    """Lowers the primitive for Tenon by `wrapper(usual rule, context, ...)`."""
    usual = mlir._lowerings[primitive]
    mlir._platform_specific_lowerings[PLATFORM][primitive] = dataclasses.replace(
        usual, rule=functools.partial(wrapper, usual.rule)
    )


class _CpuRules(collections.UserDict[Any, Any]):
    """Our own rules, and otherwise the CPU's, even those that a library adds later."""

    def __contains__(self, primitive: object) -> bool:
        return primitive in self.data or primitive in mlir._platform_specific_lowerings["cpu"]

    def __missing__(self, primitive: Any) -> Any:
        return mlir._platform_specific_lowerings["cpu"][primitive]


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


def _take_the_cpus_branch(rule: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
    """For `lax.platform_dependent`, where no branch is for Tenon itself."""
    for parameter in ("platforms", "branches_platforms"):
        branches = parameters.get(parameter)
        if branches and not any(PLATFORM in (names or ()) for names in branches):
            parameters[parameter] = tuple(
                (*names, PLATFORM) if names and "cpu" in names else names for names in branches
            )
    return rule(context, *operands, **parameters)


def _call_the_cpus_export(rule: Any, context: Any, *operands: Any, exported: Any) -> Any:
    if PLATFORM not in exported.platforms and "cpu" in exported.platforms:
        platforms = tuple(PLATFORM if name == "cpu" else name for name in exported.platforms)
        exported = dataclasses.replace(exported, platforms=platforms)
    return rule(context, *operands, exported=exported)


def _call_on_whole_arrays(_: Any, context: Any, *operands: Any, call: Any, **__: Any) -> Any:
    """Nothing outside a shard_map is partitioned, so `custom_partitioning` has no part to play."""
    return mlir.lower_fun(jaxpr_as_fun(call))(context, *operands)


def _finish_collectives_as_they_start() -> None:
    """A future is then the array itself."""

    def start(rule: Any, context: Any, *operands: Any, **parameters: Any) -> Any:
        context = context.replace(avals_out=[future.inner_aval for future in context.avals_out])
        return rule(context, *operands, **parameters, is_async=False)

    for name, primitive in vars(parallel).items():
        if name.endswith("_start_p"):
            wrap_rule(primitive, start)
        elif name.endswith("_done_p"):
            wrap_rule(primitive, lambda _rule, _context, future: [future])
