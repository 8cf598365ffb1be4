import os

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import pytest
from commands import tenon, tenon_run, write

from against_xla import assert_close


def adjoint(a):
    return a.conj().mT


def from_svd(a):
    u, s, vh = jnp.linalg.svd(a, full_matrices=False)
    return u * s[..., None, :] @ vh


def from_eigenvectors(decompose, a):
    values, vectors = decompose(a)
    product = vectors * values[..., None, :] @ jnp.linalg.inv(vectors)
    return product if jnp.iscomplexobj(a) else product.real


def from_schur(a):
    t, z = jsl.schur(a)
    return z @ t @ adjoint(z)


# Each takes a matrix apart and puts it together again. Some need it square, or definite too.
ROUND_TRIPS = {
    "cholesky": ("definite", lambda a: (lambda f: f @ adjoint(f))(jnp.linalg.cholesky(a))),
    "eigh": ("definite", lambda a: from_eigenvectors(jnp.linalg.eigh, a)),
    "eig": ("square", lambda a: from_eigenvectors(jnp.linalg.eig, a)),
    "solve": ("square", lambda a: a @ jnp.linalg.solve(a, a)),
    "schur": ("square", from_schur),
    "qr": ("any", lambda a: jnp.matmul(*jnp.linalg.qr(a))),
    "lu": ("any", lambda a: jnp.einsum("...ij,...jk,...kl", *jax.vmap(jsl.lu)(a))),
    "svd": ("any", from_svd),
}


def matrices(kind, dtype, shape=(7, 4)):
    random = np.random.default_rng(0)
    shape = (2, *shape) if kind == "any" else (2, shape[0], shape[0])
    a = random.standard_normal(shape) + 1j * random.standard_normal(shape)
    a = a if np.dtype(dtype).kind == "c" else a.real
    return (a @ adjoint(a) + np.eye(shape[1]) if kind == "definite" else a).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_factors_give_the_matrix_back(device, name, dtype):
    kind, round_trip = ROUND_TRIPS[name]
    for shape in ((7, 4), (1, 3), (33, 40)):
        a = matrices(kind, dtype, shape)
        with jax.enable_x64():
            assert_close(jax.jit(round_trip)(a), a, 1e4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("function", [jnp.linalg.cholesky, jnp.linalg.svdvals, jnp.linalg.eigvals])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_its_own_result(device, function, poison):
    a = matrices("definite", "float32")
    a[0] = poison
    spoiled, sound = np.asarray(function(a))
    assert not np.isfinite(spoiled).all()
    assert np.isfinite(sound).all()


def on_xla(function, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(function)(*arguments)


@pytest.mark.parametrize("shape", [(11, 5, 3), (11, 3, 5), (4, 4)])
@pytest.mark.parametrize(
    "function", [jax.lax.linalg.lu, jax.lax.linalg.qr, lambda a: [jnp.linalg.svdvals(a)]]
)
def test_small_matrices_have_the_factors_that_lapack_gives(device, function, shape):
    a = np.random.default_rng(0).standard_normal(shape, np.float32)
    for ours, theirs in zip(jax.jit(function)(a), on_xla(function, a), strict=True):
        assert_close(ours, theirs, 1e-4)


@pytest.mark.parametrize("on_left", [True, False])
@pytest.mark.parametrize(
    ("lower", "transposed", "unit"), [(1, 0, 0), (0, 0, 1), (1, 1, 1), (0, 1, 0)]
)
def test_each_form_of_triangular_system(device, on_left, lower, transposed, unit):
    def solve(a, b):
        form = {"lower": lower, "transpose_a": transposed, "unit_diagonal": unit}
        return jax.lax.linalg.triangular_solve(a, b if on_left else b.mT, left_side=on_left, **form)

    random = np.random.default_rng(0)
    a = random.random((5, 7, 7), np.float32) + np.eye(7, dtype=np.float32)
    b = random.random((5, 7, 3), np.float32)
    assert_close(jax.jit(solve)(a, b), on_xla(solve, a, b), 1e-4)


@pytest.mark.parametrize("batch", [(), (3, 3)])
def test_tridiagonal_systems(device, batch):
    random = np.random.default_rng(0)
    system = [*random.standard_normal((3, *batch, 12)), random.standard_normal((*batch, 12, 2))]
    with jax.enable_x64():
        solve = jax.lax.linalg.tridiagonal_solve
        assert_close(jax.jit(solve)(*system), on_xla(solve, *system), 1e-9)


@pytest.mark.parametrize(
    ("formula", "left", "right"),
    [
        ("ik,kj->ij", (40, 9), (9, 5)),
        ("ikb,kbj->bij", (40, 9, 2), (9, 2, 5)),
        ("ab,xby->xay", (4, 4), (20, 4, 2)),
        ("ab,xby->xay", (2, 2), (4, 2, 16)),
    ],
)
def test_complex_products_in_each_arrangement(device, formula, left, right):
    random = np.random.default_rng(0)
    z, w = (
        random.standard_normal((*shape, 2), np.float32).view("c8")[..., 0]
        for shape in (left, right)
    )
    assert_close(jnp.einsum(formula, z, w), np.einsum(formula, z, w), 1e-4)


def test_a_singular_matrix_in_a_batch_is_found_exactly(device):
    a = np.tile(np.float32([[1, 2], [3, 4]]), (9, 1, 1))
    a[4] = [[3, 6], [1, 2]]
    assert np.asarray(jnp.linalg.slogdet(a)[0]).tolist() == [-1] * 4 + [0] + [-1] * 4


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize(
    "function", [jnp.linalg.eigvalsh, jnp.linalg.svdvals, lambda a: jnp.linalg.qr(a, "r")]
)
def test_no_square_overflows_or_vanishes(device, function, scale):
    a = matrices("definite", "float32", (4, 4))
    assert_close(np.asarray(function(a * np.float32(scale))) / scale, function(a), 1e-4)


def test_a_long_batch_that_threads_share(device):
    a = np.tile(matrices("definite", "complex64", (3, 3)), (1001, 1, 1))
    a *= np.arange(1, 2003, dtype=np.float32)[:, None, None] / 1000
    assert_close(jax.jit(ROUND_TRIPS["eigh"][1])(a), a, 1e-3)


def test_gradients(device):
    def loss(a):
        return jnp.linalg.slogdet(a)[1].sum() + jnp.linalg.eigvalsh(a)[:, 0].sum()

    a = matrices("definite", "float32")
    assert_close(jax.grad(loss)(a), on_xla(jax.grad(loss), a), 1e-3)


@pytest.fixture
def exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def export(name):
        kind, round_trip = ROUND_TRIPS[name]
        np.save("a.npy", matrices(kind, "float32"))
        like = jax.ShapeDtypeStruct(np.load("a.npy").shape, np.float32)
        return jax.export.export(jax.jit(round_trip), platforms=["cpu"])(like)

    return export


@pytest.mark.parametrize("name", ROUND_TRIPS)
def test_an_exported_program_runs_from_the_command_line(exported, name):
    program = exported(name)
    assert "@lapack_s" in program.mlir_module()
    flags = ["--input=a.npy", "--expect=a.npy", "--atol=1e-3", "--guard"]
    tenon("run", write("a.mlir", program.mlir_module()), *flags).succeeds()
    tenon("compile", write("a.jax", bytes(program.serialize())), "-o", "a.tenon").succeeds()
    tenon_run("run", "a.tenon", *flags).succeeds()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("lapack_spotrf", "lapack_dpotrf", "wrong element type"),
        ("lapack_spotrf", "lapack_sgesdd", "argument"),
        ("lapack_spotrf", "lapack_snothing", "lapack_snothing_ffi"),
        ("uplo = 76", "uplo = 7", "none of the letters"),
    ],
)
def test_a_call_that_lapack_cannot_take_is_refused(exported, old, new, cause):
    text = exported("cholesky").mlir_module()
    assert old in text
    tenon("run", write("a.mlir", text.replace(old, new)), "--input=a.npy").fails(cause)


def test_a_missing_lapack_is_named(exported):
    program = write("a.mlir", exported("svd").mlir_module())
    outcome = tenon("run", program, "--input=a.npy", env=os.environ | {"TENON_LAPACK": "absent.so"})
    outcome.fails("cannot load LAPACK", "absent.so")
