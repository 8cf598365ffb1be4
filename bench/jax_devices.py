"""Times programs on several devices, on Tenon's and on XLA's.

usage: python -m bench.jax_devices [DEVICES]
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import P, lax

Case = tuple[str, Callable[..., Any], tuple[Any, ...]]

ROUNDS = 9
SECONDS_PER_ROUND = 0.03


def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
    for w in weights:
        x = jnp.tanh(x @ w)
    return jnp.mean(x * x)


def descend(loss: Callable[..., jax.Array]) -> Callable[..., Any]:
    return jax.jit(
        lambda weights, x: jax.tree.map(lambda w, g: w - g / 9, weights, jax.grad(loss)(weights, x))
    )


def cases(platform: str) -> Iterator[Case]:
    devices = jax.devices(platform)
    mesh = jax.sharding.Mesh(np.array(devices), ("a",))

    def array(shape: tuple[int, ...], *spec: str | None) -> Any:
        values = np.random.default_rng(0).standard_normal(shape, np.float32) / 20
        return jax.device_put(values, jax.NamedSharding(mesh, P(*spec)))

    def mapped(body: Callable[..., Any], takes: Any, gives: Any) -> Any:
        return jax.jit(jax.shard_map(body, mesh=mesh, in_specs=takes, out_specs=gives))

    def total(x: jax.Array) -> Any:
        return lax.psum(x, "a")

    def relax(x: jax.Array) -> Any:
        return lax.fori_loop(0, 1000, lambda _, y: x + lax.pmean(y, "a") / 2, x)

    rows = P("a")
    tiny, large = array((len(devices), 4), "a"), array((len(devices), 1 << 20), "a")
    yield "`pmap`, tiny `psum`", jax.pmap(total, "a", devices=devices), (tiny,)
    yield "`jit`, tiny sum", jax.jit(jnp.sum), (tiny,)
    yield "`shard_map`, 1,000 tiny `psum`s", mapped(relax, rows, rows), (tiny,)
    yield "`shard_map`, `psum` of 4 MB each", mapped(total, rows, P()), (large,)
    gather = mapped(lambda x: lax.all_gather(x, "a", tiled=True), rows, rows)
    yield "`shard_map`, `all_gather` of 4 MB each", gather, (large,)
    training = [array((512, 512)) for _ in range(3)], array((512, 512), "a")
    yield "`jit`, a data-parallel step of an MLP", descend(loss), training
    mean_loss = mapped(lambda weights, x: lax.pmean(loss(weights, x), "a"), (P(), rows), P())
    yield "The same by `shard_map`", descend(mean_loss), training


def microseconds(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    def one_round() -> float:
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < SECONDS_PER_ROUND:
            jax.block_until_ready(function(*arguments))
            calls += 1
        return (time.perf_counter() - start) / calls

    return 1e6 * statistics.median(one_round() for _ in range(ROUNDS))


def main() -> None:
    jax.config.update("jax_num_cpu_devices", int(sys.argv[1]) if sys.argv[1:] else 2)
    print("| Program | Tenon, µs | XLA, µs |\n| --- | --- | --- |")
    for ours, theirs in zip(cases("tenon"), cases("cpu"), strict=True):
        print(f"| {ours[0]} | {microseconds(*ours[1:]):,.0f} | {microseconds(*theirs[1:]):,.0f} |")


if __name__ == "__main__":
    main()
