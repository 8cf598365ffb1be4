import jax
import numpy as np
import pytest
from jax.experimental import sparse
from jax.experimental.sparse.linalg import spsolve

from against_xla import assert_close, noise

pytestmark = pytest.mark.usefixtures("device")


def thin_matrix(dtype=np.float32):
    matrix = np.where(noise(9, 7) > 0.5, noise(9, 7, seed=1) * 5, 0)
    matrix[[0, 4, 5, 8]] = 0
    return (matrix * (1 + 2j) if dtype == np.complex64 else matrix).astype(dtype)


@pytest.mark.parametrize("columns", [(), (5,)])
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.complex64])
@pytest.mark.parametrize("form", [sparse.BCSR, sparse.BCOO, sparse.CSR])
def test_a_product_with_empty_rows_and_padding(form, dtype, columns):
    matrix, dense = thin_matrix(dtype), (noise(7, *columns) * 3).astype(dtype)
    assert_close(form.fromdense(matrix, nse=20) @ dense, matrix @ dense)


def test_a_matrix_with_no_elements():
    product = sparse.BCSR.fromdense(np.zeros((3, 2), np.float32)) @ noise(2)
    assert product.tolist() == [0, 0, 0]


def test_a_gradient():
    matrix = sparse.BCSR.fromdense(thin_matrix())
    assert_close(jax.grad(lambda x: (matrix @ x).sum())(noise(7)), thin_matrix().sum(0))


def test_spsolve():
    dense = thin_matrix()[:7] + 9 * np.eye(7, dtype=np.float32)
    matrix = sparse.CSR.fromdense(dense)
    solution = jax.jit(spsolve)(matrix.data, matrix.indices, matrix.indptr, noise(7))
    assert_close(dense @ np.asarray(solution), noise(7), 1e-4)
