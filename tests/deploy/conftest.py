import pytest
from commands import tenon

from projects import SPELLER, SPELLER_WEIGHTS


@pytest.fixture(scope="session")
def speller(tmp_path_factory):
    """The speller's module, for this machine and for Arm."""
    module = tmp_path_factory.mktemp("speller") / "speller.tenon"
    targets = ["--target=host", "--target=aarch64-linux"]
    tenon("compile", SPELLER, "--params", SPELLER_WEIGHTS, *targets, "-o", module).succeeds()
    return module
