"""What JAX calls through the `jax_plugins` entry point, in every process that uses it."""

import jax

SUPPORTED_SERIES = "0.10"


def initialize() -> None:
    if jax.__version__.startswith(f"{SUPPORTED_SERIES}."):
        from tenon import jax_plugin  # whose imports other releases may not have

        jax_plugin.initialize()
    elif "tenon" in (jax.config.jax_platforms or "").split(","):  # type: ignore[attr-defined]
        raise RuntimeError(f"Tenon's plugin needs JAX {SUPPORTED_SERIES}, not {jax.__version__}")
