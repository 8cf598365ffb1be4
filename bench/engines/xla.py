"""XLA's CPU back end at its best: static shapes, donated state, inputs already on the device."""

from collections.abc import Callable
from typing import Any

import jax
import jax.extend
from safetensors import safe_open

from bench import flax_script
from bench.workloads import Workload

jax.config.update("jax_cpu_enable_async_dispatch", False)  # a hand-over to a thread costs time


def call(workload: Workload) -> Callable[[], Any]:
    if workload.flax_task:
        return flax_script.step(workload.flax_task, "cpu")
    compiled = workload.lower().compile()
    params = workload.params
    if workload.params_file:
        with safe_open(workload.params_file, "numpy") as file:
            params = {name: jax.numpy.array(file.get_tensor(name)) for name in params}
    arguments = jax.device_put((params, *workload.inputs))
    if workload.state is None:
        return lambda: compiled(*arguments).block_until_ready()

    state = jax.tree.map(jax.numpy.array, workload.state)

    def step() -> Any:
        nonlocal state
        result, state = compiled(*arguments, state)
        return result.block_until_ready(), state

    return step


def compile(workload: Workload) -> Callable[[], Any]:
    if workload.flax_task:
        return flax_script.first_run(workload.flax_task, "cpu")
    # Straight to the back end, since JAX would answer from its caches.
    text = workload.lower().as_text()
    backend = jax.extend.backend.get_backend("cpu")
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    return lambda: backend.compile_and_load(text, backend.devices()[:1], options)
