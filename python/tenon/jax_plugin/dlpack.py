"""DLPack, which JAX offers only to platforms that it knows. Tenon's memory is the CPU's."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src import array, dlpack
from jax.extend.backend import get_default_device

from tenon.jax_entry import PLATFORM
from tenon.jax_plugin.interception import intercept


def install() -> None:
    intercept(array.ArrayImpl.__dlpack__, _ask_the_cpu)
    intercept(array.ArrayImpl.__dlpack_device__, _ask_the_cpu)
    # Not from_dlpack itself, which is already running if it is what starts JAX's platforms.
    intercept(dlpack._check_device, _check_device)
    intercept(dlpack._place_array, _place_array)


def _is_ours(device: Any) -> bool:
    return device is not None and device.platform == PLATFORM


def _ask_the_cpu(method: Callable[..., Any], x: Any, **options: Any) -> Any:
    """Of an array on that platform, which shares the memory of x."""
    devices = list(x.sharding.device_set)
    if len(devices) > 1 or not _is_ours(devices[0]):
        return method(x, **options)
    with jax.transfer_guard("allow"), jax.enable_x64(), jax.ensure_compile_time_eval():
        alias = jax.device_put(np.asarray(x), jax.devices("cpu")[0])
    return method(alias, **options)


def _check_device(check: Callable[..., None], device: Any, source: Any, *others: Any) -> None:
    if not (_is_ours(device) and source.platform == "cpu"):
        check(device, source, *others)


def _place_array(place: Callable[..., Any], x: Any, device: Any, source: Any, *others: Any) -> Any:
    """With no device named, the array goes to Tenon if that is the default."""
    target = device or get_default_device()
    if isinstance(x, jax.core.Tracer) or not (_is_ours(target) and source.platform == "cpu"):
        return place(x, device, source, *others)
    with jax.transfer_guard("allow"):
        return place(jax.device_put(np.asarray(x), device), device, target, *others)
