"""A decoder whose heads, hidden units and vocabulary are divided among the ranks.

Each block needs two sums across them. The weights are random, so the tokens spell nothing.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import PartitionSpec

from examples.distributed import job
from examples.distributed.job import AXIS

VOCABULARY, WIDTH, HIDDEN, HEAD_SIZE, LAYERS, LENGTH = 2048, 256, 1024, 32, 3, 20
BY_ROWS, BY_COLUMNS = PartitionSpec(AXIS), PartitionSpec(None, AXIS)
BLOCK = {
    "query": ((WIDTH, WIDTH), BY_COLUMNS),
    "key": ((WIDTH, WIDTH), BY_COLUMNS),
    "value": ((WIDTH, WIDTH), BY_COLUMNS),
    "mix": ((WIDTH, WIDTH), BY_ROWS),
    "up": ((WIDTH, HIDDEN), BY_COLUMNS),
    "down": ((HIDDEN, WIDTH), BY_ROWS),
}
WEIGHTS = {
    "embedding": ((VOCABULARY, WIDTH), BY_COLUMNS),
    "positions": ((LENGTH, WIDTH), BY_COLUMNS),
    "output": ((WIDTH, VOCABULARY), BY_COLUMNS),
    **{f"{layer}.{name}": entry for layer in range(LAYERS) for name, entry in BLOCK.items()},
}

Params = dict[str, Array]
Cache = list[tuple[Array, Array]]  # the keys and values of this rank's heads


def normalize(x: Array) -> Array:
    return x * lax.rsqrt(jnp.mean(x * x) + 1e-6)


def next_token(params: Params, token: Array, position: Array, cache: Cache) -> tuple[Array, Cache]:
    x = lax.all_gather(params["embedding"][token] + params["positions"][position], AXIS, tiled=True)
    updated = []
    for layer, (keys, values) in enumerate(cache):
        w = {name: params[f"{layer}.{name}"] for name in BLOCK}
        q, k, v = ((normalize(x) @ w[n]).reshape(-1, HEAD_SIZE) for n in ("query", "key", "value"))
        keys, values = keys.at[:, position].set(k), values.at[:, position].set(v)
        scores = jnp.einsum("hd,htd->ht", q, keys) * HEAD_SIZE**-0.5
        shares = jax.nn.softmax(jnp.where(jnp.arange(LENGTH) <= position, scores, -jnp.inf))
        x += lax.psum(jnp.einsum("ht,htd->hd", shares, values).ravel() @ w["mix"], AXIS)
        x += lax.psum(jax.nn.gelu(normalize(x) @ w["up"]) @ w["down"], AXIS)
        updated.append((keys, values))
    return jnp.argmax(lax.all_gather(normalize(x) @ params["output"], AXIS, tiled=True)), updated


def generate(params: Params, prompt: Array) -> Array:
    def step(state: tuple[Array, Cache], position: Array) -> tuple[tuple[Array, Cache], Array]:
        token = jnp.where(position < len(prompt), prompt[position], state[0])
        return next_token(params, token, position, state[1]), token

    empty = jnp.zeros((params["0.key"].shape[1] // HEAD_SIZE, LENGTH, HEAD_SIZE))
    return lax.scan(step, (prompt[0], [(empty, empty)] * LAYERS), jnp.arange(LENGTH))[1]


def program() -> job.Program:
    random = np.random.default_rng(0)
    params = {
        name: random.standard_normal(shape, np.float32) * np.float32(shape[0] ** -0.5)
        for name, (shape, _) in WEIGHTS.items()
    }
    specs = {name: spec for name, (_, spec) in WEIGHTS.items()}
    prompt = np.array([5, 77, 1234], np.int32)
    return job.Program(generate, params, specs, (prompt,), (PartitionSpec(),))


if __name__ == "__main__":
    job.main(__doc__, program())
