"""Calls of the functions whose arguments cannot be guessed. `m` is a definite 4x4 matrix."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import linalg

ROWS = np.int32([[2], [0]])
BY_ROW = lax.ScatterDimensionNumbers((1,), (0,), (0,))


def scatter(f, m):
    return f(m, ROWS, m[2:], BY_ROW)


def convolve(f, m):
    return f(m[None, None], m[None, None, :2, :3], (1, 2), "SAME")


CALLS = {
    "numpy.cross": lambda f, m: f(m[:, :3], m[:, 1:]),
    "numpy.einsum": lambda f, m: f("ij,kj,kk->i", m, m, m),
    "numpy.hsplit": lambda f, m: f(m, 2),
    "numpy.moveaxis": lambda f, m: f(m.reshape(2, 2, 4), 0, 2),
    "numpy.polyfit": lambda f, m: f(m.ravel(), jnp.exp(m.ravel()), 1),
    "numpy.put": lambda f, m: f(m, ROWS, 7, inplace=False),
    "numpy.split": lambda f, m: f(m, [1, 3]),
    "numpy.unpackbits": lambda f, m: f((m * 255).astype(np.uint8)),
    "numpy.vectorize": lambda f, m: f(jnp.dot, signature="(n),(n)->()")(m, m),
    # Of a square system, the residuals would be nothing but rounding.
    "numpy.linalg.lstsq": lambda f, m: f(m[:, :2], m[:, 2:]),
    "lax.argmax": lambda f, m: f(m, 1, np.int32),
    "lax.associative_scan": lambda f, m: f(jnp.add, m),
    "lax.cond": lambda f, m: f(m[0, 0] > 0, jnp.sin, jnp.cos, m),
    "lax.conv": convolve,
    "lax.conv_general_dilated": convolve,
    "lax.conv_transpose": lambda f, m: f(m[None], m.reshape(2, 4, 2), (2,), "SAME"),
    "lax.dot_general": lambda f, m: f(m, m, (((0,), (1,)), ((), ()))),
    "lax.dynamic_slice": lambda f, m: f(m, (m.argmax(), 1), (2, 2)),
    "lax.dynamic_update_slice": lambda f, m: f(m, m[2:, 2:], (m.argmin(), 1)),
    "lax.fft": lambda f, m: f(m, "rfft", (4, 4)),
    "lax.fori_loop": lambda f, m: f(0, 3, lambda i, x: x @ m + i, m),
    "lax.gather": lambda f, m: f(m, ROWS, lax.GatherDimensionNumbers((1,), (0,), (0,)), (1, 4)),
    "lax.map": lambda f, m: f(jnp.sort, m),
    "lax.pad": lambda f, m: f(m, 9.0, [(1, -1, 0), (0, 2, 1)]),
    "lax.platform_dependent": lambda f, m: f(m, cpu=jnp.sin, default=jnp.cos),
    "lax.ragged_dot": lambda f, m: f(m, m.reshape(2, 4, 2), np.int32([1, 3])),
    "lax.reduce_window": lambda f, m: f(m, 1.0, lax.mul, (2, 2), (1, 2), "SAME"),
    "lax.scan": lambda f, m: f(lambda total, x: (total + x, total), m[0], m),
    "lax.switch": lambda f, m: f(m.argmin(), [jnp.sin, jnp.cos, jnp.tan], m),
    "lax.while_loop": lambda f, m: f(lambda x: x.sum() < 99, lambda x: x * 2, m),
    **{f"lax.scatter{kind}": scatter for kind in ("", "_add", "_max", "_min", "_mul", "_sub")},
    "lax.linalg.ormqr": lambda f, m: f(m, m[0], m),
    "lax.linalg.tridiagonal_solve": lambda f, m: f(
        m[0].at[0].set(0), 2 + m[1], m[2].at[3].set(0), m
    ),
    "nn.dot_product_attention": lambda f, m: f(*[m.reshape(1, 4, 2, 2)] * 3, is_causal=True),
    "scipy.special.zeta": lambda f, m: f(2 + m, m),
    "scipy.linalg.cho_solve": lambda f, m: f(linalg.cho_factor(m), m[0] + 1),
    "scipy.linalg.lu_solve": lambda f, m: f(linalg.lu_factor(m), m[0] + 1),
    "scipy.linalg.eigh_tridiagonal": lambda f, m: f(m[0], m[1, 1:], eigvals_only=True),
    "scipy.linalg.funm": lambda f, m: f(m, jnp.exp),
    "scipy.ndimage.map_coordinates": lambda f, m: f(m, [3 * m[0], 2 * m[1]], 1),
}
