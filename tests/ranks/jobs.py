"""Writes programs for several ranks, and starts them."""

import jax
import numpy as np
from commands import BUILD, execute, write

from examples.distributed.job import MPIRUN


def mpirun(ranks, *arguments):
    return execute(*MPIRUN, "-n", ranks, BUILD / "tenon", *arguments, "--threads=1")


def export(function, mesh, specs, arrays):
    def like(array, spec):
        return jax.ShapeDtypeStruct(
            array.shape, array.dtype, sharding=jax.NamedSharding(mesh, spec)
        )

    return jax.export.export(jax.jit(function), platforms=["cpu"])(
        *jax.tree.map(like, arrays, specs)
    )


def replicated(ranks, body, result="4xi32"):
    """A program without a mesh. `body` makes %y from %x, which is 10 * rank + [0, 1, 2, 3]."""
    return write(
        "replicated.mlir",
        f"""module attributes {{mhlo.num_replicas = {ranks} : i32}} {{
func.func @main() -> tensor<{ranks}x{result}> {{
  %id = stablehlo.replica_id : tensor<ui32>
  %rank = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
  %all = stablehlo.broadcast_in_dim %rank, dims = [] : (tensor<i32>) -> tensor<4xi32>
  %ten = stablehlo.constant dense<10> : tensor<4xi32>
  %tens = stablehlo.multiply %all, %ten : tensor<4xi32>
  %ones = stablehlo.iota dim = 0 : tensor<4xi32>
  %x = stablehlo.add %tens, %ones : tensor<4xi32>
  {body}
  %row = stablehlo.reshape %y : (tensor<{result}>) -> tensor<1x{result}>
  %rows = "stablehlo.all_gather"(%row) {{all_gather_dim = 0 : i64,
      replica_groups = dense<{[list(range(ranks))]}> : tensor<1x{ranks}xi64>}}
      : (tensor<1x{result}>) -> tensor<{ranks}x{result}>
  return %rows : tensor<{ranks}x{result}>
}}}}""",
    )


def result_of(ranks, program, *flags):
    assert mpirun(ranks, "run", program, "--output=y.npy", *flags).succeeds() == ""
    return np.load("y.npy")
