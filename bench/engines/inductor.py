"""`torch.compile` with its default back end and no options."""

from collections.abc import Callable
from typing import Any

from bench import pytorch_tasks
from bench.workloads import Workload


def call(workload: Workload) -> Callable[[], Any] | None:
    return pytorch_tasks.step(workload.pytorch, "inductor") if workload.pytorch else None


def first_call(workload: Workload) -> Callable[[], float] | None:
    return pytorch_tasks.first_call(workload.pytorch, "inductor") if workload.pytorch else None
