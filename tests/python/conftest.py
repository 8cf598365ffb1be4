import pytest


@pytest.fixture(params=["native", "portable", "reference"])
def backend(request):
    return request.param
