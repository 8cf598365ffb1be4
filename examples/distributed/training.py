"""Trains a classifier, with each batch divided among the ranks.

The weights and Adam's state are divided too. A rank gathers each matrix to use it, and the
gradient of that gathering is a reduce_scatter, which gives it the sum for its own shard.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import PartitionSpec

from examples import adam
from examples.distributed import job
from examples.distributed.job import AXIS

STEPS, BATCH, FEATURES, HIDDEN, CLASSES = 12, 64, 64, 512, 16
SHAPES = {"first": (FEATURES, HIDDEN), "second": (HIDDEN, HIDDEN), "last": (HIDDEN, CLASSES)}


def share_of_loss(shards: adam.Params, x: Array, labels: Array) -> Array:
    w = {name: lax.all_gather(shard, AXIS, tiled=True) for name, shard in shards.items()}
    logits = jax.nn.gelu(jax.nn.gelu(x @ w["first"]) @ w["second"]) @ w["last"]
    return -jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, CLASSES)) / BATCH


def train(params: adam.Params, examples: Array, labels: Array) -> Array:
    """Returns the loss at each step."""

    def step(state: adam.State, batch: tuple[Array, Array]) -> tuple[adam.State, Array]:
        share, gradient = jax.value_and_grad(share_of_loss)(state.params, *batch)
        return adam.update(state, gradient, 2e-3), lax.psum(share, AXIS)

    return lax.scan(step, adam.start(params), (examples, labels))[1]


def program() -> job.Program:
    random = np.random.default_rng(0)
    params = {
        name: random.standard_normal(shape, np.float32) * np.float32(shape[0] ** -0.5)
        for name, shape in SHAPES.items()
    }
    examples = random.standard_normal((STEPS, BATCH, FEATURES), np.float32)
    labels = examples[..., :CLASSES].argmax(-1).astype(np.int32)
    by_example = PartitionSpec(None, AXIS)
    specs = dict.fromkeys(SHAPES, PartitionSpec(AXIS))
    return job.Program(train, params, specs, (examples, labels), (by_example, by_example))


if __name__ == "__main__":
    job.main(__doc__, program())
