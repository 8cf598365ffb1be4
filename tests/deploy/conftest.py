import pytest
from commands import BUILD, ROOT, tenon

from projects import SPELLER, SPELLER_WEIGHTS, shell


@pytest.fixture(scope="session", autouse=True)
def _arm_build():
    """Up to date, however the rest was built. The lock is against the other workers."""
    shell("flock", BUILD, "make", "-C", ROOT, "cross-aarch64")


@pytest.fixture(scope="session")
def speller(tmp_path_factory):
    """The speller's module, for this machine and for Arm."""
    module = tmp_path_factory.mktemp("speller") / "speller.tenon"
    targets = ["--target=host", "--target=aarch64-linux"]
    tenon("compile", SPELLER, "--params", SPELLER_WEIGHTS, *targets, "-o", module).succeeds()
    return module
