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
    """Tests marked `full` are for `make test-full`."""
    if not FULL:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]
