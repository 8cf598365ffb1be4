"""Exports a function of shards, and runs it with `mpirun -n N tenon-run`."""

import argparse
import json
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec
from safetensors.numpy import save_file

AXIS = "ranks"
BUILD = Path(__file__).resolve().parents[2] / "build"
# The ranks share this machine, however few cores it has.
MPIRUN = ("mpirun", "--oversubscribe", "--allow-run-as-root")


@dataclass
class Program:
    """`function(params, *inputs)` sees one rank's shards. All ranks return the same array."""

    function: Callable[..., jax.Array]
    params: dict[str, np.ndarray]
    param_specs: Mapping[str, PartitionSpec]
    inputs: tuple[np.ndarray, ...]
    input_specs: tuple[PartitionSpec, ...]

    def export(self, ranks: int) -> jax.export.Exported:
        mesh = AbstractMesh((ranks,), (AXIS,))  # no devices are needed to export for them
        specs = (dict(self.param_specs), *self.input_specs)
        sharded = jax.shard_map(
            self.function, mesh=mesh, in_specs=specs, out_specs=PartitionSpec(), check_vma=False
        )

        def like(array: np.ndarray, spec: PartitionSpec) -> Any:
            return jax.ShapeDtypeStruct(
                array.shape, array.dtype, sharding=NamedSharding(mesh, spec)
            )

        arguments = jax.tree.map(like, (self.params, *self.inputs), specs)
        return jax.export.export(jax.jit(sharded), platforms=["cpu"])(*arguments)

    def on_xla(self) -> np.ndarray:
        """The result of a single process that has everything."""
        alone = jax.vmap(self.function, in_axes=None, axis_name=AXIS, axis_size=1)
        return np.asarray(jax.jit(alone)(self.params, *self.inputs)[0])


def run(program: Program, ranks: int, folder: Path) -> tuple[np.ndarray, int]:
    """Returns the result, and the bytes of weights that each rank holds."""

    def shell(*command: str | Path) -> str:
        print("$", shlex.join(map(str, command)))
        return subprocess.run(
            command, cwd=folder, check=True, stdout=subprocess.PIPE
        ).stdout.decode()

    (folder / "model.jax").write_bytes(program.export(ranks).serialize())
    save_file(program.params, folder / "weights.safetensors")
    flags = ["--params=weights.safetensors", "--output=result.npy", "--threads=1"]
    for i, array in enumerate(program.inputs):
        np.save(folder / f"input{i}.npy", array)
        flags.append(f"--input=input{i}.npy")

    shell(BUILD / "tenon", "compile", "model.jax", flags[0], "-o", "model.tenon")
    shell(*MPIRUN, "-n", str(ranks), BUILD / "tenon-run", "run", "model.tenon", *flags)
    memory = json.loads(shell(BUILD / "tenon-run", "inspect", "model.tenon", "--json"))["memory"]
    return np.load(folder / "result.npy"), memory["weights_bytes"]


def main(description: str | None, program: Program) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--ranks", type=int, choices=(1, 2, 4, 8), default=2)
    ranks = parser.parse_args().ranks
    with tempfile.TemporaryDirectory() as folder:
        result, held = run(program, ranks, Path(folder))
    whole = sum(array.nbytes for array in program.params.values())
    print(f"\nEach rank held {held / 1e6:.2f} MB of the {whole / 1e6:.2f} MB of weights.")
    print(f"On {ranks} ranks: {result}\nOn XLA:     {program.on_xla()}")
