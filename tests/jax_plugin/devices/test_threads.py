"""Devices run at once, and whatever stops one stops the rest."""

import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

from meshes import make_mesh, put
from processes import HANG_SECONDS, in_child, interrupt

RANKS = np.arange(4, dtype=np.float32)


@pytest.fixture(params=["alone", "among other work"])
def on_each_device(request):
    def transform(body):
        mesh = make_mesh(shape=(4,))
        mapped = jax.shard_map(body, mesh=mesh, in_specs=P("a"), out_specs=P("a"), check_vma=False)
        return jax.jit(mapped if request.param == "alone" else lambda x: -mapped(jnp.abs(x)) * -1)

    return transform


def test_all_devices_are_in_their_callbacks_at_once(on_each_device):
    barrier = threading.Barrier(4)

    def meet(x):
        barrier.wait(HANG_SECONDS)
        return np.asarray(x) * 2

    result = on_each_device(lambda x: jax.pure_callback(meet, x, x))(RANKS)
    np.testing.assert_array_equal(result, RANKS * 2)


def test_a_callback_runs_for_each_shard_and_outside_them_once(on_each_device):
    seen = []

    def note(x):
        jax.debug.callback(lambda x: seen.append(x.tolist()), x)
        return x

    jax.jit(lambda x: note(on_each_device(note)(x)))(RANKS)
    assert (sorted(seen[:4]), seen[4:]) == ([[0], [1], [2], [3]], [[0, 1, 2, 3]])


@pytest.mark.parametrize("failing", [0, 2])
def test_an_error_on_one_device_ends_the_call(on_each_device, failing):
    def refuse(x):
        if x[0] == failing:
            raise ValueError("not this one")
        return x

    def body(x):
        wide = jnp.broadcast_to(jax.pure_callback(refuse, x, x), 10_000) + jnp.arange(10_000)
        return lax.psum(wide, "a")[:1]

    total = on_each_device(body)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="not this one"):
        total(RANKS)
    np.testing.assert_array_equal(total(RANKS + 10), [46] * 4)


@pytest.mark.parametrize("endless", [0, 3])
def test_ctrl_c_stops_the_device_that_runs_and_those_that_wait(on_each_device, endless):
    def body(x):
        return lax.psum(lax.while_loop(lambda y: y[0] != 0, lambda y: y * y, x), "a")

    spin = on_each_device(body)
    assert spin(RANKS * 0).sum() == 0
    interrupt(spin, np.float32(endless == RANKS))
    assert spin(RANKS / 8).sum() == 0


def test_a_collective_that_some_devices_skip_is_an_error(on_each_device):
    skipping = on_each_device(lambda x: lax.cond(x[0] > 1, lambda: lax.psum(x, "a"), lambda: x))
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="collectives do not match"):
        skipping(RANKS)
    np.testing.assert_array_equal(skipping(RANKS + 2), [14] * 4)


def test_a_large_sum_that_meets_another_collective_is_an_error(on_each_device):
    def body(x):
        return lax.cond(
            x[0] > 1,
            lambda: lax.psum(x + jnp.arange(9000), "a").max(keepdims=True),
            lambda: lax.all_gather(x + jnp.arange(8), "a").max().reshape(1),
        )

    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="collectives do not match"):
        on_each_device(body)(RANKS)


def test_threads_and_a_child_share_a_function(on_each_device):
    total, mesh = on_each_device(lambda x: lax.psum(x, "a")), make_mesh(shape=(4,))

    def totals(k):
        return {total(put(RANKS * k, mesh, "a")).tolist()[0] for _ in range(100)}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(totals, range(3))) == [{0}, {6}, {12}]
    assert in_child(lambda: totals(3)) == {18}
