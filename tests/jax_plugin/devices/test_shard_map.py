import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax

from against_xla import noise
from meshes import agree, make_mesh, put

RING = [(k, (k + 1) % 4) for k in range(4)]

BODIES = {
    "psum": lambda x: x * lax.psum(x, "a"),
    "psum of both axes": lambda x: x - lax.pmean(x, ("b", "a")),
    "pmax": lambda x: x + lax.pmax(x, "b") * lax.pmin(x, "a"),
    "all_gather": lambda x: lax.all_gather(x, ("b", "a"), axis=1, tiled=True),
    "psum_scatter": lambda x: lax.psum_scatter(x, "b", scatter_dimension=1, tiled=True),
    "ppermute": lambda x: lax.ppermute(x, ("a", "b"), RING[1:]),
    "all_to_all": lambda x: lax.all_to_all(x, "a", 0, 1, tiled=True),
    "axis_index": lambda x: x + lax.axis_index("a") * 10 + lax.axis_index("b"),
    "loop": lambda x: lax.fori_loop(0, 9, lambda _, y: x + lax.ppermute(y, ("a", "b"), RING), x),
    "groups that loop apart": lambda x: lax.fori_loop(
        0, 2 + 5 * lax.axis_index("a"), lambda _, y: y / 3 + lax.pmean(y, "b"), x
    ),
}


def on_tiles(body, mesh, **options):
    return jax.shard_map(body, mesh=mesh, in_specs=P("a", "b"), out_specs=P("a", "b"), **options)


@pytest.mark.parametrize("size", [8, 256])  # messages that are copied, and that are read in place
@pytest.mark.parametrize("name", BODIES)
def test_a_collective(name, size):
    agree(lambda mesh: jax.jit(on_tiles(BODIES[name], mesh))(noise(size, size)), order=(2, 0, 3, 1))


@pytest.mark.parametrize("name", ["psum", "all_gather", "psum_scatter", "all_to_all", "loop"])
def test_its_gradient_among_other_work(name):
    def program(mesh):
        loss = jax.value_and_grad(lambda x: jnp.sin(on_tiles(BODIES[name], mesh)(x / 2)).sum())
        return jax.jit(loss)(put(noise(8, 8), mesh, "a", "b"))

    agree(program)


@pytest.mark.parametrize("dtype", ["bool", "int4", "bfloat16", "complex64"])
@pytest.mark.parametrize("around", [lambda x: x, jnp.flip])
def test_any_type_crosses(dtype, around):
    x = (np.arange(16) % 3).reshape(4, 4).astype(jnp.dtype(dtype))
    swap = on_tiles(lambda x: lax.ppermute(x, "a", [(0, 1), (1, 0)]), make_mesh())
    result = jax.jit(lambda x: around(swap(around(x))))(x)
    np.testing.assert_array_equal(np.asarray(result), np.roll(x, 2, 0), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_a_large_sum_of_any_length_goes_in_the_order_of_the_group(dtype):
    x = (noise(4, 9001) * 1e4).astype(dtype)
    with jax.enable_x64():
        totals = jax.pmap(lambda x: lax.psum(x, "i"), "i")(x)
    np.testing.assert_array_equal(totals, [x[0] + x[1] + x[2] + x[3]] * 4)


def test_it_runs_eagerly():
    agree(lambda mesh: on_tiles(BODIES["psum"], mesh)(put(noise(4, 4), mesh, "a", "b")))


def test_within_a_loop():
    def program(mesh):
        step = on_tiles(BODIES["ppermute"], mesh)
        repeat = jax.jit(lambda x: lax.scan(lambda y, _: (step(y) + x, y.sum()), x, length=5))
        return repeat(put(noise(4, 6), mesh, "a", "b"))

    agree(program)


def test_some_axes_may_be_automatic_and_then_manual_within():
    def program(mesh):
        def outer(x):
            inner = jax.shard_map(
                lambda y: y * lax.psum(y, "b"),
                in_specs=P(None, "b"),
                out_specs=P(None, "b"),
                axis_names={"b"},
            )
            return inner(x) + lax.psum(x, "a") * lax.axis_index("a")

        whole = jax.shard_map(outer, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
        with jax.set_mesh(mesh):
            return jax.jit(whole, out_shardings=P("a"))(put(noise(4, 6), mesh, "a", "b"))

    agree(program)


def test_hundreds_of_operands_among_other_work():
    mesh = make_mesh(shape=(4,))
    total = jax.shard_map(
        lambda xs: lax.psum(sum(xs), "a"), mesh=mesh, in_specs=P("a"), out_specs=P()
    )
    result = jax.jit(lambda xs: total(xs) + 1)([np.full(4, k, np.float32) for k in range(200)])
    np.testing.assert_array_equal(result, [4 * sum(range(200)) + 1])


def test_pmap_trains_in_place():
    def train(platform):
        @functools.partial(
            jax.pmap,
            axis_name="i",
            in_axes=(0, 0, None),
            donate_argnums=0,
            devices=jax.devices(platform),
        )
        def step(w, x, rate):
            return w - rate * lax.pmean(jax.grad(lambda w: jnp.tanh(x @ w).sum())(w), "i")

        w, places = np.stack([noise(5, 3)] * 4), []
        for _ in range(4):
            w = step(w, noise(4, 7, 5), 0.1)
            places.append([shard.data.unsafe_buffer_pointer() for shard in w.addressable_shards])
        return np.asarray(w), places

    w, places = train("tenon")
    np.testing.assert_allclose(w, train("cpu")[0], rtol=1e-4, atol=1e-5)
    assert places[-1] == places[-2]


def test_pmap_on_some_of_the_devices():
    result = jax.pmap(lambda x: lax.psum(x, "i"), "i")(np.float32([1, 2, 3]))
    assert (result.tolist(), len(result.devices())) == ([6, 6, 6], 3)


def test_groups_of_different_sizes():
    total = jax.pmap(lambda x: lax.psum(x, "i", axis_index_groups=[[1], [0, 3, 2]]), "i")
    assert total(np.float32([1, 2, 4, 8])).tolist() == [13, 2, 13, 13]


@pytest.mark.skipif(not hasattr(lax, "psum_scatter_start"), reason="this JAX has none")
def test_an_asynchronous_collective():
    def body(x):
        return lax.psum_scatter_start(x, "a", tiled=True).done()

    agree(lambda mesh: jax.jit(on_tiles(body, mesh))(noise(8, 8)))
