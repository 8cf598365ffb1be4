import os

import jax
import pytest

# test_several_devices.py runs those, in a process that has the devices.
collect_ignore = [] if os.environ.get("JAX_NUM_CPU_DEVICES") == "4" else ["devices"]


@pytest.fixture
def device():
    """Tenon's, which is the default during the test."""
    with jax.default_device(jax.devices("tenon")[0]):
        yield jax.devices("tenon")[0]
