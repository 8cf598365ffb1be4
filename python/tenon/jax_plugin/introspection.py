"""What a program may ask about itself, and PJRT has no way to say."""

import copy
from collections.abc import Callable
from typing import Any

import jax
from jax._src import debugging
from jax._src.interpreters import pxla
from jax.extend.backend import get_backend

from tenon import _native
from tenon.jax_entry import PLATFORM
from tenon.jax_plugin.interception import intercept
from tenon.jax_plugin.lowering import wrap_rule


def install() -> None:
    intercept(jax.stages.Compiled.as_text, _print_kernels)
    intercept(pxla.MeshComputation.cost_analysis, _count_lowered_ops)
    wrap_rule(debugging.inspect_sharding_p, _report_no_shards)


def _print_kernels(as_text: Callable[..., Any], compiled: Any, *others: Any, **options: Any) -> Any:
    executable = compiled.runtime_executable()
    if executable is None or executable.client.platform != PLATFORM:
        return as_text(compiled, *others, **options)
    return _native.jax_optimized_text(executable.fingerprint).decode(errors="replace")


def _count_lowered_ops(count: Callable[[Any], Any], lowered: Any) -> Any:
    """No compiler has seen the program yet, and JAX counts its ops only with the CPU's client."""
    if getattr(lowered.compile_args["backend"], "platform", None) == PLATFORM:
        lowered = copy.copy(lowered)
        lowered.compile_args = lowered.compile_args | {"backend": get_backend("cpu")}
    return count(lowered)


def _report_no_shards(rule: Any, context: Any, value: Any, *, callback: Callable[..., Any]) -> Any:
    """Within a program every array is whole, or else one device's own."""
    axes = context.module_context.axis_context
    mesh = getattr(axes, "mesh", None)
    if mesh is None and len(axes.device_assignment) == 1:
        return rule(context, value, callback=callback)
    callback(
        jax.NamedSharding(mesh or jax.sharding.Mesh(axes.device_assignment, "devices"), jax.P())
    )
    return []
