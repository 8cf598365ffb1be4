"""The JAX workloads as ONNX models, written by hand with ONNX Runtime's fused operators."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from bench.workloads import Workload
from examples.gpt2.model import Config

FUSED = "com.microsoft"  # the domain of the operators that its transformer optimizer makes


class Graph:
    """Builds an ONNX model, in which a value is its name."""

    def __init__(self, params: dict[str, np.ndarray]) -> None:
        self.params = params
        self.inputs: dict[str, np.ndarray] = {}
        self._nodes: list[Any] = []

    def input(self, array: np.ndarray) -> str:
        name = f"input{len(self.inputs)}"
        self.inputs[name] = np.ascontiguousarray(array)
        return name

    def constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.params)}"
        self.params[name] = array
        return name

    def ops(self, op: str, count: int, *operands: str, **attributes: Any) -> list[str]:
        results = [f"value{len(self._nodes)}.{i}" for i in range(count)]
        self._nodes.append(helper.make_node(op, operands, results, **attributes))
        return results

    def op(self, op: str, *operands: str, **attributes: Any) -> str:
        return self.ops(op, 1, *operands, **attributes)[0]

    def serialize(self, results: list[str]) -> bytes:
        used = {name for node in self._nodes for name in node.input}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results]
        weights = [numpy_helper.from_array(x, key) for key, x in self.params.items() if key in used]
        graph = helper.make_graph(self._nodes, "workload", inputs, outputs, weights)
        versions = [helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=versions, ir_version=10).SerializeToString()
        )


def _pair(name: str) -> tuple[str, str]:
    return f"{name}.weight", f"{name}.bias"


def _gpt2(graph: Graph, tokens: np.ndarray, start: int, cache: Any) -> list[str]:
    """The logits, and then the keys and values of each layer."""

    def linear(name: str, x: str) -> str:
        return graph.op("Add", graph.op("MatMul", x, f"{name}.weight"), f"{name}.bias")

    def norm(name: str, x: str) -> str:
        return graph.op("LayerNormalization", x, *_pair(name))

    positions = np.arange(start, start + tokens.size)[None]
    x = graph.op("Gather", "wte.weight", graph.input(tokens.reshape(1, -1)))
    x = graph.op("Add", x, graph.op("Gather", "wpe.weight", graph.input(positions)))
    seen = []
    for layer, keys_and_values in enumerate(cache):
        block = f"h.{layer}"
        past = graph.input(np.stack(keys_and_values)[:, None, :, :start])
        operands = norm(f"{block}.ln_1", x), *_pair(f"{block}.attn.c_attn"), "", past
        mixed, present = graph.ops(
            "Attention", 2, *operands, domain=FUSED, num_heads=Config.heads, unidirectional=1
        )
        seen.append(present)
        x = graph.op("Add", x, linear(f"{block}.attn.c_proj", mixed))
        weight, bias = _pair(f"{block}.mlp.c_fc")
        hidden = graph.op("MatMul", norm(f"{block}.ln_2", x), weight)
        hidden = graph.op("FastGelu", hidden, bias, domain=FUSED)
        x = graph.op("Add", x, linear(f"{block}.mlp.c_proj", hidden))
    last = norm("ln_f", graph.op("Gather", x, graph.constant(np.array(-1)), axis=1))
    logits = graph.op("MatMul", last, graph.constant(graph.params["wte.weight"].T))
    return [graph.op("Squeeze", logits), *seen]


KERNELS: dict[str, Callable[[Graph, str], str]] = {
    "matmul": lambda graph, x: graph.op("MatMul", x, "w"),
    "softmax": lambda graph, x: graph.op("Softmax", x),
    "layer_norm": lambda graph, x: graph.op("LayerNormalization", x, *_pair("norm")),
    "bias_gelu": lambda graph, x: graph.op("FastGelu", x, "bias", domain=FUSED),
    "trivial": lambda graph, x: graph.op("Add", x, graph.constant(np.array(1, np.float32))),
}


def write(workload: Workload) -> tuple[bytes, dict[str, np.ndarray]] | None:
    """The model and its inputs, if there is one for this workload."""
    if workload.name in KERNELS:
        graph = Graph(dict(workload.params))
        results = [KERNELS[workload.name](graph, graph.input(workload.inputs[0]))]
    elif workload.name.startswith("gpt2"):
        assert workload.params_file
        graph = Graph(load_file(workload.params_file))
        tokens, *position = workload.inputs
        results = _gpt2(graph, tokens, int(position[0]) if position else 0, workload.state)
    else:
        return None
    return graph.serialize(results), graph.inputs


def with_static_shapes(workload: Workload) -> Any:
    """An exported model, fixed to the sizes of the workload's inputs."""
    model = onnx.load(workload.onnx)
    for port, array in zip(model.graph.input, workload.inputs, strict=True):
        for dimension, size in zip(port.type.tensor_type.shape.dim, array.shape, strict=True):
            dimension.dim_value = size
    del model.graph.value_info[:]
    for port in model.graph.output:
        port.type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(model, data_prop=True)
