"""Loops written by hand, in bench/native, for the workloads that have one."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import machine
from bench.workloads import Workload


def _sobel(workload: Workload) -> Callable[[], Any]:
    (image,) = workload.inputs
    edges = np.empty([size - 2 for size in image.shape], np.uint8)
    arguments = image.ctypes, *map(ctypes.c_long, image.shape), edges.ctypes
    library = machine.library()
    sobel = (
        library.sobel_with_line_buffers if workload.schedule == "line buffers" else library.sobel
    )

    def run() -> np.ndarray:
        sobel(*arguments)
        return edges

    return run


def _scan(workload: Workload) -> Callable[[], Any]:
    (inputs,) = workload.inputs
    result = np.empty(inputs.shape[1], np.float32)
    arguments = inputs.ctypes, ctypes.c_size_t(len(inputs)), result.ctypes
    scan = machine.library().scan

    def run() -> np.ndarray:
        scan(*arguments)
        return result

    return run


def call(workload: Workload) -> Callable[[], Any] | None:
    prepare = {"scan": _scan, "kernel_sobel": _sobel}.get(workload.name)
    return prepare(workload) if prepare else None
