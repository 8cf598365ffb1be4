"""Runs a function on XLA, or a script in a process that chooses its own platform."""

import os
import sys

import jax
from commands import ROOT, execute


def on_xla(function, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        return function(*arguments)


def python(script, **variables):
    environment = {
        name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"
    } | variables
    return execute(sys.executable, "-c", script, env=environment, cwd=ROOT).succeeds()
