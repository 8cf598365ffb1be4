"""A hand-scheduled kernel as one op of a JAX model: python -m examples.kernels.custom_op"""

from typing import Any

import jax
import numpy as np

import tenon
from examples.kernels.matmul import product, with_tiles
from tenon import kernel as tk


def model(x: jax.Array, w: jax.Array) -> Any:
    hidden = jax.ShapeDtypeStruct((x.shape[0], w.shape[1]), x.dtype)
    return jax.nn.softmax(jax.ffi.ffi_call("my_matmul", hidden)(jax.nn.relu(x), w))


def main() -> None:
    my_matmul = tk.build(with_tiles(*product(tk.var("rows"), 96, 128)))
    random = np.random.default_rng(0)
    x, w = random.normal(size=(50, 96)).astype("f"), random.normal(size=(96, 128)).astype("f")
    # The kernel is compiled into the module, which needs nothing else when it is saved.
    module = tenon.compile(jax.jit(model).lower(x, w), kernels={"my_matmul": my_matmul})
    error = abs(module.main(x, w) - jax.nn.softmax(jax.nn.relu(x) @ w)).max()
    assert error < 1e-4
    print(f"the model agrees with JAX within {error:.1e}")


if __name__ == "__main__":
    main()
