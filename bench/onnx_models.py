"""The ONNX files of the benchmark, which are exported when first wanted and then kept."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench.machine import BUILD

FOLDER = BUILD / "bench/models"
LENGTH = 128


def find(name: str) -> tuple[Path, dict[str, np.ndarray]]:
    """A model, and inputs for one sequence or picture."""
    if not (FOLDER / f"{name}.npz").exists():
        # In a process of its own, so that no engine shares its own with PyTorch.
        subprocess.run([sys.executable, "-m", __name__, name], check=True, capture_output=True)
    return FOLDER / f"{name}.onnx", dict(np.load(FOLDER / f"{name}.npz"))


def peak_bytes(model: Path, script: str) -> int:
    """Of a Python that runs a script, in which `model` is a path and `inputs` a dict."""
    prelude = "import sys, numpy\nmodel, inputs = sys.argv[1], dict(numpy.load(sys.argv[2]))\n"
    with tempfile.NamedTemporaryFile("r") as peak:
        # GNU time, because a child of this process would start with this process's peak.
        command = ["time", "--format=%M", f"--output={peak.name}", sys.executable, "-c"]
        subprocess.run([*command, prelude + script, model, model.with_suffix(".npz")], check=True)
        return 1024 * int(peak.read())


def _export(name: str) -> None:
    from bench import architectures

    FOLDER.mkdir(parents=True, exist_ok=True)
    architecture = architectures.build(name)
    architecture.export(FOLDER / f"{name}.onnx")
    inputs = architecture.make_inputs(1, LENGTH)
    np.savez(
        FOLDER / f"{name}.npz", allow_pickle=False, **{k: x.numpy() for k, x in inputs.items()}
    )


if __name__ == "__main__":
    _export(sys.argv[1])
