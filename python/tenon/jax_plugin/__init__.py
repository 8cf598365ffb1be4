"""Makes Tenon a platform of JAX.

Arrays, devices and programs go through PJRT. The modules here cover what JAX decides by the name of
a platform, and are the only ones that use its private names.
"""

import os
import re
from typing import Any

import jax
from jaxlib import xla_client

from tenon import _native
from tenon.jax_entry import PLATFORM
from tenon.jax_plugin import callbacks, dlpack, introspection, lowering


def install() -> None:
    xla_client.load_pjrt_plugin_with_c_api(PLATFORM, _native.pjrt_api())
    xla_client.initialize_pjrt_plugin(PLATFORM)
    _keep_the_cpu()
    lowering.install()
    callbacks.install()
    dlpack.install()
    introspection.install()


def make_client() -> Any:
    return xla_client.make_c_api_client(PLATFORM, {"devices": _device_count()})


def _device_count() -> int:
    """As many as the CPU has."""
    configured: int = jax.config.jax_num_cpu_devices  # type: ignore[attr-defined]
    if configured >= 0:
        return configured
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=[\"']?(\d+)", flags)
    return int(counts[-1]) if counts else 1


def _keep_the_cpu() -> None:
    """JAX makes arrays of that platform for a callback's arguments, and from DLPack."""
    chosen = (jax.config.jax_platforms or "").split(",")  # type: ignore[attr-defined]
    if PLATFORM in chosen and "cpu" not in chosen:
        jax.config.update("jax_platforms", ",".join([*chosen, "cpu"]))
