import threading
import time

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from processes import HANG_SECONDS, in_child, interrupt, resident_megabytes

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("calls_back", [False, True])
def test_ctrl_c_stops_an_endless_loop(calls_back):
    def step(x):
        if calls_back:
            jax.debug.callback(lambda: time.sleep(0.05))
        return x * x

    spin = jax.jit(lambda x: lax.while_loop(lambda x: x != 0, step, x))
    for _ in range(2):
        assert spin(0.0) == 0
        interrupt(spin, 1.0)
    assert spin(0.5) == 0


def test_a_child_can_call_a_program_that_another_thread_was_in(device):
    """That thread waits within Tenon, since a fork can find jaxlib's own locks held."""
    has_entered, is_done = threading.Event(), threading.Event()

    def wait():
        has_entered.set()
        is_done.wait()

    @jax.jit
    def double(x, waits):
        lax.cond(waits, lambda: jax.debug.callback(wait), lambda: None)
        return x * 2

    def total():
        return float(double(x, False).sum())

    def call_and_wait():
        with jax.default_device(device):
            double(x, True)

    x = jax.device_put(jnp.ones(50_000), device)
    assert total() == 100_000
    thread = threading.Thread(target=call_and_wait)
    thread.start()
    try:
        assert has_entered.wait(HANG_SECONDS)
        assert [in_child(total) for _ in range(5)] == [100_000] * 5
    finally:
        is_done.set()
        thread.join()


def test_idle_programs_share_their_working_memory():
    x = jnp.ones((3000, 16))  # which makes 36 MB
    programs = [jax.jit(lambda x, k=k: jnp.tanh(x @ x.T * k) @ x) for k in range(2, 8)]
    programs = [program.lower(x).compile() for program in programs]
    before = resident_megabytes()
    for program in programs:
        program(x)
    assert resident_megabytes() < before + 2 * 36
