"""Working memory is shared, is kept for a steady loop, and goes back after a burst."""

import threading
import time

import jax
import numpy as np
import pytest

import tenon
from processes import in_child, page_faults, resident_megabytes

MEGABYTES = 48  # of each of the arena and the result
W = np.ones((16, 512), np.float32)
SMALL, LARGE = (np.ones((rows, 16), np.float32) for rows in (4, MEGABYTES * 512))


@pytest.fixture(scope="module")
def image():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 16"), np.float32)
    function = jax.jit(lambda x: jax.nn.relu(jax.nn.relu(x @ W) @ W.T) @ W)
    return tenon.emit(jax.export.export(function)(rows), "module")


def test_memory_goes_back_after_a_burst_on_several_threads(image):
    main, before = tenon.compile(image).main, resident_megabytes()
    threads = [threading.Thread(target=main, args=(LARGE,)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for _ in range(1000):
        main(SMALL)
    assert resident_megabytes() < before + MEGABYTES / 2


def test_an_idle_process_gives_it_back_too(image):
    def wait_for_it():
        main, before = tenon.compile(image).main, resident_megabytes()
        main(LARGE)
        while resident_megabytes() > before + MEGABYTES / 2:
            time.sleep(0.1)
        return True

    assert in_child(wait_for_it) is True


def test_idle_modules_share_it(image):
    modules = [tenon.compile(image) for _ in range(6)]
    before = resident_megabytes()
    for module in modules:
        module.main(LARGE)
    assert resident_megabytes() < before + 3 * MEGABYTES


@pytest.mark.parametrize("steps", [50, 1500])
def test_a_steady_loop_of_large_and_small_calls_keeps_it(image, steps):
    main = tenon.compile(image).main
    for _ in range(6):
        faults, before = page_faults(), resident_megabytes()
        main(LARGE)
        faults, growth = page_faults() - faults, resident_megabytes() - before
        for _ in range(steps):
            main(SMALL)
    assert growth < 2
    assert faults < MEGABYTES / 2


def test_a_large_result_can_be_made_writable_again(image):
    result = tenon.compile(image).main(LARGE[:100])
    result.flags.writeable = False
    result.flags.writeable = True
    result[...] = 0
