"""Arrays and functions that come from elsewhere, or go there."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from against_xla import assert_close, noise
from platforms import on_xla, python

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "complex64"])
def test_dlpack_shares_memory_both_ways(device, dtype):
    x = jnp.arange(12).reshape(3, 4).astype(dtype)
    there = np.from_dlpack(x)
    assert there.ctypes.data == x.unsafe_buffer_pointer()
    np.testing.assert_array_equal(there, np.asarray(x), strict=True)
    for back in (jnp.from_dlpack(x), jax.dlpack.from_dlpack(x, device=device, copy=False)):
        assert (back.device, back.unsafe_buffer_pointer()) == (device, there.ctypes.data)


def test_dlpack_copies_when_asked_and_when_it_must(device):
    x = jnp.arange(64.0)
    assert np.from_dlpack(x, copy=True).ctypes.data != x.unsafe_buffer_pointer()
    transposed = jnp.from_dlpack(noise(3, 5).T)
    assert transposed.device == device
    np.testing.assert_array_equal(transposed + 0, noise(3, 5).T)


def test_dlpack_while_tracing():
    ones = jnp.ones(2)
    add = jax.jit(lambda x: x + jnp.from_dlpack(np.ones(2)) + np.from_dlpack(ones))
    assert add(1.0).tolist() == [3, 3]


def test_what_dlpack_has_exported_outlives_a_donation():
    x = jnp.ones(1000) + 1
    there = np.from_dlpack(x)
    assert jax.jit(lambda x: x * 2, donate_argnums=0)(x)[0] == 4
    assert (there == 2).all()


@pytest.mark.parametrize("chosen", ["cpu", "tenon"])
def test_dlpack_may_be_what_starts_jax(chosen):
    script = "import jax, numpy; print(jax.numpy.from_dlpack(numpy.ones(2, 'f')).device.platform)"
    assert python(script, JAX_PLATFORMS=chosen) == chosen


@pytest.mark.parametrize("platforms", [["cpu"], ["cuda", "cpu"]])
def test_a_function_that_was_exported_for_the_cpu_and_its_gradient(device, platforms):
    def function(x):
        shift = jax.lax.platform_dependent(cpu=lambda: 1.0, default=lambda: 100.0)
        return jnp.linalg.slogdet(x.T @ x + jnp.eye(3))[1] * shift

    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
    saved = jax.export.export(jax.jit(function), platforms=platforms)(rows).serialize(vjp_order=1)
    results = jax.value_and_grad(jax.export.deserialize(saved).call)(noise(5, 3))
    assert results[0].device == device
    assert_close(results, on_xla(jax.value_and_grad(function), noise(5, 3)), 1e-4)


def test_a_function_that_was_exported_for_another_platform_is_refused():
    exported = jax.export.export(jax.jit(jnp.sin), platforms=["tpu"])(1.0)
    with pytest.raises(ValueError, match="was exported for platforms"):
        exported.call(1.0)
