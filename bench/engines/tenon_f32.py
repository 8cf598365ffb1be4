"""Tenon on the f32 model that a narrow one was made from: a yardstick for what narrowing gains."""

from collections.abc import Callable
from typing import Any

import tenon
from bench.workloads import Workload


def call(workload: Workload) -> Callable[[], Any] | None:
    if workload.onnx_in_f32 is None:
        return None
    main = tenon.compile(workload.onnx_in_f32).main
    return lambda: main(*workload.inputs)
