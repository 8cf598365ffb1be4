"""Trains a CNN or a small transformer with Flax and Optax. Nothing here knows of Tenon:

JAX_PLATFORMS=tenon .venv/bin/python -m examples.flax_training transformer
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax import Array

Batch = tuple[np.ndarray, np.ndarray]


class Cnn(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        for features in (32, 64):
            x = nn.avg_pool(nn.relu(nn.Conv(features, (3, 3))(x)), (2, 2), (2, 2))
        return nn.Dense(10)(nn.relu(nn.Dense(256)(x.reshape(len(x), -1))))


class Transformer(nn.Module):
    vocabulary: int = 256
    width: int = 128

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        shape = (tokens.shape[1], self.width)
        x = nn.Embed(self.vocabulary, self.width)(tokens)
        x += self.param("positions", nn.initializers.normal(0.02), shape)
        mask = nn.make_causal_mask(tokens)
        for _ in range(2):
            x += nn.MultiHeadDotProductAttention(num_heads=4)(nn.LayerNorm()(x), mask=mask)
            x += nn.Dense(self.width)(nn.gelu(nn.Dense(4 * self.width)(nn.LayerNorm()(x))))
        return nn.Dense(self.vocabulary)(nn.LayerNorm()(x))


def pictures(random: np.random.Generator) -> Iterator[Batch]:
    """Ten patterns, under noise."""
    patterns = random.standard_normal((10, 28, 28, 1), np.float32)
    while True:
        labels = random.integers(0, 10, 32, np.int32)
        yield patterns[labels] + 3 * random.standard_normal((32, 28, 28, 1), np.float32), labels


def sequences(random: np.random.Generator) -> Iterator[Batch]:
    """Each counts upwards in steps of one, two or three."""
    while True:
        start, step = random.integers(0, 256, (8, 1)), random.integers(1, 4, (8, 1))
        tokens = ((start + step * np.arange(65)) % 256).astype(np.int32)
        yield tokens[:, :-1], tokens[:, 1:]


TASKS: dict[str, tuple[nn.Module, Callable[[np.random.Generator], Iterator[Batch]]]] = {
    "cnn": (Cnn(), pictures),
    "transformer": (Transformer(), sequences),
}


def start(task: str) -> tuple[Any, Iterator[Batch]]:
    model, make_batches = TASKS[task]
    batches = make_batches(np.random.default_rng(0))
    params = model.init(jax.random.key(0), next(batches)[0])
    create: Any = TrainState.create
    return create(apply_fn=model.apply, params=params, tx=optax.adamw(1e-3)), batches


@functools.partial(jax.jit, donate_argnums=0)
def step(state: Any, inputs: Array, labels: Array) -> tuple[Any, Array]:
    def loss(params: Any) -> Any:
        logits = state.apply_fn(params, inputs)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    value, gradient = jax.value_and_grad(loss)(state.params)
    return state.apply_gradients(grads=gradient), value


def train(task: str, steps: int) -> Iterator[float]:
    state, batches = start(task)
    for _ in range(steps):
        state, loss = step(state, *next(batches))
        yield float(loss)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    for number, value in enumerate(train(options.task, options.steps)):
        print(f"step {number} on {jax.default_backend()}: loss {value:.4f}")
