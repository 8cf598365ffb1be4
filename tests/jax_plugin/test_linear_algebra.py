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


def test_gradients(device):
    def loss(a):
        return jnp.linalg.slogdet(a)[1].sum() + jnp.linalg.eigvalsh(a)[:, 0].sum()

    a = matrices("definite", "float32")
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.grad(loss)(a)
    assert_close(jax.grad(loss)(a), expected, 1e-3)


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
    program = write("a.mlir", exported("qr").mlir_module())
    outcome = tenon("run", program, "--input=a.npy", env=os.environ | {"TENON_LAPACK": "absent.so"})
    outcome.fails("cannot load LAPACK", "absent.so")
