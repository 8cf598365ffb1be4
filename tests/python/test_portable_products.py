"""The bytecode runs the depth loop of every kind of product as one instruction."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenon
from tenon import kernel as tk


def listing(function, *shapes, dtype="f4"):
    with jax.enable_x64(dtype == "f8"):
        source = jax.jit(function).lower(*(np.zeros(shape, dtype) for shape in shapes)).as_text()
    return tenon.emit(source, "asm", targets=["portable"])


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2"])
@pytest.mark.parametrize("sizes", [(96, 300, 80), (500, 16, 24)], ids=["deep", "shallow"])
def test_a_matrix_product(sizes, dtype):
    rows, depth, columns = sizes
    text = listing(jnp.matmul, (rows, depth), (depth, columns), dtype=dtype)
    assert "MatmulTile" in text
    assert "MultiplyAdd" not in text


def test_attention():
    assert "MatmulTile" in listing(jax.nn.dot_product_attention, *[(1, 64, 2, 32)] * 3)


def test_a_scheduled_kernel():
    a, b = tk.placeholder((96, 128), tk.Float(32)), tk.placeholder((128, 64), tk.Float(32))
    k = tk.reduce_axis(128)
    c = tk.compute((96, 64), lambda i, j: tk.sum(a[i, k] * b[k, j], axis=k))
    assert "MatmulTile" in tk.emit(tk.Schedule([a, b], [c]), "asm", "portable")
