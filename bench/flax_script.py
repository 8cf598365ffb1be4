"""The Flax example, on one platform of JAX or another."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import jax

from bench.machine import BUILD


def step(task: str, platform: str) -> Callable[[], Any]:
    from examples import flax_training  # only when it is wanted: it takes a while

    device = jax.devices(platform)[0]
    with jax.default_device(device):
        state, batches = flax_training.start(task)
    state, batch = jax.device_put((state, next(batches)), device)

    def run() -> Any:
        nonlocal state
        state, loss = flax_training.step(state, *batch)
        return loss.block_until_ready()

    return run


def first_run(task: str, platform: str) -> Callable[[], Any]:
    """The whole script in a new process, with an empty compile cache."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as cache:
            settings = {
                "JAX_PLATFORMS": platform,
                "TENON_CACHE_DIR": cache,
                "TENON_CACHE_MEGABYTES": "",
            }
            command = [sys.executable, "-m", "examples.flax_training", task]
            subprocess.run(
                command,
                env=os.environ | settings,
                cwd=BUILD.parent,
                check=True,
                capture_output=True,
            )

    return run
