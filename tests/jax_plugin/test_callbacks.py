import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("ordered", [False, True])
def test_debug_print_in_a_loop(capsys, ordered):
    def count(total, x):
        jax.debug.print("{} after {total}", x, total=total, ordered=ordered)
        return total + x, None

    total, _ = jax.jit(lambda xs: lax.scan(count, 0, xs))(jnp.arange(1, 4))
    jax.effects_barrier()
    assert (total, capsys.readouterr().out) == (6, "1 after 0\n2 after 1\n3 after 3\n")


@pytest.mark.parametrize("dtype", ["float32", "int8", "bool", "bfloat16", "complex64"])
def test_pure_callback(dtype):
    def flip(x):
        return jax.pure_callback(lambda x: np.asarray(x)[::-1], x, x, vmap_method="sequential")

    x = jnp.arange(6).reshape(2, 3).astype(dtype)
    np.testing.assert_array_equal(jax.jit(jax.vmap(flip))(x), np.asarray(x)[:, ::-1], strict=True)


def test_io_callbacks_keep_their_order_and_their_arguments():
    seen = []

    @jax.jit
    def log(x):
        for k in range(3):
            io_callback(seen.append, None, x + k, ordered=True)
        lax.cond(x > 5, lambda: io_callback(seen.append, None, -x, ordered=True), lambda: None)

    log(0), log(10)
    assert [int(x) for x in seen] == [0, 1, 2, 10, 11, 12, -10]


def test_a_callback_may_call_tenon(device):
    double = jax.jit(lambda x: x @ x)

    def inner(x):
        return np.asarray(double(jax.device_put(x, device)))

    result = jax.jit(lambda x: jax.pure_callback(inner, x, x) + 1)(jnp.ones((200, 200)))
    assert (result == 201).all()


@pytest.mark.parametrize(
    ("callback", "message"), [(lambda x: 1 / 0, "division by zero"), (lambda x: x[1:], "shape|2")]
)
def test_a_failing_callback_is_an_exception_that_cites_the_line(callback, message):
    function = jax.jit(lambda x: jax.pure_callback(callback, x, x))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=message) as failure:
        function(jnp.ones(3))
    assert "test_callbacks.py:" in str(failure.value)
    assert jnp.ones(3).sum() == 3
