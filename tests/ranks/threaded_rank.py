"""One rank of a job whose calls come in different orders. Its argument names the case."""

import contextlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon

RANK = int(os.environ["OMPI_COMM_WORLD_RANK"])
SIZES = {"small": 2, "large": 100_000}


def load():
    return tenon.compile({name: f"{name}.mlir" for name in SIZES}, threads=1)


def check_sum(module, name, value):
    """The program sums its input over the ranks twice."""
    np.testing.assert_array_equal(
        module.functions[name](np.full(SIZES[name], value, np.int32)), 4 * value
    )


def threads():
    modules = [load(), load()]
    calls = [(module, name, value) for module in modules for name in SIZES for value in (1, 2)]
    calls += [(modules[0], "small", value) for value in (3, 3, 3, 4)]
    for turn in range(5):
        order = np.random.default_rng([RANK, turn]).permutation(len(calls))
        with ThreadPoolExecutor(len(calls)) as pool:
            futures = [(pool.submit(check_sum, *calls[k]), time.sleep(0.005))[0] for k in order]
        for future in futures:
            future.result()


def own_inputs():
    module = load()
    for value in range(4):
        assert module.small(np.full(2, value + RANK, np.int32))[0] == 2 * (2 * value + 1)


def opposite_orders():
    modules = [load(), load()]
    with pytest.raises(tenon.Error, match="the ranks' calls do not match"):
        check_sum(modules[RANK], "small", RANK)
    with contextlib.suppress(tenon.Error):
        check_sum(modules[1 - RANK], "small", 1 - RANK)


globals()[sys.argv[1]]()
