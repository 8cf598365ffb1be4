"""JAX fixes its devices as it starts, so the tests in devices/ have a process of their own."""

import sys

import pytest
from commands import ROOT

from platforms import python
from projects import shell

COUNT = "import jax; {}; print([device.id for device in jax.devices()], jax.default_backend())"


@pytest.mark.parametrize(
    ("statement", "variables"),
    [
        ("jax.config.update('jax_num_cpu_devices', 3)", {}),
        ("pass", {"JAX_NUM_CPU_DEVICES": "3"}),
        ("pass", {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}),
    ],
)
def test_there_are_as_many_as_the_cpu_has(statement, variables):
    assert python(COUNT.format(statement), JAX_PLATFORMS="tenon", **variables) == "[0, 1, 2] tenon"


def test_programs_on_four_devices():
    folder = ROOT / "tests/jax_plugin/devices"
    printed = shell(
        sys.executable, "-m", "pytest", folder, JAX_PLATFORMS="tenon", JAX_NUM_CPU_DEVICES="4"
    )
    assert " passed" in printed
