import pytest
from commands import LEDGER, V, W, save_weights, tenon


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def ledger_weights(tmp_path_factory):
    return save_weights({"w": W, "v": V}, tmp_path_factory.mktemp("ledger") / "w.safetensors")


@pytest.fixture(scope="session")
def ledger(ledger_weights):
    """ledger.mlir, compiled for this machine and for the portable target."""
    module = ledger_weights.with_name("ledger.tenon")
    targets = ["--target=host", "--target=portable"]
    tenon("compile", LEDGER, "--params", ledger_weights, *targets, "-o", module).succeeds()
    return module
