import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType

from against_xla import noise
from meshes import agree, make_mesh, put

FUNCTIONS = {
    "elementwise": lambda x: jnp.tanh(x) + 1,
    "transpose": lambda x: x.T,
    "sums": lambda x: (x.sum(0), x.sum(1), x.sum()),
    "product": lambda x: x @ noise(12, 6),
    "softmax": jax.nn.softmax,
    "reshape": lambda x: x.reshape(4, 2, 1, 12),
    "argmax": lambda x: x.argmax(1),
    "scan": lambda x: lax.scan(lambda y, _: (y * x, y), x, length=3),
    "branch": lambda x: lax.cond(x[0, 0] > 0, jnp.sin, jnp.cos, x),
    "lookup": lambda x: jnp.asarray(noise(5, 2))[(x > 0).astype(int)],
    "gradient": jax.grad(lambda x: jnp.square(x @ noise(12, 6)).mean()),
}


@pytest.mark.parametrize("spec", [("a", "b"), (None, ("b", "a"))])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_lie_where_xla_puts_them(name, spec):
    agree(lambda mesh: jax.jit(FUNCTIONS[name])(put(noise(8, 12), mesh, *spec)), order=(3, 1, 0, 2))


def test_shardings_that_are_asked_for():
    def program(mesh):
        rows, columns = (jax.NamedSharding(mesh, spec) for spec in (P("b"), P(None, "a")))
        pair = jax.jit(
            lambda x: (x + 1, lax.with_sharding_constraint(x * 2, columns)),
            in_shardings=rows,
            out_shardings=(columns, None),
        )
        return pair(noise(4, 6))

    agree(program)


def test_explicit_axes():
    def program(mesh):
        with jax.set_mesh(mesh):
            x, w = put(noise(8, 6), mesh, "a", None), put(noise(6, 4), mesh, None, "b")
            y = jax.jit(lambda x, w: jnp.sin(x @ w))(x, w)
            return (
                y,
                y.sum(0),
                jax.sharding.reshard(y, P("b")),
                jnp.zeros((4, 2), out_sharding=P("a")),
            )

    agree(program, kind=AxisType.Explicit)


def test_keys_stay_sharded():
    def program(mesh):
        keys = jax.jit(jax.vmap(jax.random.split))(
            put(jax.random.split(jax.random.key(0), 4), mesh, "a")
        )
        return jax.random.key_data(keys), jax.vmap(jax.random.uniform)(keys[:, 0])

    agree(program)


def test_arrays_move_between_devices_and_shardings():
    def program(mesh):
        x = put(noise(4, 8), mesh, "a", "b")
        alone = jax.device_put(x, mesh.devices[1, 0])
        back = put(alone + 1, mesh, None, "a")
        return (
            put(x, mesh, "b"),
            put(x, mesh),
            alone * 2,
            back,
            jax.device_put(alone, mesh.devices[1, 1]),
        )

    agree(program, order=(1, 3, 2, 0))


def test_a_donated_sharded_array_is_updated_in_place():
    def places(x):
        return [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]

    x = put(np.zeros((8, 4), np.float32), make_mesh(), "a") + 1
    before = places(x)
    y = jax.jit(lambda x: x * 3, donate_argnums=0)(x)
    assert (places(y), x.is_deleted(), np.asarray(y).tolist()) == (before, True, [[3] * 4] * 8)


def test_donation_spares_a_shard_that_numpy_sees():
    x = put(np.zeros(8, np.float32), make_mesh(), "a") + 1
    view = np.asarray(x.addressable_shards[3].data)
    assert jax.jit(lambda x: x * 3, donate_argnums=0)(x).sum() == 24
    assert view.tolist() == [1] * 4


def test_a_result_in_host_memory():
    host = jax.NamedSharding(make_mesh(), P("a"), memory_kind="pinned_host")
    y = jax.jit(lambda x: x + 1, out_shardings=host)(np.zeros(4, np.float32))
    assert (y.sharding, y.tolist()) == (host, [1] * 4)


def test_a_compiled_function_describes_itself():
    x = put(noise(8, 8), make_mesh(), "a")
    compiled = jax.jit(lambda x: x @ noise(8, 16)).lower(x).compile()
    assert compiled.output_shardings.is_equivalent_to(x.sharding, 2)
    assert compiled.cost_analysis()["flops"] == 2 * 8 * 8 * 16 / 4
    assert compiled.memory_analysis().argument_size_in_bytes == x.nbytes / 2
    assert "dot" in compiled.as_text()


def test_so_does_one_with_collectives():
    total = jax.shard_map(
        lambda x: lax.psum(x, "a"), mesh=make_mesh(), in_specs=P("a"), out_specs=P()
    )
    assert "all_gather" in jax.jit(total).lower(noise(4)).compile().as_text()


def test_an_op_that_brings_its_own_partitioning():
    double = custom_partitioning(lambda x: x * 2)
    double.def_partition(
        lambda mesh, given, result: (mesh, lambda x: x * 2, result.sharding, (given[0].sharding,)),
        sharding_rule="i j -> i j",
    )
    agree(lambda mesh: jax.jit(double)(put(noise(4, 4), mesh, "a")))


def test_an_intermediate_array_is_whole():
    seen = []
    inspect = jax.jit(lambda x: jax.debug.inspect_array_sharding(x, callback=seen.append) or x + 1)
    inspect(put(noise(4), make_mesh(), "a"))
    assert [(len(each.device_set), each.is_fully_replicated) for each in seen] == [(4, True)]
