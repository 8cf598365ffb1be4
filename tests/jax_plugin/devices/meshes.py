"""Runs one program on Tenon's devices and on XLA's."""

import jax
import numpy as np
from jax.sharding import AxisType, Mesh

from against_xla import assert_close


def make_mesh(platform="tenon", shape=(2, 2), order=(0, 1, 2, 3), kind=AxisType.Auto):
    devices = np.array([jax.devices(platform)[k] for k in order]).reshape(shape)
    return Mesh(devices, ("a", "b")[: len(shape)], axis_types=(kind,) * len(shape))


def put(x, mesh, *spec):
    return jax.device_put(x, jax.NamedSharding(mesh, jax.P(*spec)))


def shards_of(x):
    return {shard.device.id: shard for shard in x.addressable_shards}


def agree(program, **mesh_options):
    """`program(mesh)` must give the same shards on the same devices."""
    ours = jax.tree.leaves(program(make_mesh("tenon", **mesh_options)))
    with jax.default_device(jax.devices("cpu")[0]):
        theirs = jax.tree.leaves(program(make_mesh("cpu", **mesh_options)))
    for x, expected in zip(ours, theirs, strict=True):
        assert {device.platform for device in x.devices()} == {"tenon"}
        assert type(x.sharding) is type(expected.sharding)
        assert shards_of(x).keys() == shards_of(expected).keys()
        for device, shard in shards_of(expected).items():
            assert shards_of(x)[device].index == shard.index
            assert_close(shards_of(x)[device].data, shard.data, 1e-4)
