"""OpenVINO at its best: static shapes, its latency hint, and shared inputs and results."""

import os
from collections.abc import Callable
from typing import Any

os.environ["CI"] = "true"  # which keeps its Python package from reporting its use

import openvino

from bench import machine, onnx_graphs
from bench.workloads import Workload


def call(workload: Workload) -> Callable[[], Any] | None:
    core = openvino.Core()
    if workload.onnx:
        model, inputs = core.read_model(workload.onnx), list(workload.inputs)
        model.reshape({i: list(x.shape) for i, x in enumerate(inputs)})
    elif written := onnx_graphs.write(workload):
        model, inputs = core.read_model(written[0]), list(written[1].values())
    else:
        return None
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if workload.rounding == "bf16" else "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 32 if workload.rounding == "int8" else 0,
        "INFERENCE_NUM_THREADS": machine.threads(),
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    for i, array in enumerate(inputs):
        request.set_input_tensor(i, openvino.Tensor(array))
    return lambda: request.infer(share_outputs=True)[0]
