"""Apache TVM's MetaSchedule. "automatic" is the best of the first few schedules that its rules
draw, since it has none for a CPU without measuring. "tuned" searches in batches until the time is
up, and finishes the batch that it is in."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tvm
from tvm import te
from tvm.ir.utils import derived_object
from tvm.s_tir import meta_schedule as ms

from bench import machine
from bench.rows import TUNING_SECONDS
from bench.workloads import Workload

_OUT_OF_TIME = "the time is up"
BATCH = 16
POPULATION = 128  # with the default 512, choosing one batch would take most of the time


def _define(name: str, inputs: list[Any], shape: tuple[int, ...]) -> Any:
    if name == "kernel_matmul":
        k = te.reduce_axis((0, inputs[1].shape[0]))
        return te.compute(
            shape, lambda i, j: te.sum(inputs[0][i, k] * inputs[1][k, j], axis=k), "out"
        )
    image = inputs[0]
    if name == "kernel_conv":
        channels, height, width = image.shape

        def pad(c: Any, y: Any, x: Any) -> Any:
            return te.if_then_else(
                te.all(y >= 1, y <= height, x >= 1, x <= width), image[c, y - 1, x - 1], 0.0
            )

        padded = te.compute((channels, height + 2, width + 2), pad, "padded")
        c, r, s = (te.reduce_axis((0, size)) for size in (channels, 3, 3))
        return te.compute(
            shape,
            lambda f, y, x: te.sum(padded[c, y + r, x + s] * inputs[1][f, c, r, s], axis=[c, r, s]),
            "out",
        )
    rows = te.compute(
        (shape[0] + 2, shape[1]),
        lambda y, x: (image[y, x] + image[y, x + 1] + image[y, x + 2]) * (1 / 3),
        "rows",
    )
    return te.compute(
        shape, lambda y, x: (rows[y, x] + rows[y + 1, x] + rows[y + 2, x]) * (1 / 3), "out"
    )


@contextlib.contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Raising in a callback is the only way to stop a search, and TVM changes the error's type."""
    try:
        yield
    except RuntimeError as error:
        if time.monotonic() <= deadline or _OUT_OF_TIME not in str(error):
            raise


def _search(function: Any, target: Any, seconds: float) -> Any:
    deadline = time.monotonic() + seconds

    @derived_object
    class Stop(ms.measure_callback.PyMeasureCallback):  # type: ignore[misc]
        def apply(self, *_: Any) -> None:
            if time.monotonic() > deadline:
                raise RuntimeError(_OUT_OF_TIME)

    logging.disable(logging.WARNING)
    database = ms.database.MemoryDatabase()
    with tempfile.TemporaryDirectory() as folder, _until(deadline):
        ms.tune_tir(
            function,
            target,
            folder,
            max_trials_global=100_000,
            num_trials_per_iter=BATCH if seconds else 4,
            database=database,
            runner=ms.runner.LocalRunner(
                evaluator_config=ms.runner.EvaluatorConfig(number=2, min_repeat_ms=20)
            ),
            strategy=ms.search_strategy.EvolutionarySearch(population_size=POPULATION),
            measure_callbacks=[*ms.measure_callback.MeasureCallback.create("default"), Stop()],
            num_tuning_cores=machine.threads(),
            seed=1,
        )
    return ms.tir_integration.compile_tir(database, function, target).mod


def call(workload: Workload) -> Callable[[], Any] | None:
    if workload.name not in ("kernel_matmul", "kernel_conv", "kernel_blur"):
        return None
    shape = workload.lower().out_info.shape
    inputs = [te.placeholder(x.shape, name=f"input{k}") for k, x in enumerate(workload.inputs)]
    function = te.create_prim_func([*inputs, _define(workload.name, inputs, shape)])
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": machine.threads()})
    compiled = tvm.compile(
        _search(function, target, TUNING_SECONDS if workload.schedule == "tuned" else 0), target
    )
    tensors = [tvm.runtime.tensor(x) for x in (*workload.inputs, np.empty(shape, np.float32))]
    result = np.from_dlpack(tensors[-1])

    def run() -> np.ndarray:
        compiled(*tensors)
        return result

    return run
