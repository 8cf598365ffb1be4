import jax
import pytest


@pytest.fixture
def device():
    """Tenon's, which is the default during the test."""
    with jax.default_device(jax.devices("tenon")[0]):
        yield jax.devices("tenon")[0]
