"""What JAX calls through the `jax_plugins` entry point, in every process that uses it."""

from typing import NoReturn

import jax
from jax.extend.backend import register_backend_factory

PLATFORM = "tenon"
_TESTED_RELEASES = "0.10.2 to 0.12.2"
_BELOW_THE_CPU = -100


def initialize() -> None:
    """Any release of JAX is tried. JAX reports a failure only to those who ask for the platform."""
    try:
        from tenon import jax_plugin

        jax_plugin.install()
        make_client = jax_plugin.make_client
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"

        def make_client() -> NoReturn:
            raise RuntimeError(
                f"Tenon's plugin needs something that JAX {jax.__version__} lacks ({reason}). "
                f"It is tested with JAX {_TESTED_RELEASES}"
            )

    register_backend_factory(PLATFORM, make_client, priority=_BELOW_THE_CPU, fail_quietly=True)
