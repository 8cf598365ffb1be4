"""Halide. "automatic" is the fastest of its three CPU autoschedulers. "tuned" then samples
Adams2019 with random dropout, as its autotuning loop does, until the time is up."""

import itertools
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

from bench import machine
from bench.rows import TUNING_SECONDS
from bench.workloads import Workload

for _name in ("adams2019", "li2018", "mullapudi2016"):
    hl.load_plugin(str(Path(hl.__file__).parent / "lib64" / f"libautoschedule_{_name}.so"))


def _define(name: str, inputs: list[Any], shapes: list[tuple[int, ...]]) -> Any:
    """Halide's first axis is NumPy's last."""
    x, y, f, out = hl.Var("x"), hl.Var("y"), hl.Var("f"), hl.Func("out")
    total = hl.Func("total")
    if name == "kernel_matmul":
        k = hl.RDom([(0, shapes[1][0])])
        total[x, y] = hl.f32(0)
        total[x, y] += inputs[0][k.x, y] * inputs[1][x, k.x]
        out[x, y] = total[x, y]
    elif name == "kernel_conv":
        padded = hl.BoundaryConditions.constant_exterior(inputs[0], hl.f32(0))
        k = hl.RDom([(0, 3), (0, 3), (0, shapes[0][0])])
        total[x, y, f] = hl.f32(0)
        total[x, y, f] += padded[x + k.x - 1, y + k.y - 1, k.z] * inputs[1][k.x, k.y, k.z, f]
        out[x, y, f] = total[x, y, f]
    else:
        image, third = inputs[0], hl.f32(float(np.float32(1 / 3)))
        total[x, y] = (image[x, y] + image[x + 1, y] + image[x + 2, y]) * third
        out[x, y] = (total[x, y] + total[x, y + 1] + total[x, y + 2]) * third
    return out


def _candidate(
    workload: Workload, result: np.ndarray, scheduler: str, settings: dict[str, str]
) -> Callable[[], Any]:
    def ranges(array: np.ndarray) -> list[Any]:
        return [hl.Range(0, size) for size in reversed(array.shape)]

    inputs = [hl.ImageParam(hl.Float(32), x.ndim) for x in workload.inputs]
    out = _define(workload.name, inputs, [x.shape for x in workload.inputs])
    for parameter, array in zip(
        [*inputs, out.output_buffer()], [*workload.inputs, result], strict=True
    ):
        for axis, size in enumerate(
            reversed(array.shape)
        ):  # the sizes are constants for all engines
            parameter.dim(axis).set_bounds(0, size).set_stride(array.strides[-1 - axis] // 4)
    for parameter, array in zip(inputs, workload.inputs, strict=True):
        parameter.set_estimates(ranges(array))
    out.set_estimates(ranges(result))
    target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
    pipeline = hl.Pipeline(out)
    pipeline.apply_autoscheduler(
        target,
        hl.AutoschedulerParams(scheduler, {"parallelism": str(machine.threads()), **settings}),
    )
    compiled = pipeline.compile_to_callable(inputs, target)
    buffers = [hl.Buffer(x) for x in (*workload.inputs, result)]

    def run() -> np.ndarray:
        compiled(*buffers)
        return result

    return run


def _searches(deadline: float) -> Iterator[tuple[str, dict[str, str]]]:
    yield from (("Adams2019", {}), ("Mullapudi2016", {}), ("Li2018", {}))
    for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(1)):
        yield (
            "Adams2019",
            {"beam_size": "1", "random_dropout": "1", "random_dropout_seed": str(seed)},
        )


def call(workload: Workload) -> Callable[[], Any] | None:
    if workload.name not in ("kernel_matmul", "kernel_conv", "kernel_blur"):
        return None
    deadline = time.monotonic() + (TUNING_SECONDS if workload.schedule == "tuned" else 0)
    result = np.empty(workload.lower().out_info.shape, np.float32)
    candidates = (_candidate(workload, result, *search) for search in _searches(deadline))
    return min(candidates, key=lambda run: min(timeit.repeat(run, number=1, repeat=4)))
