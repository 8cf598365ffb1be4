import collections
import itertools
import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("commands", "outside_cases", "projects")

# Each test compiles for itself, and none writes to the user's cache.
os.environ["TENON_CACHE_MEGABYTES"] = "0"

FULL = os.environ.get("TENON_FULL") == "1"


@pytest.fixture(scope="session")
def build():
    return Path(__file__).parents[1] / "build"


@pytest.fixture(params=["native", "portable", "reference"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def gpt2_folder():
    from examples.gpt2 import generate  # it imports JAX, which most tests do without

    try:
        return generate.find_model()
    except OSError as error:
        pytest.skip(f"cannot download {generate.DEFAULT_MODEL}: {error}")


def pytest_collection_modifyitems(config, items):
    """Only `make test-full` runs what is marked `full`, and all cases of what is `sampled`."""
    if FULL:
        return
    numbers = collections.defaultdict(itertools.count)
    kept, left = [], []
    for item in items:
        sampled = item.get_closest_marker("sampled")
        is_between = sampled and next(numbers[item.function]) % sampled.args[0] != 0
        (left if is_between or item.get_closest_marker("full") else kept).append(item)
    config.hook.pytest_deselected(items=left)
    items[:] = kept
