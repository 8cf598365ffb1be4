"""Runs a JAX function on Tenon and on XLA, and compares the two."""

import jax
import jax.numpy as jnp
import numpy as np

import tenon


def noise(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def assert_close(actual, expected, tolerance=1e-5):
    """Integers must be equal. Floats may differ by `tolerance`, relative to the typical element."""
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if not jnp.issubdtype(ours.dtype, jnp.inexact):
            np.testing.assert_array_equal(ours, theirs)
            continue
        wide = np.complex128 if ours.dtype.kind == "c" else np.float64
        ours, theirs = np.asarray(ours).astype(wide), np.asarray(theirs).astype(wide)
        finite = np.abs(theirs[np.isfinite(theirs)])
        typical = finite.mean() if finite.size else 0
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * typical)


def check(function, *arguments, tolerance=1e-5, **options):
    jitted = jax.jit(function, keep_unused=True)
    module = tenon.compile(jitted.lower(*arguments), guard=True, **options)
    assert_close(module.main(*jax.tree.leaves(arguments)), jitted(*arguments), tolerance)


def check_symbolic(function, shapes, sizes, tolerance=1e-5, **options):
    """Compiles once for `shapes`, such as ["n, 4", "n + 1"], and calls at each dict of `sizes`."""
    scope = jax.export.SymbolicScope()
    likes = [
        jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), np.float32)
        for shape in shapes
    ]
    jitted = jax.jit(function, keep_unused=True)
    module = tenon.compile(jax.export.export(jitted)(*likes), guard=True, **options)
    for size in sizes:
        inputs = [noise(*eval(f"[{shape}]", dict(size)), seed=i) for i, shape in enumerate(shapes)]
        assert_close(module.main(*inputs), jitted(*inputs), tolerance)
